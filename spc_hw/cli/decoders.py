"""The flags that choose a decoder."""

from pydantic import Field

from spc_hw.cli.flags import token
from spc_hw.decoding import Decoder, load_decoder
from spc_hw.patterns import PatternSet
from spc_hw.settings import Settings

METHOD_HELP = "A decoder with no training: linear, inverse, least-squares, wiener, tv or bpdn."


class DecoderFlags(Settings):
    decoder: str | None = Field(None, description=f"{METHOD_HELP} Or a server's URL.")
    decoder_noise: float | None = Field(
        None, ge=0, le=1, description="The noise that such a decoder allows for. [default: 0.0001]"
    )
    provider: str = Field("cpu", description="onnxruntime's execution provider, such as cuda.")
    threads: int | None = Field(None, ge=1, le=256, description="To decode one frame with.")

    @property
    def remote(self) -> bool:
        return ":" in (self.decoder or "")

    def load(self, patterns: PatternSet) -> Decoder:
        if self.decoder and self.remote:
            from spc_hw.serving.client import RemoteDecoder

            return RemoteDecoder(patterns, self.decoder, token())
        return load_decoder(
            patterns,
            self.decoder,
            noise=self.decoder_noise,
            threads=self.threads,
            provider=self.provider,
        )

"""Measurements to pictures or classes, with no torch."""

import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import ArrayLike

from spc_hw.arrays import Floats
from spc_hw.errors import SpcError
from spc_hw.files import PathLike
from spc_hw.frames import Frame
from spc_hw.linear import linear_gain
from spc_hw.patterns import PatternSet, load_patterns

HASH_KEY = "pattern_hash"
_OUTSIDE_FOLDER_KEY = "session.model_external_initializers_file_folder_path"
_PIXELS_PER_BATCH = 2**15  # small enough that a network's features stay in the cache


class Decoder(ABC):
    """Turns measurements of one pattern set into results. Subclasses provide `_decode`."""

    def __init__(self, patterns: PatternSet) -> None:
        self.patterns = patterns
        self.output_shape: tuple[int, ...] = patterns.shape
        self.class_names: list[str] | None = None
        """Those of a classifier, whose results are logits (classes,)."""

    def __call__(self, measurements: ArrayLike | None) -> Floats:
        """Decode one frame (M,) or a batch (frames, M), each Σ pattern × scene."""
        if measurements is None:
            raise SpcError("A bad frame has no measurements to decode. Check frame.good first.")
        values = np.asarray(measurements, np.float32)
        count = self.patterns.count
        if values.ndim not in (1, 2) or values.shape[-1] != count:
            raise SpcError(f"Expected {count} measurements a frame, not the shape {values.shape}.")
        if not np.isfinite(values).all():
            raise SpcError("The measurements hold NaN or infinity.")
        batch = values.reshape(-1, count)
        results = np.empty((len(batch), *self.output_shape), np.float32)
        step = max(_PIXELS_PER_BATCH // self.patterns.patterns[0].size, 1)
        for start in range(0, len(batch), step):
            results[start : start + step] = self._decode(batch[start : start + step])
        if not np.isfinite(results).all():
            raise SpcError("The decoder gave NaN or infinity, so it is faulty. Train it again.")
        return results.reshape(*values.shape[:-1], *self.output_shape)

    @abstractmethod
    def _decode(self, batch: Floats) -> Floats:
        """Finite (frames, M) to (frames, *output_shape)."""


class LinearDecoder(Decoder):
    """For patterns that come with no decoder. See `linear_gain`."""

    def __init__(self, patterns: PatternSet) -> None:
        super().__init__(patterns)
        self._gain = linear_gain(patterns)

    def _decode(self, batch: Floats) -> Floats:
        return (batch @ self._gain).reshape(-1, *self.output_shape)


class OnnxDecoder(Decoder):
    """The pattern file's own model, which must carry the hash of these patterns."""

    def __init__(self, patterns: PatternSet, threads: int | None = None) -> None:
        super().__init__(patterns)
        options = onnxruntime.SessionOptions()
        # Leave cores for acquisition. The networks are too small to gain from many threads.
        options.intra_op_num_threads = threads or min(max((os.cpu_count() or 1) // 2, 1), 4)
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        # A model may name files to take its weights from. Give it nowhere to find them.
        options.add_session_config_entry(_OUTSIDE_FOLDER_KEY, str(Path(__file__, "nowhere")))
        options.log_severity_level = 4
        try:
            self._session = onnxruntime.InferenceSession(
                patterns.decoder_onnx, options, providers=["CPUExecutionProvider"]
            )
        except Exception as error:  # onnxruntime's errors share no narrower base
            raise SpcError(f"'decoder_onnx' is not a model that can run: {error}") from error

        if self._session.get_modelmeta().custom_metadata_map.get(HASH_KEY) != patterns.hash:
            raise SpcError(
                f"The decoder was not made for these patterns: its '{HASH_KEY}' metadata is not "
                f"{patterns.hash}. Use the pattern file as it was trained."
            )
        inputs = {tensor.name: tensor.shape[1:] for tensor in self._session.get_inputs()}
        outputs = {tensor.name: tensor.shape[1:] for tensor in self._session.get_outputs()}
        self._output = "image" if "image" in outputs else "logits"
        match outputs.get("logits"):
            case [int(classes)] if self._output == "logits":
                self.output_shape = (classes,)
                self.class_names = patterns.meta.class_names or [str(n) for n in range(classes)]
                if len(self.class_names) != classes:
                    raise SpcError(f"'class_names' in 'meta' must name all {classes} classes.")
        fitting = outputs.get(self._output) == [*self.output_shape]
        if inputs != {"measurements": [patterns.count]} or not fitting:
            raise SpcError(
                f"The decoder must map 'measurements' (batch, {patterns.count}) to 'image' "
                f"(batch, {patterns.shape[0]}, {patterns.shape[1]}) or to 'logits' "
                f"(batch, classes), not {inputs} to {outputs}."
            )

    def _decode(self, batch: Floats) -> Floats:
        try:
            results: Floats = self._session.run([self._output], {"measurements": batch})[0]
        except Exception as error:
            raise SpcError(f"The decoder failed on {len(batch)} frames: {error}") from error
        return results


def load_decoder(patterns: PathLike | PatternSet, *, threads: int | None = None) -> Decoder:
    """The decoder in a pattern file, or a linear one if it has none."""
    patterns = load_patterns(patterns)
    if patterns.decoder_onnx is None:
        return LinearDecoder(patterns)
    return OnnxDecoder(patterns, threads)


def decode_frames(decoder: Decoder, frames: Sequence[Frame]) -> Floats:
    """One result for each frame. That of a bad frame is all NaN."""
    results = np.full((len(frames), *decoder.output_shape), np.nan, np.float32)
    if good := [frame.measurements for frame in frames if frame.measurements is not None]:
        results[[frame.good for frame in frames]] = decoder(good)
    return results

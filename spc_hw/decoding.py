"""Measurements to pictures or classes, with no torch."""

import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from copy import copy
from pathlib import Path
from typing import Self

import numpy as np
import onnxruntime
from numpy.typing import ArrayLike

from spc_hw.arrays import Floats, Shape
from spc_hw.errors import SpcError
from spc_hw.files import PathLike
from spc_hw.frames import Frame
from spc_hw.linear import usual_spread
from spc_hw.methods import METHODS
from spc_hw.patterns import PatternSet, load_patterns

HASH_KEY = "pattern_hash"
_LARGEST = 1e15  # sums of their squares still fit in float32
_OUTSIDE_FOLDER_KEY = "session.model_external_initializers_file_folder_path"


def unusable(values: Floats) -> str | None:
    """What is wrong with these measurements, if anything."""
    usable = np.abs(values).max(initial=0) < _LARGEST
    return None if usable else f"The measurements hold NaN or infinity, or exceed {_LARGEST:g}."


class Decoder(ABC):
    """Turns measurements of one pattern set into results. Subclasses provide `_decode`."""

    own_scale = False
    """Whether it takes measurements on any scale, and not only those of scenes in [0, 1]."""
    pixels_at_once = 2**15  # few enough that a network's features stay in the cache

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
        if problem := unusable(values):
            raise SpcError(problem)
        batch = values.reshape(-1, count)
        results = np.empty((len(batch), *self.output_shape), np.float32)
        step = max(self.pixels_at_once // self.patterns.pixels, 1)
        for start in range(0, len(batch), step):
            part, wanted = self._decode(batch[start : start + step]), results[start : start + step]
            if np.shape(part) != wanted.shape:
                raise SpcError(f"The decoder gave the shape {np.shape(part)}, not {wanted.shape}.")
            wanted[:] = part
        if not np.isfinite(results).all():
            raise SpcError("The decoder gave NaN or infinity, so it is faulty. Train it again.")
        return results.reshape(*values.shape[:-1], *self.output_shape)

    def covering(self, shape: Shape) -> Self:
        """The decoder of block patterns, for pictures of another size."""
        if shape == self.patterns.shape:
            return self
        other = copy(self)
        other.patterns, other.output_shape = self.patterns.covering(shape), shape
        return other

    @abstractmethod
    def _decode(self, batch: Floats) -> Floats:
        """Finite (frames, M) to (frames, *output_shape)."""


class ClassicalDecoder(Decoder):
    """One of `METHODS`, for measurements whose noise is this share of the all-white signal."""

    own_scale = True

    def __init__(
        self, patterns: PatternSet, method: str = "linear", noise: float | None = None
    ) -> None:
        super().__init__(patterns)
        if method not in METHODS:
            raise SpcError(f"There is no decoder {method!r}. Choose {', '.join(METHODS)}.")
        spread = usual_spread(patterns.operator) if noise is None else noise * patterns.white
        self._method, self._spread = METHODS[method], spread
        self._estimate = self._method(patterns.operator, spread)

    def covering(self, shape: Shape) -> Self:
        if (other := super().covering(shape)) is not self:
            other._estimate = self._method(other.patterns.operator, self._spread)
        return other

    def _decode(self, batch: Floats) -> Floats:
        return self._estimate(batch)


class OnnxDecoder(Decoder):
    """The pattern file's own model."""

    def __init__(
        self, patterns: PatternSet, threads: int | None = None, provider: str = "cpu"
    ) -> None:
        super().__init__(patterns)
        self._session = open_session(patterns, threads, provider)
        inputs = {tensor.name: tensor.shape[1:] for tensor in self._session.get_inputs()}
        outputs = {tensor.name: tensor.shape[1:] for tensor in self._session.get_outputs()}
        self._output = "image" if "image" in outputs else "logits"
        match outputs.get("logits"):
            case [int(classes)] if self._output == "logits":
                self.output_shape = (classes,)
                self.class_names = patterns.meta.class_names or [str(n) for n in range(classes)]
                if len(self.class_names) != classes:
                    raise SpcError(f"'class_names' in 'meta' must name all {classes} classes.")
        if (
            list(inputs) != ["measurements"]
            or not _fits(inputs["measurements"], self.patterns.input_shape)
            or not _fits(outputs.get(self._output, []), self.output_shape)
        ):
            wanted = ", ".join(map(str, self.patterns.input_shape))
            raise SpcError(
                f"The decoder must map 'measurements' (batch, {wanted}) to 'image' "
                f"(batch, {patterns.shape[0]}, {patterns.shape[1]}) or to 'logits' "
                f"(batch, classes), not {inputs} to {outputs}."
            )

    def _decode(self, batch: Floats) -> Floats:
        inputs = {"measurements": batch.reshape(-1, *self.patterns.input_shape)}
        try:
            results: Floats = self._session.run([self._output], inputs)[0]
        except Exception as error:
            raise SpcError(f"The decoder failed on {len(batch)} frames: {error}") from error
        return results


def open_session(
    patterns: PatternSet, threads: int | None = None, provider: str = "cpu"
) -> onnxruntime.InferenceSession:
    """The set's model, once it is seen to carry the hash of these patterns."""
    provider = _provider_named(provider)
    options = onnxruntime.SessionOptions()
    # Leave cores for acquisition. The networks are too small to gain from many threads.
    options.intra_op_num_threads = threads or min(max((os.cpu_count() or 1) // 2, 1), 4)
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    # A model may name files to take its weights from. Give it nowhere to find them.
    options.add_session_config_entry(_OUTSIDE_FOLDER_KEY, str(Path(__file__, "nowhere")))
    options.log_severity_level = 4
    try:
        session = onnxruntime.InferenceSession(patterns.decoder_onnx, options, providers=[provider])
    except Exception as error:  # onnxruntime's errors share no narrower base
        raise SpcError(f"'decoder_onnx' is not a model that can run: {error}") from error
    if provider not in session.get_providers():
        raise SpcError(f"{provider} did not start. Check its libraries and its device.")

    if session.get_modelmeta().custom_metadata_map.get(HASH_KEY) != patterns.hash:
        raise SpcError(
            f"The decoder was not made for these patterns: its '{HASH_KEY}' metadata is not "
            f"{patterns.hash}. Use the pattern file as it was trained."
        )
    return session


def _provider_named(wanted: str) -> str:
    available: list[str] = onnxruntime.get_available_providers()
    names = {name.removesuffix("ExecutionProvider").lower(): name for name in available}
    if (short := wanted.lower().removesuffix("executionprovider")) not in names:
        raise SpcError(
            f"This onnxruntime has no provider {wanted}, only {', '.join(names)}. Install a build "
            "that has it, such as onnxruntime-gpu for cuda."
        )
    return names[short]


def _fits(declared: Sequence[int | str | None], shape: tuple[int, ...]) -> bool:
    """Whether a tensor's axes, some of which may be free, admit `shape`."""
    return len(declared) == len(shape) and all(
        size == wanted or not isinstance(size, int)
        for size, wanted in zip(declared, shape, strict=True)
    )


def load_decoder(
    patterns: PathLike | PatternSet,
    method: str | None = None,
    *,
    noise: float | None = None,
    threads: int | None = None,
    provider: str = "cpu",
) -> Decoder:
    """The decoder in a pattern file, or a linear one if it has none.

    `method` names one that needs no training instead, and `noise` is what such a one allows for.
    `threads` and the execution `provider` are for onnxruntime.
    """
    patterns = load_patterns(patterns)
    if patterns.meta.task == "seismic":
        raise SpcError("This is a design of seismic receivers. Use it with spc seismic restore.")
    if method or patterns.decoder_onnx is None:
        if _provider_named(provider) != "CPUExecutionProvider":
            raise SpcError("A decoder with no training runs on the CPU. Leave out --provider.")
        return ClassicalDecoder(patterns, (method or "linear").strip().lower(), noise)
    return OnnxDecoder(patterns, threads, provider)


def decode_frames(decoder: Decoder, frames: Sequence[Frame]) -> Floats:
    """One result for each frame. That of a bad frame is all NaN."""
    results = np.full((len(frames), *decoder.output_shape), np.nan, np.float32)
    if good := [frame.measurements for frame in frames if frame.measurements is not None]:
        results[[frame.good for frame in frames]] = decoder(good)
    return results

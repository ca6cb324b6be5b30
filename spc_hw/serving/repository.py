"""Decoders as files for other servers: a bare model, or one in a Triton repository."""

import json
from pathlib import Path

from spc_hw.decoding import OnnxDecoder
from spc_hw.errors import SpcError
from spc_hw.files import PathLike, check_writable, save_bytes
from spc_hw.patterns import PatternSet
from spc_hw.serving.description import VERSION, facts_of, tensor_shapes

_TRITON_BATCH = 256


def export_onnx(patterns: PatternSet, path: PathLike, *, overwrite: bool = False) -> None:
    """Write the bare model."""
    save_bytes(path, _model(patterns), overwrite)


def export_triton(
    patterns: PatternSet, name: str, repository: PathLike, *, overwrite: bool = False
) -> None:
    """Add the model to a Triton repository, which is a folder."""
    _model(patterns)
    decoder, folder = OnnxDecoder(patterns), Path(repository, name)
    lines = [f'name: "{name}"', 'platform: "onnxruntime_onnx"', f"max_batch_size: {_TRITON_BATCH}"]
    for side, (tensor, shape) in tensor_shapes(decoder).items():
        lines.append(f'{side} [{{ name: "{tensor}" data_type: TYPE_FP32 dims: {shape} }}]')
    for key, value in facts_of(decoder).items():
        text = json.dumps(value, ensure_ascii=False)
        lines.append(f'parameters {{ key: "{key}" value: {{ string_value: {text} }} }}')
    (folder / VERSION).mkdir(parents=True, exist_ok=True)
    check_writable(folder / "config.pbtxt", overwrite)
    export_onnx(patterns, folder / VERSION / "model.onnx", overwrite=overwrite)
    lines.append("dynamic_batching { }\n")
    save_bytes(folder / "config.pbtxt", "\n".join(lines).encode(), overwrite)


def _model(patterns: PatternSet) -> bytes:
    if patterns.decoder_onnx is None:
        raise SpcError("These patterns have no ONNX decoder. Learn one with spc train --patterns.")
    return patterns.decoder_onnx

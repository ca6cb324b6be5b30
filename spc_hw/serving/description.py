"""What a server says of a decoder, and the same as a model repository for Triton."""

import json
import re
from pathlib import Path
from typing import Any

from spc_hw.decoding import HASH_KEY, Decoder, OnnxDecoder
from spc_hw.errors import SpcError
from spc_hw.files import PathLike, check_writable, whole_file
from spc_hw.patterns import PatternSet

INPUT, VERSION = "measurements", "1"
_TRITON_BATCH = 256


def model_name(source: PathLike) -> str:
    """A file's name, as it can stand in a URL."""
    return re.sub(r"[^A-Za-z0-9_-]+", "_", Path(source).name.removesuffix(".npz")) or "_"


def output_name(decoder: Decoder) -> str:
    return "logits" if decoder.class_names else "image"


def _tensors(decoder: Decoder) -> dict[str, tuple[str, list[int]]]:
    """The name and the shape of one frame, going in and coming out. −1 is any size."""
    block = decoder.patterns.block
    return {
        "input": (INPUT, [-1, -1, block.count] if block else [decoder.patterns.count]),
        "output": (output_name(decoder), [-1, -1] if block else list(decoder.output_shape)),
    }


def _facts(decoder: Decoder) -> dict[str, str]:
    patterns = decoder.patterns
    facts = {
        HASH_KEY: patterns.hash,
        "class_names": decoder.class_names and json.dumps(decoder.class_names),
        "tuned_with": None if decoder.own_scale else patterns.meta.tuned_with,
    }
    return {key: value for key, value in facts.items() if isinstance(value, str)}


def metadata(name: str, decoder: Decoder) -> dict[str, Any]:
    tensors = {
        f"{side}s": [{"name": tensor, "datatype": "FP32", "shape": [-1, *shape]}]
        for side, (tensor, shape) in _tensors(decoder).items()
    }
    about = {"name": name, "versions": [VERSION], "platform": "spc-hw"}
    return {**about, **tensors, "parameters": _facts(decoder)}


def configuration(name: str, decoder: Decoder, most_frames: int) -> dict[str, Any]:
    """In the form of Triton's extension for model configurations."""
    tensors = {
        side: [{"name": tensor, "data_type": "TYPE_FP32", "dims": shape}]
        for side, (tensor, shape) in _tensors(decoder).items()
    }
    facts = {key: {"string_value": value} for key, value in _facts(decoder).items()}
    return {"name": name, "max_batch_size": most_frames, **tensors, "parameters": facts}


def export_onnx(patterns: PatternSet, path: PathLike, *, overwrite: bool = False) -> None:
    """Write the bare model."""
    check_writable(Path(path), overwrite)
    with whole_file(Path(path)) as partial:
        partial.write_bytes(_model(patterns))


def export_triton(
    patterns: PatternSet, name: str, repository: PathLike, *, overwrite: bool = False
) -> None:
    """Add the model to a Triton repository, which is a folder."""
    _model(patterns)
    decoder, folder = OnnxDecoder(patterns), Path(repository, name)
    lines = [f'name: "{name}"', 'platform: "onnxruntime_onnx"', f"max_batch_size: {_TRITON_BATCH}"]
    for side, (tensor, shape) in _tensors(decoder).items():
        lines.append(f'{side} [{{ name: "{tensor}" data_type: TYPE_FP32 dims: {shape} }}]')
    for key, value in _facts(decoder).items():
        text = json.dumps(value, ensure_ascii=False)
        lines.append(f'parameters {{ key: "{key}" value: {{ string_value: {text} }} }}')
    (folder / VERSION).mkdir(parents=True, exist_ok=True)
    check_writable(folder / "config.pbtxt", overwrite)
    export_onnx(patterns, folder / VERSION / "model.onnx", overwrite=overwrite)
    with whole_file(folder / "config.pbtxt") as partial:
        partial.write_text("\n".join([*lines, "dynamic_batching { }", ""]), "utf-8")


def _model(patterns: PatternSet) -> bytes:
    if patterns.decoder_onnx is None:
        raise SpcError("These patterns have no ONNX decoder. Learn one with spc train --patterns.")
    return patterns.decoder_onnx

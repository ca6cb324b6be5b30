"""What a server says of a decoder."""

import json
import re
from pathlib import Path
from typing import Any

from spc_hw.decoding import HASH_KEY, Decoder
from spc_hw.files import PathLike

INPUT, VERSION = "measurements", "1"


def model_name(source: PathLike) -> str:
    """A file's name, as it can stand in a URL."""
    return re.sub(r"[^A-Za-z0-9_-]+", "_", Path(source).name.removesuffix(".npz")) or "_"


def output_name(decoder: Decoder) -> str:
    return "logits" if decoder.class_names else "image"


def tensor_shapes(decoder: Decoder) -> dict[str, tuple[str, list[int]]]:
    """The name and the shape of one frame, going in and coming out. −1 is any size."""
    block = decoder.patterns.block
    return {
        "input": (INPUT, [-1, -1, block.count] if block else [decoder.patterns.count]),
        "output": (output_name(decoder), [-1, -1] if block else list(decoder.output_shape)),
    }


def facts_of(decoder: Decoder) -> dict[str, str]:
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
        for side, (tensor, shape) in tensor_shapes(decoder).items()
    }
    about = {"name": name, "versions": [VERSION], "platform": "spc-hw"}
    return {**about, **tensors, "parameters": facts_of(decoder)}


def configuration(name: str, decoder: Decoder, most_frames: int) -> dict[str, Any]:
    """In the form of Triton's extension for model configurations."""
    tensors = {
        side: [{"name": tensor, "data_type": "TYPE_FP32", "dims": shape}]
        for side, (tensor, shape) in tensor_shapes(decoder).items()
    }
    facts = {key: {"string_value": value} for key, value in facts_of(decoder).items()}
    return {"name": name, "max_batch_size": most_frames, **tensors, "parameters": facts}

"""A trained decoder as an ONNX model, checked against torch."""

import logging
import warnings

import numpy as np
import torch
from onnx.helper import set_model_props
from torch import Tensor, nn

from spc_hw.arrays import Floats
from spc_hw.decoding import HASH_KEY, OnnxDecoder
from spc_hw.errors import SpcError
from spc_hw.patterns import PatternSet

_OPSET = 18
_TOLERANCE = 1e-3


def to_onnx(
    module: nn.Module, example: Tensor, names: tuple[str, str], free: dict[int, str], **facts: str
) -> bytes:
    """`module` with its input and output so named, the `free` axes, and `facts` as metadata."""
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it reports each absent torchvision op
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        program = torch.onnx.export(
            module.eval(),
            (example,),
            input_names=names[:1],
            output_names=names[1:],
            dynamic_shapes=(free,),
            opset_version=_OPSET,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    for node in model.graph.node:
        del node.metadata_props[:]  # stack traces, with the paths of this computer
    set_model_props(model, facts)
    content: bytes = model.SerializeToString()
    return content


def check_export(exported: Floats, expected: Floats) -> None:
    # Of two parts of a mixture that tie, rounding may choose either.
    difference = np.quantile(np.abs(exported - expected), 0.99 if expected.ndim == 3 else 1)
    if not difference < _TOLERANCE * max(np.abs(expected).max(), 1):
        raise SpcError(f"The exported decoder differs from the torch one by {difference:.2g}.")


def export_decoder(decoder: nn.Module, patterns: PatternSet, scenes: Floats) -> bytes:
    """`decoder` as a model that is tied to `patterns`. It is tried on `scenes` and on darkness."""
    measurements = patterns.measure(np.concatenate([scenes, 0 * scenes[:1]]))
    inputs = measurements.reshape(-1, *patterns.input_shape)
    example, free = torch.ones(2, patterns.count), {0: "batch"}
    if patterns.block:
        example, free = torch.ones(2, 5, 7, patterns.block.count), free | {1: "rows", 2: "columns"}
    with torch.no_grad():
        expected = decoder.eval()(torch.from_numpy(inputs)).numpy()
    names = "measurements", "image" if expected.ndim == 3 else "logits"
    content = to_onnx(decoder, example, names, free, **{HASH_KEY: patterns.hash})
    check_export(OnnxDecoder(PatternSet(patterns.operator, content))(measurements), expected)
    return content

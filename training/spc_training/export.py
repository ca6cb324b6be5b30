"""A trained decoder as an ONNX model, checked against torch."""

import logging
import warnings

import numpy as np
import torch
from onnx.helper import set_model_props
from torch import nn

from spc_hw.arrays import Floats
from spc_hw.decoding import HASH_KEY, OnnxDecoder
from spc_hw.errors import SpcError
from spc_hw.patterns import PatternSet

_OPSET = 18
_TOLERANCE = 1e-3


def export_decoder(decoder: nn.Module, patterns: PatternSet, scenes: Floats) -> bytes:
    """`decoder` as a model that is tied to `patterns`. It is tried on `scenes` and on darkness."""
    measurements = torch.from_numpy(patterns.measure(np.concatenate([scenes, 0 * scenes[:1]])))
    with torch.no_grad():
        expected = decoder.eval()(measurements).numpy()
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it reports each absent torchvision op
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        program = torch.onnx.export(
            decoder,
            (measurements.new_ones(2, patterns.count),),
            input_names=["measurements"],
            output_names=["image" if expected.ndim == 3 else "logits"],
            dynamic_shapes=({0: "batch"},),
            opset_version=_OPSET,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    for node in model.graph.node:
        del node.metadata_props[:]  # stack traces, with the paths of this computer
    set_model_props(model, {HASH_KEY: patterns.hash})
    content: bytes = model.SerializeToString()

    exported = OnnxDecoder(PatternSet(patterns.patterns, content))
    difference = np.abs(exported(measurements.numpy()) - expected).max()
    if not difference < _TOLERANCE * max(np.abs(expected).max(), 1):
        raise SpcError(f"The exported decoder differs from the torch one by {difference:.2g}.")
    return content

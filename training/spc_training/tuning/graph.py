"""An exported decoder as a torch module again, so that any pattern file can go on learning."""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor, nn
from torch.nn import functional

from spc_hw.errors import SpcError

_LEARNED_INPUTS = ("Conv", "Gemm")
"""The weights of these may change. Patterns and gains, which go into MatMul, may not."""


def _convolve(x: Tensor, weight: Tensor, bias: Tensor | None = None, **given: Any) -> Tensor:
    strides, pads = given.get("strides", 1), given.get("pads", [0, 0])[:2]
    dilations, groups = given.get("dilations", 1), given.get("group", 1)
    return functional.conv2d(x, weight, bias, strides, pads, dilations, groups)


def _slice(x: Tensor, starts: Tensor, ends: Tensor, axes: Tensor, *steps: Tensor) -> Tensor:
    cuts = [slice(None)] * x.ndim
    for axis, *bounds in zip(
        *(part.tolist() for part in (axes, starts, ends, *steps)), strict=True
    ):
        cuts[axis] = slice(*bounds)
    return x[tuple(cuts)]


def _split(x: Tensor, sizes: Tensor | None = None, axis: int = 0, num_outputs: int = 1) -> Any:
    return x.chunk(num_outputs, axis) if sizes is None else torch.split(x, sizes.tolist(), axis)


def _unsqueeze(x: Tensor, axes: Tensor) -> Tensor:
    return x.reshape(np.expand_dims(np.broadcast_to(0, x.shape), axes.tolist()).shape)


def _pad(x: Tensor, pads: Tensor, mode: bytes) -> Tensor:
    top, left, bottom, right = pads[[2, 3, 6, 7]].tolist()
    return functional.pad(x, (left, right, top, bottom), {b"edge": "replicate"}[mode])


_OPERATORS: dict[str, Callable[..., Any]] = {
    "Add": torch.add,
    "Clip": lambda x, low=None, high=None: x.clamp(low, high),
    "Concat": lambda *parts, axis: torch.cat(parts, axis),
    "Conv": _convolve,
    "Div": torch.div,
    "Gemm": lambda x, w, bias=0, transB=0, **_: x @ (w.T if transB else w) + bias,
    "Log": torch.log,
    "LogSoftmax": lambda x, axis=-1: x.log_softmax(axis),
    "MatMul": torch.matmul,
    "MaxPool": lambda x, kernel_shape, strides, ceil_mode=0, **_: functional.max_pool2d(
        x, kernel_shape, strides, ceil_mode=bool(ceil_mode)
    ),
    "Mul": torch.mul,
    "Pad": _pad,
    "Pow": torch.pow,
    "ReduceMean": lambda x, axes, keepdims=1, **_: x.mean(axes.tolist(), keepdim=bool(keepdims)),
    "Relu": torch.relu,
    "Reshape": lambda x, shape, **_: x.reshape(shape.tolist()),
    "Resize": lambda x, _roi, _scales, sizes, **_: functional.interpolate(x, sizes.tolist()[-2:]),
    "Shape": lambda x, start=0, end=None: torch.tensor(x.shape[start:end]),
    "Sigmoid": torch.sigmoid,
    "Slice": _slice,
    "Split": _split,
    "Sqrt": torch.sqrt,
    "Squeeze": lambda x, axes=None: x.squeeze() if axes is None else x.squeeze(axes.tolist()),
    "Sub": torch.sub,
    "Transpose": lambda x, perm: x.permute(perm),
    "Unsqueeze": _unsqueeze,
}


class Graph(nn.Module):
    """It knows the operators that `spc train` exports, and only as that uses them."""

    def __init__(self, content: bytes) -> None:
        super().__init__()
        self._model = onnx.load_from_string(content)
        graph = self._model.graph
        if unknown := sorted({node.op_type for node in graph.node} - set(_OPERATORS)):
            raise SpcError(f"A decoder with the operators {', '.join(unknown)} cannot be tuned.")
        self._constants = {
            t.name: torch.tensor(numpy_helper.to_array(t)) for t in graph.initializer
        }
        inputs = {name for n in graph.node if n.op_type in _LEARNED_INPUTS for name in n.input}
        self._learned = [name for name in self._constants if name in inputs]
        self.weights = nn.ParameterList(self._constants.pop(name) for name in self._learned)
        self._attributes = [
            {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
            for node in graph.node
        ]

    def forward(self, measurements: Tensor) -> Tensor:
        values = self._constants | dict(zip(self._learned, self.weights, strict=True))
        values["measurements"] = measurements
        for node, attributes in zip(self._model.graph.node, self._attributes, strict=True):
            inputs = (values[name] if name else None for name in node.input)
            outputs = _OPERATORS[node.op_type](*inputs, **attributes)
            values.update(
                zip(node.output, outputs if len(node.output) > 1 else [outputs], strict=True)
            )
        return values[self._model.graph.output[0].name]

    def to_bytes(self) -> bytes:
        """The model with the present weights."""
        weights = dict(zip(self._learned, self.weights, strict=True))
        for stored in self._model.graph.initializer:
            if (name := stored.name) in weights:
                stored.CopyFrom(numpy_helper.from_array(weights[name].detach().numpy(), name))
        content: bytes = self._model.SerializeToString()
        return content

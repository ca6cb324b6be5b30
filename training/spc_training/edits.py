"""Linear steps that are added before or after an exported decoder."""

from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from spc_hw.arrays import Array


def with_mixing(content: bytes, matrix: Array) -> bytes:
    """The model, with its measurements multiplied by `matrix` (M, M) first."""
    model = onnx.load_from_string(content)
    graph, tag = model.graph, f"mixed{len(model.graph.node)}"
    for node in graph.node:
        node.input[:] = [tag if name == "measurements" else name for name in node.input]
    graph.initializer.append(numpy_helper.from_array(matrix.astype(np.float32), f"{tag}.matrix"))
    graph.node.insert(0, helper.make_node("MatMul", ["measurements", f"{tag}.matrix"], [tag]))
    mixed: bytes = model.SerializeToString()
    return mixed


def with_filter(content: bytes, kernel: Array) -> bytes:
    """The model, with its picture correlated with a square `kernel` and clipped again."""
    model = onnx.load_from_string(content)
    graph, tag, reach = model.graph, f"filter{len(model.graph.node)}", len(kernel) // 2
    for node in graph.node:
        node.output[:] = [f"{tag}.0" if name == "image" else name for name in node.output]
    steps: list[tuple[str, list[Array], dict[str, Any]]] = [
        ("Unsqueeze", [np.array([1])], {}),
        ("Pad", [np.array([0, 0, reach, reach] * 2)], {"mode": "edge"}),
        ("Conv", [kernel[None, None].astype(np.float32)], {}),
        ("Squeeze", [np.array([1])], {}),
        ("Clip", [np.array(0, np.float32), np.array(1, np.float32)], {}),
    ]
    for number, (operator, constants, attributes) in enumerate(steps):
        names = [f"{tag}.{number}.{place}" for place in range(len(constants))]
        graph.initializer.extend(map(numpy_helper.from_array, constants, names))
        output = "image" if number == len(steps) - 1 else f"{tag}.{number + 1}"
        inputs = [f"{tag}.{number}", *names]
        graph.node.append(helper.make_node(operator, inputs, [output], **attributes))
    filtered: bytes = model.SerializeToString()
    return filtered

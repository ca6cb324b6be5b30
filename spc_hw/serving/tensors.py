"""Messages of the Open Inference Protocol, as JSON or with its extension for binary tensors."""

import math
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, ValidationError
from pydantic_core import to_json

from spc_hw.arrays import Floats
from spc_hw.errors import SpcError, explain

HEADER_LENGTH = "Inference-Header-Content-Length"
"""Where there is binary data, how many bytes of JSON come before it."""
_TYPES = {"FP32": "<f4", "FP64": "<f8"}


class _Part(BaseModel):
    model_config = ConfigDict(defer_build=True)


class Wanted(_Part):
    name: str
    parameters: dict[str, str | int | float | bool] = {}


class Tensor(Wanted):
    shape: Annotated[list[NonNegativeInt], Field(max_length=8)]
    datatype: Literal["FP32", "FP64"]
    data: list[Any] | None = None


class Message(_Part):
    id: str | None = None
    parameters: dict[str, str | int | float | bool] = {}


class Request(Message):
    inputs: Annotated[list[Tensor], Field(min_length=1, max_length=1)]
    outputs: Annotated[list[Wanted], Field(max_length=1)] = []

    @property
    def wants_binary(self) -> bool:
        usual = self.parameters.get("binary_data_output", False)
        return bool(self.outputs[0].parameters.get("binary_data", usual) if self.outputs else usual)


class Response(Message):
    outputs: Annotated[list[Tensor], Field(min_length=1, max_length=1)]


def read_request(body: bytes, header_length: str | None) -> tuple[Request, Floats]:
    header, binary = _split(body, header_length)
    try:
        request = Request.model_validate_json(header)
    except ValidationError as error:
        raise SpcError(f"This is no inference request: {explain(error):.300}") from error
    return request, _values(request.inputs[0], binary)


def read_response(body: bytes, header_length: str | None) -> Floats:
    header, binary = _split(body, header_length)
    try:
        return _values(Response.model_validate_json(header).outputs[0], binary)
    except ValidationError as error:
        raise SpcError(f"This is no inference response: {explain(error):.300}") from error


def _split(body: bytes, header_length: str | None) -> tuple[bytes, memoryview]:
    text = str(len(body)) if header_length is None else header_length
    if not (text.isascii() and text.isdecimal() and len(text) < 20 and int(text) <= len(body)):
        raise SpcError(f"{HEADER_LENGTH} must be a number, at most the body's {len(body)} bytes.")
    return body[: int(text)], memoryview(body)[int(text) :]


def _values(tensor: Tensor, binary: memoryview) -> Floats:
    kind, count = np.dtype(_TYPES[tensor.datatype]), math.prod(tensor.shape)
    if not count:
        raise SpcError(f"The shape {tensor.shape} holds nothing.")
    if tensor.data is None:
        if not count * kind.itemsize == tensor.parameters.get("binary_data_size") == len(binary):
            raise SpcError(
                f"The shape {tensor.shape} needs 'data', or a 'binary_data_size' of "
                f"{count * kind.itemsize} and that many bytes. There are {len(binary)}."
            )
        values = np.frombuffer(binary, kind)
    else:
        flat = tensor.data
        for _ in tensor.shape[1:]:
            if flat and all(isinstance(row, list) for row in flat):
                flat = [value for row in flat for value in row]
        if len(flat) != count or binary or not set(map(type, flat)) <= {int, float}:
            raise SpcError(f"For the shape {tensor.shape}, 'data' must hold {count} numbers.")
        try:
            values = np.array(flat, np.float64)
        except OverflowError as error:
            raise SpcError("'data' holds a number that is too large.") from error
    with np.errstate(over="ignore"):
        return values.astype(np.float32, copy=False).reshape(tensor.shape)


def write(
    side: Literal["inputs", "outputs"], name: str, values: Floats, binary: bool, **fields: object
) -> tuple[bytes, dict[str, str]]:
    """A message with one tensor and these other `fields`: its body, and its HTTP headers."""
    tensor = {"name": name, "datatype": "FP32", "shape": values.shape}
    if not binary:
        body = to_json({**fields, side: [tensor | {"data": values.ravel().tolist()}]})
        return body, {"Content-Type": "application/json"}
    header = to_json(
        {**fields, side: [tensor | {"parameters": {"binary_data_size": values.nbytes}}]}
    )
    headers = {"Content-Type": "application/octet-stream", HEADER_LENGTH: str(len(header))}
    return header + values.astype("<f4", copy=False).tobytes(), headers

"""A model's declared inputs and outputs, and the check of what a caller feeds it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import helper

from tilesam.core.errors import InputError, ModelError
from tilesam.core.graph.nodes import DType, Shape
from tilesam.core.graph.protos import stored_names


@dataclass(frozen=True)
class Port:
    """An input or an output, with the fields of ONNX Runtime's `NodeArg`."""

    name: str
    type: str
    """Such as "tensor(float)"."""
    shape: list[int | str | None] | None
    """A size, a symbol or None for each axis. None if even the rank is open."""
    dtype: DType | None
    """None for a sequence, a map or an optional value."""

    @staticmethod
    def of(value: onnx.ValueInfoProto) -> "Port":
        tensor = value.type.tensor_type
        if not tensor.elem_type:
            return Port(value.name, (value.type.WhichOneof("value") or "unknown").removesuffix("_type"), None, None)
        try:
            dtype, element = (
                helper.tensor_dtype_to_np_dtype(tensor.elem_type),
                onnx.TensorProto.DataType.Name(tensor.elem_type),
            )
        except (KeyError, ValueError) as error:
            raise ModelError(f"The model is damaged: {value.name!r} has no known type.") from error
        # Some exporters write an open size as -1.
        shape = [
            d.dim_value if d.HasField("dim_value") and d.dim_value >= 0 else d.dim_param or None
            for d in tensor.shape.dim
        ]
        return Port(value.name, f"tensor({element.lower()})", shape if tensor.HasField("shape") else None, dtype)

    @property
    def shape_text(self) -> str:
        if self.shape is None:
            return "any shape"
        return f"[{', '.join('?' if size is None else str(size) for size in self.shape)}]"

    def admits(self, shape: Shape) -> bool:
        """As in ONNX Runtime, a symbol may stand for different sizes: exporters reuse symbols carelessly."""
        if self.shape is None:
            return True
        pairs = zip(self.shape, shape, strict=False)
        return len(shape) == len(self.shape) and all(own == size for own, size in pairs if isinstance(own, int))


class Interface:
    def __init__(self, graph: onnx.GraphProto) -> None:
        stored = stored_names(graph)
        self.ports = {value.name: Port.of(value) for value in graph.input}
        """Includes the inputs that have a stored default."""
        self.inputs = [port for port in self.ports.values() if port.name not in stored]
        self.outputs = [Port.of(value) for value in graph.output]

    def output_names(self, asked: Sequence[str] | None) -> list[str]:
        known = [port.name for port in self.outputs]
        if isinstance(asked, str):
            raise InputError(f"The outputs are asked for as a list, such as [{asked!r}], or as None for all.")
        for name in asked or ():
            if name not in known:
                raise InputError(f"The model has no output {name!r}; its outputs are {', '.join(map(repr, known))}.")
        return list(asked or known)

    def require_known(self, name: str) -> Port:
        if name not in self.ports:
            inputs = ", ".join(repr(port.name) for port in self.inputs)
            raise InputError(f"The model has no input {name!r}; it has {inputs or 'none'}.")
        return self.ports[name]

    def converted(self, feeds: Mapping[str, Any]) -> dict[str, Any]:
        """The feeds, with tensors as arrays of the declared types. Their shapes are not checked here."""
        if not isinstance(feeds, Mapping):
            raise InputError("The inputs are given as a dictionary from their names to arrays.")
        values = {name: _converted(self.require_known(name), value) for name, value in feeds.items()}
        for port in self.inputs:
            if port.name not in values and port.type != "optional":
                raise InputError(f"The model's input {port.name!r}, {port.type} of {port.shape_text}, was not given.")
        return values


def _converted(port: Port, value: Any) -> Any:
    if port.dtype is None:
        return value
    try:
        # Lists and numbers have no type of their own.
        array = np.asarray(value, None if hasattr(value, "dtype") else port.dtype)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"The input {port.name!r} is not an array of {port.dtype} values.") from error
    if array.dtype.newbyteorder("=") != port.dtype and not (array.dtype.kind == "U" and port.dtype.kind == "O"):
        raise InputError(
            f"The input {port.name!r} holds {array.dtype.name} values and the model takes {port.dtype}; "
            f"convert it with astype('{port.dtype}')."
        )
    return array.astype(port.dtype, copy=False)

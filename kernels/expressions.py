"""Elementwise operations and types in OpenCL C. core/graph/scalars.py has the same table in NumPy."""

from collections.abc import Mapping, Sequence

from tilesam.core.errors import Unsupported
from tilesam.core.graph.nodes import DType
from tilesam.core.limits import Limits

_TYPES = {
    "float32": "float",
    "bool": "uchar",
    "int8": "char",
    "uint8": "uchar",
    "int16": "short",
    "uint16": "ushort",
    "int32": "int",
    "uint32": "uint",
    "int64": "long",
    "uint64": "ulong",
}

_ANY_TYPE: Mapping[str, str] = {
    "abs": "{0} < 0 ? -{0} : {0}",
    "add": "{0} + {1}",
    "and": "{0} && {1}",
    "cast": "{0}",
    "div": "{1} ? {0} / {1} : 0",
    "equal": "{0} == {1}",
    "less": "{0} < {1}",
    "less_equal": "{0} <= {1}",
    # The comparison with itself carries a NaN through, as ONNX does and fmax does not.
    "max": "{0} > {1} || {0} != {0} ? {0} : {1}",
    "min": "{0} < {1} || {0} != {0} ? {0} : {1}",
    "mul": "{0} * {1}",
    "neg": "-{0}",
    "not": "!{0}",
    "or": "{0} || {1}",
    "relu": "{0} < 0 ? 0 : {0}",
    "square": "{0} * {0}",
    "sub": "{0} - {1}",
    "where": "{0} ? {1} : {2}",
}

_FLOAT: Mapping[str, str] = {
    **_ANY_TYPE,
    **{name: name + "({0})" for name in ("cos", "erf", "exp", "floor", "gelu", "sin", "sqrt", "tanh")},
    "abs": "fabs({0})",
    "div": "{0} / {1}",
    "pow": "pow({0}, {1})",
    "sigmoid": "1.0f / (1.0f + exp(-{0}))",
}


def c_type(dtype: DType, limits: Limits) -> str:
    if dtype.name not in _TYPES or (dtype.itemsize == 8 and not limits.int64):
        raise Unsupported(f"The OpenCL executor cannot compute with {dtype} values on this device.")
    return _TYPES[dtype.name]


def expression(op: str, operands: Sequence[str], dtype: DType) -> str:
    """`operands` are names of variables, and `dtype` is the type of the result."""
    if op == "cast" and dtype.kind == "b":
        return f"{operands[0]} != 0"
    table = _FLOAT if dtype.kind == "f" else _ANY_TYPE
    if op not in table:
        raise Unsupported(f"The OpenCL executor cannot compute '{op}' on {dtype} values.")
    return table[op].format(*operands)

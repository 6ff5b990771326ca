"""Elementwise operations and types in OpenCL C. core/graph/scalars.py has the same table in NumPy."""

import math
from collections.abc import Mapping, Sequence

from tilesam.core.errors import Unsupported
from tilesam.core.graph.nodes import FLOAT, DType, Node
from tilesam.core.graph.scalars import MEANINGS
from tilesam.core.graph.schedule import FLOAT_ONLY
from tilesam.core.limits import Limits

PAIR = "uint2"
"""Stands in for int64 on a device without `long`: the low half, then the high half."""

COMBINED_BY = {
    "sum": "add",
    "mean": "add",
    "prod": "mul",
    "max": "max",
    "min": "min",
    "argmax": "less",
    "argmin": "less",
}
"""The operation behind each kind of reduction."""

# Planning makes tables with an entry for each row.
_MOST_ROWS = 1 << 25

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
    "cube": "{0} * {0} * {0}",
    "equal": "{0} == {1}",
    "leaky_relu": "{0} < 0 ? {0} * {1} : {0}",
    "less": "{0} < {1}",
    "less_equal": "{0} <= {1}",
    # The comparison with itself carries a NaN through, as ONNX does and fmax does not.
    "max": "{0} > {1} || {0} != {0} ? {0} : {1}",
    "min": "{0} < {1} || {0} != {0} ? {0} : {1}",
    "mul": "{0} * {1}",
    "neg": "-{0}",
    "relu": "{0} < 0 ? 0 : {0}",
    "sign": "{0} > 0 ? 1 : {0} < 0 ? -1 : {0}",
    "square": "{0} * {0}",
    "sub": "{0} - {1}",
    "where": "{0} ? {1} : {2}",
}

_BITWISE: Mapping[str, str] = {"bit_and": "{0} & {1}", "bit_not": "~{0}", "bit_or": "{0} | {1}", "bit_xor": "{0} ^ {1}"}

# OpenCL takes a shift's count modulo the width, which ONNX does not.
_UNSIGNED: Mapping[str, str] = {
    **_ANY_TYPE,
    **_BITWISE,
    "and": "{0} && {1}",
    "div": "{1} ? {0} / {1} : 0",
    "fmod": "{1} ? {0} % {1} : 0",
    "mod": "{1} ? {0} % {1} : 0",
    "not": "!{0}",
    "or": "{0} || {1}",
    "shift_left": "{1} < 0 || {1} >= {bits} ? 0 : {0} << {1}",
    "shift_right": "{1} < 0 || {1} >= {bits} ? ({0} < 0 ? -1 : 0) : {0} >> {1}",
    "xor": "!{0} != !{1}",
}

# A CPU traps when the lowest integer is divided by -1.
_SIGNED: Mapping[str, str] = {
    **_UNSIGNED,
    "div": "{1} == -1 ? -{0} : {1} ? {0} / {1} : 0",
    "fmod": "{1} == -1 || !{1} ? 0 : {0} % {1}",
    "mod": "{1} == -1 || !{1} ? 0 : {0} % {1} + ({0} % {1} && ({0} < 0) != ({1} < 0) ? {1} : 0)",
}

_BUILT_IN = (
    """acos acosh asin asinh atan atanh ceil cos cosh erf exp expm1 floor gelu log log1p sin sinh sqrt tan tanh"""
)
_FLOAT: Mapping[str, str] = {
    **_ANY_TYPE,
    **{name: name + "({0})" for name in _BUILT_IN.split()},
    "abs": "fabs({0})",
    "div": "{0} / {1}",
    "fmod": "fmod({0}, {1})",
    "gelu_tanh": "{0} / (1.0f + exp({0} * (-1.59576912f - 0.0713548163f * {0} * {0})))",
    "is_nan": "{0} != {0}",
    "mod": "copysign(fmod({0}, {1}) + (fmod({0}, {1}) != 0 && ({0} < 0) != ({1} < 0) ? {1} : 0.0f), {1})",
    "pow": "pow({0}, {1})",
    "round": "rint({0})",
    "sigmoid": "1.0f / (1.0f + exp(-{0}))",
    "softplus": "({0} > 0 ? {0} : 0.0f) + log1p(exp(-fabs({0})))",
}

_PAIR_LESS = "((int){0}.y < (int){1}.y || ({0}.y == {1}.y && {0}.x < {1}.x))"
_PAIR_NEGATED = "(uint2)(-{0}.x, ~{0}.y + !{0}.x)"
_PAIR_PRODUCT = "(uint2)({0}.x * {1}.x, mul_hi({0}.x, {1}.x) + {0}.x * {1}.y + {0}.y * {1}.x)"
_PAIRS: Mapping[str, str] = {
    **_BITWISE,
    "abs": f"(int){{0}}.y < 0 ? {_PAIR_NEGATED} : {{0}}",
    "add": "(uint2)({0}.x + {1}.x, {0}.y + {1}.y + ({0}.x + {1}.x < {0}.x))",
    "equal": "{0}.x == {1}.x && {0}.y == {1}.y",
    "less": _PAIR_LESS,
    "less_equal": "!" + _PAIR_LESS.format("{1}", "{0}"),
    "max": _PAIR_LESS + " ? {1} : {0}",
    "min": _PAIR_LESS + " ? {0} : {1}",
    "mul": _PAIR_PRODUCT,
    "neg": _PAIR_NEGATED,
    "square": _PAIR_PRODUCT.format("{0}", "{0}"),
    "sub": "(uint2)({0}.x - {1}.x, {0}.y - {1}.y - ({0}.x < {1}.x))",
    "where": _ANY_TYPE["where"],
}
_PAIR_OF_SIZE = "(uint2)((uint)fmod(fabs({0}), 4294967296.0f), (uint)(fabs({0}) / 4294967296.0f))"
_PAIR_FROM_FLOAT = f"{{0}} < 0 ? {_PAIR_NEGATED.format(f'({_PAIR_OF_SIZE})')} : {_PAIR_OF_SIZE}"
_PAIR_TO_FLOAT = "(int){0}.y == (int){0}.x >> 31 ? (float)(int){0}.x : (int){0}.y * 4294967296.0f + {0}.x"


class _Lacking(Unsupported):
    """Made from a clause, which the importer completes with the node. On its own it reads as a sentence."""

    def __str__(self) -> str:
        return f"The OpenCL executor cannot run this model: {self.args[0]}."


def c_type(dtype: DType, limits: Limits) -> str:
    if dtype.name == "int64" and not limits.int64:
        return PAIR
    if dtype.name not in _TYPES or (dtype.itemsize == 8 and not limits.int64):
        raise _Lacking(f"{dtype} values are not implemented" + (" on this device" if dtype.name in _TYPES else ""))
    return _TYPES[dtype.name]


def expression(op: str, operands: Sequence[str], dtype: DType, limits: Limits) -> str:
    """`operands` are names of variables, and `dtype` is the type of the last of them."""
    table = _PAIRS if c_type(dtype, limits) == PAIR else {"f": _FLOAT, "i": _SIGNED}.get(dtype.kind, _UNSIGNED)
    if op not in table:
        raise _Lacking(f"'{op}' is not implemented for {dtype} values" + (" on this device" if table is _PAIRS else ""))
    return table[op].format(*operands, bits=8 * dtype.itemsize)


def conversion(operand: str, source: DType, result: DType, limits: Limits) -> str:
    if c_type(source, limits) == PAIR:
        text = {"b": "{0}.x || {0}.y", "f": _PAIR_TO_FLOAT}.get(result.kind, "{0}.x")
    elif c_type(result, limits) == PAIR:
        text = _PAIR_FROM_FLOAT if source.kind == "f" else "(uint2)((uint){0}, (uint)({0} < 0 ? -1 : 0))"
    else:
        text = "{0} != 0" if result.kind == "b" else "{0}"
    return text.format(operand)


def require_kernel(node: Node, limits: Limits) -> None:
    """Raises Unsupported unless a kernel can compute the node within these limits."""
    try:
        _require_kernel(node, limits)
    except _Lacking as error:
        raise Unsupported(*error.args) from None


def _require_kernel(node: Node, limits: Limits) -> None:
    for each in (node, *node.inputs):
        c_type(each.dtype, limits)
    if node.size >= 1 << 31:
        raise Unsupported(f"kernels cannot count to its {node.size:,} elements")
    if node.op in FLOAT_ONLY and node.dtype != FLOAT:
        raise Unsupported(f"it is not implemented for {node.dtype} values")
    if node.op in FLOAT_ONLY and max(math.prod(each.shape[:-1]) for each in (node, *node.inputs)) > _MOST_ROWS:
        raise Unsupported(f"it has over {_MOST_ROWS:,} rows")
    if node.op in MEANINGS and node.op != "cast":
        expression(node.op, "abc", node.inputs[-1].dtype, limits)
    elif kind := node.attrs.get("kind"):
        expression("div" if kind == "mean" else COMBINED_BY[kind], "ab", node.inputs[0].dtype, limits)

"""Operators that work element by element."""

from functools import partial, reduce

from onnx.helper import tensor_dtype_to_np_dtype

from tilesam.core.errors import Unsupported
from tilesam.core.graph import build
from tilesam.core.graph.nodes import Node
from tilesam.core.graph.operators.registry import Use, operator


def _direct(op: str, use: Use) -> Node:
    return build.elementwise(op, *use.given)


def _swapped(op: str, use: Use) -> Node:
    return build.elementwise(op, use[1], use[0])


def _chained(op: str, use: Use) -> Node:
    return reduce(partial(build.elementwise, op), use.given)


_SAME_NAME = "Abs Add And Cos Div Equal Erf Exp Floor Less Mul Neg Not Or Relu Sigmoid Sin Sqrt Sub Tanh Where"
for _name in _SAME_NAME.split():
    operator(_name)(partial(_direct, _name.lower()))
operator("LessOrEqual")(partial(_direct, "less_equal"))
operator("Greater")(partial(_swapped, "less"))
operator("GreaterOrEqual")(partial(_swapped, "less_equal"))
for _name, _op in {"Max": "max", "Min": "min", "Sum": "add"}.items():
    operator(_name)(partial(_chained, _op))


@operator("Cast")
def cast(use: Use) -> Node:
    return build.cast(use[0], tensor_dtype_to_np_dtype(use.attribute("to")))


@operator("Pow")
def power(use: Use) -> Node:
    base, exponent = use[0], use[1]
    if exponent.scalar == 2 and exponent.rank <= base.rank:
        return build.elementwise("square", base)
    if base.dtype.kind != "f":
        raise Unsupported("integer powers are not implemented")
    return build.elementwise("pow", base, build.cast(exponent, base.dtype))


@operator("Gelu")
def gelu(use: Use) -> Node:
    if use.attribute("approximate", "none") != "none":
        raise Unsupported("its tanh form is not implemented")
    return build.elementwise("gelu", use[0])


@operator("Clip")
def clip(use: Use) -> Node:
    x = use[0]
    for op, index, name in (("max", 1, "min"), ("min", 2, "max")):
        bound = use.optional(index) or use.attribute(name)
        if bound is not None:
            x = build.elementwise(op, x, bound)
    return x

"""Operators that work element by element."""

import math
from functools import partial, reduce

import numpy as np
from onnx.helper import tensor_dtype_to_np_dtype

from tilesam.core.errors import Unsupported
from tilesam.core.graph import build
from tilesam.core.graph.build import elementwise
from tilesam.core.graph.nodes import FLOAT, PLAIN_TYPES, DType, Node, ShapeError
from tilesam.core.graph.operators.registry import Use, operator


def _direct(op: str, use: Use) -> Node:
    return elementwise(op, *use.given)


def _swapped(op: str, use: Use) -> Node:
    return elementwise(op, use[1], use[0])


def _chained(op: str, use: Use) -> Node:
    return reduce(partial(elementwise, op), use.given)


_SAME_NAME = """Abs Acos Acosh Add And Asin Asinh Atan Atanh Ceil Cos Cosh Div Equal Erf Exp Expm1 Floor Less Log Log1p
    Mul Neg Not Or Relu Round Sigmoid Sign Sin Sinh Softplus Sqrt Sub Tan Tanh Where Xor"""
for _name in _SAME_NAME.split():
    operator(_name)(partial(_direct, _name.lower()))
for _name in ("And", "Not", "Or", "Xor"):
    operator(f"Bitwise{_name}")(partial(_direct, f"bit_{_name.lower()}"))
operator("IsNaN")(partial(_direct, "is_nan"))
operator("LessOrEqual")(partial(_direct, "less_equal"))
operator("Greater")(partial(_swapped, "less"))
operator("GreaterOrEqual")(partial(_swapped, "less_equal"))
for _name, _op in {"Max": "max", "Min": "min", "Sum": "add"}.items():
    operator(_name)(partial(_chained, _op))


def plain_type(code: int) -> DType:
    dtype = tensor_dtype_to_np_dtype(code)
    if dtype not in PLAIN_TYPES:
        raise Unsupported(f"{dtype} values are not implemented")
    return dtype


@operator("Cast", "CastLike")
def cast(use: Use) -> Node:
    use.ignore("saturate", "round_mode")  # They are for 8-bit floats.
    like = use.optional(1)
    return build.cast(use[0], like.dtype if like else plain_type(use.required("to")))


@operator("Mean")
def mean(use: Use) -> Node:
    return elementwise("div", _chained("add", use), len(use.given))


@operator("Reciprocal")
def reciprocal(use: Use) -> Node:
    return elementwise("div", 1, use[0])


@operator("Mod")
def modulo(use: Use) -> Node:
    return elementwise("fmod" if use.attribute("fmod", 0) else "mod", use[0], use[1])


@operator("BitShift")
def bit_shift(use: Use) -> Node:
    return elementwise(f"shift_{use.choice('direction', '', ('LEFT', 'RIGHT')).lower()}", use[0], use[1])


@operator("IsInf")
def is_infinite(use: Use) -> Node:
    signs = {"detect_positive": math.inf, "detect_negative": -math.inf}
    # Nothing equals NaN.
    tests = [elementwise("equal", use[0], end if use.attribute(name, 1) else math.nan) for name, end in signs.items()]
    return elementwise("or", *tests)


@operator("Pow", unless="integers to a power other than 2 or 3")
def power(use: Use) -> Node:
    base, exponent = use[0], use[1]
    if exponent.scalar in (2, 3) and exponent.rank <= base.rank:
        return elementwise("square" if exponent.scalar == 2 else "cube", base)
    if base.dtype.kind != "f":
        raise Unsupported("integer powers are not implemented")
    return elementwise("pow", base, build.cast(exponent, base.dtype))


@operator("Gelu")
def gelu(use: Use) -> Node:
    return elementwise("gelu" if use.choice("approximate", "none", ("none", "tanh")) == "none" else "gelu_tanh", use[0])


@operator("LeakyRelu")
def leaky_relu(use: Use) -> Node:
    return elementwise("leaky_relu", use[0], use.attribute("alpha", 0.01))


@operator("PRelu")
def parametric_relu(use: Use) -> Node:
    return elementwise("leaky_relu", use[0], build.spread(use[1], use[0].shape))


@operator("Clip")
def clip(use: Use) -> Node:
    x = use[0]
    for op, index, name in (("max", 1, "min"), ("min", 2, "max")):
        bound = use.optional(index) or use.attribute(name)
        if bound is not None:
            x = elementwise(op, x, build.reshape(bound, ()) if isinstance(bound, Node) else bound)
    return x


@operator("Dropout", unless="training mode")
def dropout(use: Use) -> list[Node]:
    use.ignore("ratio", "seed")
    x = use[0]
    if use.opset < 7 or (use.optional(2) and use.known(2).item()):
        raise Unsupported("training mode is not implemented")
    return [x, build.expand(build.constant(1, np.bool_ if use.opset >= 10 else x.dtype), x.shape)]


def _per_slice(use: Use, parameter: Node) -> Node:
    """A scale or a zero point, in a shape that broadcasts to the quantised tensor's."""
    x, listed, block = use[0], use.attribute("axis", 1), use.attribute("block_size", 0)
    if parameter.size == 1:
        return build.reshape(parameter, ())
    axis = build.axis_of(listed, x.rank)
    if block > 0:
        return build.spread(build.pick(parameter, axis, np.arange(x.shape[axis]) // block), x.shape)
    return build.reshape(parameter, (x.shape[axis],) + (1,) * (x.rank - axis - 1))


@operator("DequantizeLinear")
def dequantize(use: Use) -> Node:
    x, scale = build.cast(use[0], FLOAT), build.cast(_per_slice(use, use[1]), FLOAT)
    if zero := use.optional(2):
        x = elementwise("sub", x, build.cast(_per_slice(use, zero), FLOAT))
    code = use.attribute("output_dtype", 0)
    return build.cast(elementwise("mul", x, scale), plain_type(code) if code else use[1].dtype)


@operator("QuantizeLinear")
def quantize(use: Use) -> Node:
    use.ignore("saturate")
    zero, code = use.optional(2), use.attribute("output_dtype", 0)
    dtype = zero.dtype if zero else plain_type(code) if code else np.dtype(np.uint8)
    if dtype.kind not in "iu" or dtype.itemsize > 2:
        raise ShapeError(f"values cannot be quantised to {dtype}")
    if use[1].dtype != FLOAT:
        raise Unsupported(f"{use[1].dtype} scales are not implemented")
    x = elementwise("round", elementwise("div", build.cast(use[0], FLOAT), _per_slice(use, use[1])))
    if zero:
        x = elementwise("add", x, build.cast(_per_slice(use, zero), FLOAT))
    bounds = np.iinfo(dtype)
    return build.cast(elementwise("min", elementwise("max", x, bounds.min), bounds.max), dtype)

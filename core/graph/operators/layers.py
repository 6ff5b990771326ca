"""Products, convolutions, normalisations and reductions."""

from functools import partial

from tilesam.core.errors import Unsupported
from tilesam.core.graph import build
from tilesam.core.graph.nodes import Node, ShapeError, Window
from tilesam.core.graph.operators.registry import Use, operator


def _plus(x: Node, bias: Node | None) -> Node:
    return x if bias is None else build.elementwise("add", x, bias)


@operator("MatMul")
def matmul(use: Use) -> Node:
    a, b = use[0], use[1]
    product = build.matmul(
        build.reshape(a, (1, a.size)) if a.rank == 1 else a, build.reshape(b, (b.size, 1)) if b.rank == 1 else b
    )
    rows, columns = a.shape[-2:-1], b.shape[-1:] if b.rank > 1 else ()
    return build.reshape(product, (*product.shape[:-2], *rows, *columns))


@operator("Gemm")
def gemm(use: Use) -> Node:
    def scaled(x: Node, name: str) -> Node:
        return x if use.attribute(name, 1) == 1 else build.elementwise("mul", x, use.attribute(name))

    a = build.transpose(use[0], (1, 0)) if use.attribute("transA", 0) else use[0]
    b = build.transpose(use[1], (1, 0)) if use.attribute("transB", 0) else use[1]
    bias = use.optional(2)
    return _plus(scaled(build.matmul(a, b), "alpha"), bias and scaled(bias, "beta"))


def window_of(use: Use, source: tuple[int, int], kernel: tuple[int, int]) -> Window:
    stride, dilation = (tuple(use.attribute(name, (1, 1))) for name in ("strides", "dilations"))
    if use.attribute("auto_pad", "NOTSET") != "NOTSET":
        raise Unsupported("auto_pad is not implemented")
    pads = use.attribute("pads", (0, 0, 0, 0))
    height, width = (
        (source[i] + pads[i] + pads[i + 2] - (kernel[i] - 1) * dilation[i] - 1) // stride[i] + 1 for i in range(2)
    )
    if min(height, width) < 1:
        raise ShapeError(f"a {kernel[0]}×{kernel[1]} kernel does not fit in a {source[0]}×{source[1]} image")
    return Window(source, (height, width), kernel, stride, dilation, (pads[0], pads[1]))


@operator("Conv")
def conv(use: Use) -> Node:
    x, weights, groups = use[0], use[1], use.attribute("group", 1)
    if x.rank != 4:
        raise Unsupported("only two-dimensional convolutions are implemented")
    (_, channels, height, width), (filters, depth, rows, columns) = x.shape, weights.shape
    if channels != depth * groups:
        raise ShapeError(f"its weights take {depth * groups} channels but axis 1 of {list(x.shape)} has {channels}")
    window = window_of(use, (height, width), (rows, columns))
    pixels = build.move_axis(x, 1, 3)
    matrix = build.reshape(build.transpose(weights, (2, 3, 1, 0)), (window.taps * depth, filters))
    if groups == 1:
        result = build.convolution(pixels, matrix, window)
    elif groups == channels == filters:
        result = build.depthwise(pixels, matrix, window)
    else:
        raise Unsupported("grouped convolutions are not implemented")
    return build.move_axis(_plus(result, use.optional(2)), 3, 1)


@operator("ConvTranspose")
def conv_transpose(use: Use) -> Node:
    x, weights = use[0], use[1]
    plain = {"kernel_shape": list(weights.shape[2:]), "group": 1, "dilations": [1, 1], "pads": [0] * 4}
    plain |= {"output_padding": [0, 0], "auto_pad": "NOTSET", "strides": list(weights.shape[2:])}
    if x.rank != 4 or "strides" not in use.attributes or plain | use.attributes != plain:
        raise Unsupported("only kernels that tile the output are implemented")
    # Each pixel becomes one block of the result, which is a product followed by a shuffle.
    (batch, _, height, width), (depth, filters, rows, columns) = x.shape, weights.shape
    matrix = build.reshape(build.move_axis(weights, 1, 3), (depth, rows * columns * filters))
    blocks = build.matmul(build.move_axis(x, 1, 3), matrix)
    if bias := use.optional(2):
        blocks = _plus(blocks, build.reshape(build.expand(bias, (rows * columns, filters)), matrix.shape[1:]))
    shuffled = build.move_axis(build.reshape(blocks, (batch, height, width, rows, columns, filters)), 3, 2)
    return build.move_axis(build.reshape(shuffled, (batch, height * rows, width * columns, filters)), 3, 1)


@operator("BatchNormalization")
def batch_normalization(use: Use) -> Node:
    if use.attribute("training_mode", 0) or use.outputs > 1:
        raise Unsupported("training mode is not implemented")
    x = use[0]
    scale, bias, mean, variance = (build.reshape(use[i], (use[i].size,) + (1,) * (x.rank - 2)) for i in range(1, 5))
    deviation = build.elementwise("sqrt", build.elementwise("add", variance, use.attribute("epsilon", 1e-5)))
    factor = build.elementwise("div", scale, deviation)
    shift = build.elementwise("sub", bias, build.elementwise("mul", mean, factor))
    return _plus(build.elementwise("mul", x, factor), shift)


@operator("LayerNormalization")
def layer_normalization(use: Use) -> Node:
    if use.outputs > 1:
        raise Unsupported("its mean and deviation outputs are not implemented")
    x = use[0]
    axes = range(build.axis_of(use.attribute("axis", -1), x.rank), x.rank)
    normal = build.normalize(x, axes, use.attribute("epsilon", 1e-5))
    return _plus(build.elementwise("mul", normal, use[1]), use.optional(2))


@operator("Softmax")
def softmax(use: Use) -> Node:
    x = use[0]
    if use.opset < 13:
        return build.softmax(x, range(build.axis_of(use.attribute("axis", 1), x.rank), x.rank))
    return build.softmax(x, [build.axis_of(use.attribute("axis", -1), x.rank)])


def _reduce(kind: str, use: Use) -> Node:
    x, listed = use[0], use.integers(1, "axes")
    if not listed and use.attribute("noop_with_empty_axes", 0):
        return x
    axes = {build.axis_of(axis, x.rank) for axis in listed or range(x.rank)}
    reduced = build.reduce(kind, x, sorted(axes))
    if use.attribute("keepdims", 1):
        return reduced
    return build.reshape(reduced, [size for axis, size in enumerate(x.shape) if axis not in axes])


for _kind in ("sum", "mean", "max", "min"):
    operator(f"Reduce{_kind.title()}")(partial(_reduce, _kind))

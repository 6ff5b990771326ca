"""Convolutions in any number of dimensions, as two-dimensional ones on channels-last images."""

import math
from collections.abc import Sequence

from tilesam.core.graph import build
from tilesam.core.graph.nodes import Node, ShapeError, Window
from tilesam.core.graph.operators.registry import Use, operator
from tilesam.core.graph.operators.sliding import AUTO_PADS, Slide, image_axes, per_axis, slides
from tilesam.core.graph.sizes import require_size, require_table

_STILL = Slide(source=1, result=1, kernel=1, stride=1, dilation=1, before=0, after=0)
# The depthwise kernel unrolls its way along a line.
_WIDEST_DEPTHWISE = 64


@operator("Conv")
def conv(use: Use) -> Node:
    x, weights, groups = use[0], use[1], use.attribute("group", 1)
    _require_channels(use, weights.shape[1] * groups if weights.rank > 1 else 0)
    return _finished(use, _convolved(build.move_axis(x, 1, -1), weights, groups, slides(use, weights.shape[2:])))


def _require_channels(use: Use, channels: int) -> None:
    x, weights, groups = use[0], use[1], use.attribute("group", 1)
    if weights.rank != image_axes(x) + 2:
        raise ShapeError(f"its weights {list(weights.shape)} take {weights.rank} axes but {list(x.shape)} has {x.rank}")
    if x.shape[1] != channels:
        raise ShapeError(f"its weights take {channels} channels but axis 1 of {list(x.shape)} has {x.shape[1]}")
    if groups < 1 or weights.shape[0] % groups:
        raise ShapeError(f"its weights {list(weights.shape)} cannot be shared among {groups} groups")
    if (kernel := tuple(use.attribute("kernel_shape", weights.shape[2:]))) != weights.shape[2:]:
        raise ShapeError(f"its kernel_shape is {list(kernel)} but its weights are {list(weights.shape)}")


def _finished(use: Use, pixels: Node) -> Node:
    bias = use.optional(2)
    return build.move_axis(build.plus(pixels, bias and build.reshape(bias, pixels.shape[-1:])), -1, 1)


def _convolved(x: Node, weights: Node, groups: int, axes: Sequence[Slide]) -> Node:
    """`x` and the result are channels-last. `weights` is [filters, channels / groups, ...]."""
    shape = (x.shape[0], *(slide.result for slide in axes), weights.shape[0])
    # The kernels compute positions in the padding too, with 32-bit integers.
    require_size([x.shape[0], *(s.before + s.source + s.after + s.stride for s in axes), x.shape[-1]], x.dtype)
    if not x.size or not weights.size:
        return build.expand(build.constant(0, x.dtype), shape)
    if len(axes) == 1:
        line = build.reshape(x, (x.shape[0], 1, *x.shape[1:]))
        flat = build.reshape(weights, (*weights.shape[:2], 1, weights.shape[2]))
        return build.reshape(_convolved(line, flat, groups, [_STILL, *axes]), shape)
    if len(axes) > 2:
        return build.reshape(_by_planes(x, weights, groups, axes), shape)
    source, result, kernel, stride, dilation, before, _ = zip(*axes, strict=True)
    window, (filters, depth) = Window(source, result, kernel, stride, dilation, before), weights.shape[:2]
    matrix = build.reshape(build.transpose(weights, (2, 3, 1, 0)), (window.taps * depth, filters))
    if groups == 1:
        return build.convolution(x, matrix, window)
    if depth == 1 and 8 * stride[1] + kernel[1] * dilation[1] <= _WIDEST_DEPTHWISE:
        repeated = build.expand(build.reshape(x, (*x.shape, 1)), (filters // groups,))
        return build.depthwise(build.reshape(repeated, (*x.shape[:3], filters)), matrix, window)
    # Each group becomes a run of the batch with a matrix of its own.
    apart = build.move_axis(build.reshape(x, (*x.shape[:3], groups, depth)), 3, 0)
    matrices = build.move_axis(build.reshape(matrix, (window.taps * depth, groups, filters // groups)), 1, 0)
    parts = build.convolution(build.reshape(apart, (groups * x.shape[0], *source, depth)), matrices, window)
    return build.reshape(build.move_axis(build.reshape(parts, (groups, *shape[:3], filters // groups)), 0, 3), shape)


def _by_planes(x: Node, weights: Node, groups: int, axes: Sequence[Slide]) -> Node:
    """A sum over the kernel's first axis, with the image's first axis as part of the batch."""
    outer, total = axes[0], None
    require_table(outer.kernel, 1 << 14)
    padded = build.pad(x, [(0, 0), (outer.before, outer.after), *[(0, 0)] * (x.rank - 2)], build.constant(0, x.dtype))
    for tap in range(outer.kernel):
        planes = build.select(padded, {1: range(tap * outer.dilation, padded.shape[1], outer.stride)[: outer.result]})
        images = build.reshape(planes, (x.shape[0] * outer.result, *x.shape[2:]))
        kernel = build.reshape(build.select(weights, {2: range(tap, tap + 1)}), weights.shape[:2] + weights.shape[3:])
        total = build.plus(_convolved(images, kernel, groups, axes[1:]), total)
    assert total is not None
    return total


@operator("ConvTranspose")
def conv_transpose(use: Use) -> Node:
    x, weights, groups, count = use[0], use[1], use.attribute("group", 1), image_axes(use[0])
    _require_channels(use, weights.shape[0] if weights.rank else 0)
    axes = _transposed_slides(use, weights.shape[2:])
    tiles = all(s.kernel == s.stride and s.dilation == 1 and s.before == s.after == 0 for s in axes)
    if tiles and groups == 1 and count == 2:
        return _as_blocks(x, weights, use.optional(2))
    # With zeros between its pixels and around them, it is a convolution with the kernel reversed.
    pixels, zero, plain = build.move_axis(x, 1, -1), build.constant(0, x.dtype), []
    for axis, slide in enumerate(axes, start=1):
        head, tail = pixels.shape[:axis], pixels.shape[axis + 1 :]
        gaps = [(0, slide.stride - 1) if each == axis + 1 else (0, 0) for each in range(pixels.rank + 1)]
        spaced = build.pad(build.reshape(pixels, (*head, slide.source, 1, *tail)), gaps, zero)
        pixels = build.reshape(spaced, (*head, slide.source * slide.stride, *tail))
        overhang = (slide.kernel - 1) * slide.dilation
        before, after = overhang - slide.before, overhang - slide.after - slide.stride + 1
        plain.append(Slide(pixels.shape[axis], slide.result, slide.kernel, 1, slide.dilation, before, after))
    pixels = build.pad_or_crop(pixels, [(0, 0), *((s.before, s.after) for s in plain), (0, 0)], zero)
    plain = [s._replace(source=size, before=0, after=0) for s, size in zip(plain, pixels.shape[1:-1], strict=True)]
    (channels, each), kernel = weights.shape[:2], weights.shape[2:]
    reverse = build.select(weights, {axis: range(size)[::-1] for axis, size in enumerate(kernel, start=2)})
    swapped = build.move_axis(build.reshape(reverse, (groups, channels // groups, each, math.prod(kernel))), 2, 1)
    filters = build.reshape(swapped, (groups * each, channels // groups, *kernel))
    return _finished(use, _convolved(pixels, filters, groups, plain))


def _transposed_slides(use: Use, kernel: Sequence[int]) -> list[Slide]:
    """`before` and `after` are what is cut from the full result, and may be negative."""
    count = len(kernel)
    strides, dilations = per_axis(use, "strides", count, 1), per_axis(use, "dilations", count, 1)
    pads, extra = per_axis(use, "pads", 2 * count, 0), per_axis(use, "output_padding", count, 0)
    auto_pad, wanted = use.choice("auto_pad", "NOTSET", AUTO_PADS), use.attribute("output_shape", [])[-count:]
    found = []
    for axis, source in enumerate(use[0].shape[2:]):
        full = strides[axis] * (source - 1) + (kernel[axis] - 1) * dilations[axis] + 1
        before, after = (pads[axis], pads[axis + count]) if auto_pad == "NOTSET" else (0, 0)
        result = full + extra[axis] - before - after
        if wanted or auto_pad.startswith("SAME"):
            result = wanted[axis] if wanted else source * strides[axis]
            total = max(full + extra[axis] - result, 0)
            before = total // 2 if auto_pad == "SAME_UPPER" else total - total // 2
        if result < 1:
            raise ShapeError(f"its pads leave {result} of the {full} values along axis {axis + 2}")
        found.append(
            Slide(source, result, kernel[axis], strides[axis], dilations[axis], before, full - before - result)
        )
    return found


def _as_blocks(x: Node, weights: Node, bias: Node | None) -> Node:
    """Each pixel becomes one block of the result, which is a product followed by a shuffle."""
    (batch, _, height, width), (depth, filters, rows, columns) = x.shape, weights.shape
    matrix = build.reshape(build.move_axis(weights, 1, 3), (depth, rows * columns * filters))
    blocks = build.matmul(build.move_axis(x, 1, 3), matrix)
    if bias:
        blocks = build.plus(blocks, build.reshape(build.expand(bias, (rows * columns, filters)), matrix.shape[1:]))
    shuffled = build.move_axis(build.reshape(blocks, (batch, height, width, rows, columns, filters)), 3, 2)
    return build.move_axis(build.reshape(shuffled, (batch, height * rows, width * columns, filters)), 3, 1)

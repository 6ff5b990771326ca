"""Normalisations."""

from collections.abc import Sequence

import numpy as np

from tilesam.core.errors import Unsupported
from tilesam.core.graph import build
from tilesam.core.graph.build import elementwise
from tilesam.core.graph.nodes import Node, ShapeError
from tilesam.core.graph.operators.registry import Use, operator


def _per_channel(x: Node, values: Node) -> Node:
    channels = x.shape[1] if x.rank > 1 else 1
    if values.size != channels:
        raise ShapeError(f"its weights take {values.size} channels but axis 1 of {list(x.shape)} has {channels}")
    return build.reshape(values, (channels,) + (1,) * (x.rank - 2))


def _affine(x: Node, scale: Node, bias: Node | None) -> Node:
    return build.plus(elementwise("mul", x, build.spread(scale, x.shape)), bias)


@operator("BatchNormalization", unless="training mode")
def batch_normalization(use: Use) -> Node:
    use.ignore("momentum", "is_test")
    if use.attribute("training_mode", 0):
        raise Unsupported("training mode is not implemented")
    x = use[0]
    scale, bias, mean, variance = (build.cast(_per_channel(x, use[index]), x.dtype) for index in range(1, 5))
    factor = elementwise(
        "div", scale, elementwise("sqrt", elementwise("add", variance, use.attribute("epsilon", 1e-5)))
    )
    return _affine(x, factor, elementwise("sub", bias, elementwise("mul", mean, factor)))


@operator("InstanceNormalization")
def instance_normalization(use: Use) -> Node:
    x = use[0]
    normal = build.normalize(x, range(2, x.rank), use.attribute("epsilon", 1e-5))
    return _affine(normal, _per_channel(x, use[1]), _per_channel(x, use[2]))


@operator("LayerNormalization")
def layer_normalization(use: Use) -> list[Node]:
    x, epsilon = use[0], use.attribute("epsilon", 1e-5)
    axes = range(build.axis_of(use.attribute("axis", -1), x.rank), x.rank)
    result = _affine(build.normalize(x, axes, epsilon), use[1], use.optional(2))
    if use.outputs == 1:
        return [result]
    mean = build.reduce("mean", build.cast(x, np.float32), axes)
    variance = build.reduce("mean", elementwise("square", elementwise("sub", build.cast(x, np.float32), mean)), axes)
    return [result, mean, elementwise("div", 1, elementwise("sqrt", elementwise("add", variance, epsilon)))]


@operator("LpNormalization")
def norm_normalization(use: Use) -> Node:
    x, p = use[0], use.attribute("p", 2)
    if p not in (1, 2):
        raise ShapeError(f"its p is {p}, and only 1 and 2 are defined")
    axis = build.axis_of(use.attribute("axis", -1), x.rank)
    total = build.reduce("sum", elementwise("abs" if p == 1 else "square", x), [axis])
    norm = total if p == 1 else elementwise("sqrt", total)
    return elementwise("div", x, elementwise("where", elementwise("equal", norm, 0), 1, norm))


def _softmax_axes(use: Use) -> Sequence[int]:
    rank = use[0].rank
    if use.opset < 13:
        return range(build.axis_of(use.attribute("axis", 1), rank), rank)
    return [build.axis_of(use.attribute("axis", -1), rank)]


@operator("Softmax")
def softmax(use: Use) -> Node:
    return build.softmax(use[0], _softmax_axes(use))


@operator("LogSoftmax")
def log_softmax(use: Use) -> Node:
    x, axes = use[0], _softmax_axes(use)
    shifted = elementwise("sub", x, build.reduce("max", x, axes))
    return elementwise("sub", shifted, elementwise("log", build.reduce("sum", elementwise("exp", shifted), axes)))


@operator("Hardmax")
def hardmax(use: Use) -> Node:
    def on_rows(rows: Node) -> Node:
        best = build.position("argmax", rows, rows.rank - 1)
        return build.cast(elementwise("equal", best, build.counting(rows.shape[-1])), rows.dtype)

    axes = _softmax_axes(use)
    return build.along(axes, use[0], on_rows) if use[0].size else use[0]

"""Pools. A window is a box, so each is done one axis at a time."""

import math
from functools import partial

import numpy as np

from tilesam.core.errors import Unsupported
from tilesam.core.graph import build
from tilesam.core.graph.build import elementwise
from tilesam.core.graph.nodes import Array, Node, ShapeError, Taps
from tilesam.core.graph.operators.registry import Use, operator
from tilesam.core.graph.operators.sliding import Slide, image_axes, slides
from tilesam.core.graph.sizes import require_table


def _windows(use: Use) -> list[tuple[int, Slide, Array]]:
    """For each image axis, the [result, kernel] positions that are read, some of them in the padding."""
    found = []
    for axis, slide in enumerate(slides(use, use.required("kernel_shape"), use.attribute("ceil_mode", 0)), start=2):
        require_table(slide.result, slide.kernel)
        starts = np.arange(slide.result) * slide.stride - slide.before
        found.append((axis, slide, starts[:, None] + np.arange(slide.kernel) * slide.dilation))
    return found


@operator("MaxPool", unless="its output of indices")
def max_pool(use: Use) -> Node:
    use.ignore("storage_order")  # It is for the indices.
    x = use[0]
    for axis, slide, positions in _windows(use):
        taps = Taps.within(slide.source, positions)
        if taps.indices[:, 0].min() < 0:
            raise Unsupported("a window that holds only padding is not implemented")
        x = build.resample("max", x, axis, taps)
    return x


@operator("AveragePool")
def average_pool(use: Use) -> Node:
    x, with_padding = use[0], use.attribute("count_include_pad", 0)
    windows = _windows(use)
    # The standard does not say whether what ceil_mode adds past the padding counts as padding. Its own test, which
    # is dilated, counts it. PyTorch, which has no dilated form, and ONNX Runtime do not.
    overhang = math.inf if any(slide.dilation > 1 for _, slide, _ in windows) else 0
    for axis, slide, positions in windows:
        low, high = (-slide.before, slide.source + slide.after + overhang) if with_padding else (0, slide.source)
        counts = ((low <= positions) & (positions < high)).sum(axis=1, keepdims=True)
        x = build.resample("sum", x, axis, Taps.within(slide.source, positions, 1 / np.maximum(counts, 1)))
    return x


@operator("LpPool")
def norm_pool(use: Use) -> Node:
    p = use.attribute("p", 2)
    x = elementwise("pow", elementwise("abs", use[0]), p)
    for axis, slide, positions in _windows(use):
        x = build.resample("sum", x, axis, Taps.within(slide.source, positions))
    return elementwise("pow", x, 1 / p)


def _global(kind: str, use: Use) -> Node:
    return build.reduce(kind, use[0], range(2, 2 + image_axes(use[0])))


operator("GlobalAveragePool")(partial(_global, "mean"))
operator("GlobalMaxPool")(partial(_global, "max"))


@operator("GlobalLpPool")
def global_norm_pool(use: Use) -> Node:
    x, p = use[0], use.attribute("p", 2)
    powers = elementwise("pow", elementwise("abs", x), p)
    return elementwise("pow", build.reduce("sum", powers, range(2, 2 + image_axes(x))), 1 / p)


@operator("LRN")
def local_response_normalization(use: Use) -> Node:
    x, size = use[0], use.required("size")
    if size < 1 or x.rank < 2:
        raise ShapeError(f"{size} neighbouring channels cannot be taken from {list(x.shape)}")
    require_table(x.shape[1], size)
    positions = np.arange(x.shape[1])[:, None] + np.arange(size) - (size - 1) // 2
    taps = Taps.within(x.shape[1], positions, np.array(use.attribute("alpha", 1e-4) / size))
    energy = elementwise("add", build.resample("sum", elementwise("square", x), 1, taps), use.attribute("bias", 1.0))
    return elementwise("div", x, elementwise("pow", energy, use.attribute("beta", 0.75)))

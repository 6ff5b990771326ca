"""Operators that combine the elements along some axes."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from tilesam.core.graph import build
from tilesam.core.graph.build import elementwise
from tilesam.core.graph.nodes import FLOAT, Node, Taps
from tilesam.core.graph.operators.registry import Use, operator
from tilesam.core.graph.sizes import require_table

Reduction = Callable[[Node, Sequence[int]], Node]

_sum: Reduction = partial(build.reduce, "sum")


def _as_float(x: Node) -> Node:
    return x if x.dtype.kind == "f" else build.cast(x, FLOAT)


def _log_sum_exp(x: Node, axes: Sequence[int]) -> Node:
    x = _as_float(x)
    largest = build.reduce("max", x, axes)
    shift = elementwise("where", elementwise("less", elementwise("abs", largest), math.inf), largest, 0)
    return elementwise("add", elementwise("log", _sum(elementwise("exp", elementwise("sub", x, shift)), axes)), shift)


_REDUCTIONS: dict[str, Reduction] = {
    **{kind.title(): partial(build.reduce, kind) for kind in ("sum", "mean", "max", "min", "prod")},
    "L1": lambda x, axes: _sum(elementwise("abs", x), axes),
    "L2": lambda x, axes: elementwise("sqrt", _as_float(_sum(elementwise("square", x), axes))),
    "LogSum": lambda x, axes: elementwise("log", _as_float(_sum(x, axes))),
    "LogSumExp": _log_sum_exp,
    "SumSquare": lambda x, axes: _sum(elementwise("square", x), axes),
}


def _without_axes(use: Use, reduced: Node, axes: Sequence[int]) -> Node:
    if use.attribute("keepdims", 1):
        return reduced
    return build.reshape(reduced, [size for axis, size in enumerate(reduced.shape) if axis not in axes])


def _reduce(reduction: Reduction, use: Use) -> Node:
    x, listed = use[0], use.integers(1, "axes")
    every = () if use.attribute("noop_with_empty_axes", 0) else range(x.rank)
    axes = sorted({build.axis_of(axis, x.rank) for axis in listed or every})
    return _without_axes(use, build.cast(reduction(x, axes), x.dtype), axes)


def _position(kind: str, use: Use) -> Node:
    x = use[0]
    axis = build.axis_of(use.attribute("axis", 0), x.rank)
    if use.attribute("select_last_index", 0):
        backwards = build.select(x, {axis: range(x.shape[axis])[::-1]})
        found = elementwise("sub", x.shape[axis] - 1, build.position(kind, backwards, axis))
    else:
        found = build.position(kind, x, axis)
    return _without_axes(use, build.cast(found, np.int64), [axis])


for _name, _reduction in _REDUCTIONS.items():
    operator(f"Reduce{_name}")(partial(_reduce, _reduction))
operator("ArgMax")(partial(_position, "argmax"))
operator("ArgMin")(partial(_position, "argmin"))


@operator("CumSum", unless="an axis longer than 4,096")
def cumulative_sum(use: Use) -> Node:
    x = use[0]
    axis = build.axis_of(use.known(1).item(), x.rank)
    length, step = x.shape[axis], 1 if use.attribute("reverse", 0) else -1
    require_table(length, length)
    distances = np.arange(length)[::-1] + bool(use.attribute("exclusive", 0))
    return build.resample("sum", x, axis, Taps.within(length, np.arange(length)[:, None] + step * distances))

"""Operators that choose elements by their indices."""

import math
from functools import reduce

import numpy as np

from tilesam.core.errors import Unsupported
from tilesam.core.graph import build
from tilesam.core.graph.build import elementwise
from tilesam.core.graph.nodes import Array, Node, ShapeError
from tilesam.core.graph.operators.arithmetic import plain_type
from tilesam.core.graph.operators.registry import Use, operator
from tilesam.core.graph.sizes import require_size, require_table


@operator("Gather")
def gather(use: Use) -> Node:
    x, indices = use[0], use[1]
    axis = build.axis_of(use.attribute("axis", 0), x.rank)
    before, length, after = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
    if indices.value is not None:
        picked = build.pick(x, axis, build.from_start(use.known(1).ravel(), length))
        return build.reshape(picked, (*before, *indices.shape, *after))
    rows = build.reshape(build.move_axis(x, axis, -1), (*before, *[1] * indices.rank, *after, length))
    return build.lookup(rows, build.reshape(indices, (*indices.shape, *[1] * len(after))))


@operator("GatherElements")
def gather_elements(use: Use) -> Node:
    x, indices = use[0], use[1]
    axis = build.axis_of(use.attribute("axis", 0), x.rank)
    others = {other: range(size) for other, size in enumerate(indices.shape) if other != axis}
    if indices.rank != x.rank or any(len(part) > x.shape[other] for other, part in others.items()):
        raise ShapeError(f"indices of {list(indices.shape)} do not lie within {list(x.shape)} outside axis {axis}")
    rows = build.move_axis(build.select(x, others), axis, -1)
    return build.lookup(build.reshape(rows, (*rows.shape[:axis], 1, *rows.shape[axis:])), indices)


@operator("GatherND")
def gather_nd(use: Use) -> Node:
    x, indices, shared = use[0], use[1], use.attribute("batch_dims", 0)
    *lead, depth = indices.shape
    batch, indexed, tail = x.shape[:shared], x.shape[shared : shared + depth], x.shape[shared + depth :]
    if not 0 <= shared <= len(lead) or not 0 < depth == len(indexed) or tuple(lead[:shared]) != batch:
        raise ShapeError(f"indices of {list(indices.shape)} with {shared} batch axes do not suit {list(x.shape)}")
    terms = []
    for column, length in enumerate(indexed):
        index = build.select(indices, {len(lead): range(column, column + 1)})
        if index.value is not None:
            build.from_start(index.value, length)
        index = elementwise("mod", build.cast(index, np.int32), length)
        terms.append(elementwise("mul", index, math.prod(indexed[column + 1 :])))
    flat = build.reshape(x, (*batch, *[1] * (len(lead) - shared), math.prod(indexed), *tail))
    return build.lookup(
        build.move_axis(flat, len(lead), -1), build.reshape(reduce(build.plus, terms), lead + [1] * len(tail))
    )


def _constant_indices(use: Use) -> Array:
    use.choice("reduction", "none", ["none"])
    if use[1].value is None:
        raise Unsupported("indices that arrive at run time are not implemented")
    require_table(use[0].size)
    require_table(use[2].size)
    return use.known(1)


def _scattered(x: Node, updates: Node, index: tuple[Array, ...]) -> Node:
    """With constant indices, each element of the result has one known source."""
    sources = np.arange(x.size).reshape(x.shape)
    if (shape := sources[index].shape) != updates.shape:
        raise ShapeError(
            f"its indices choose {list(shape)} of {list(x.shape)} but its updates are {list(updates.shape)}"
        )
    sources[index] = x.size + np.arange(updates.size).reshape(updates.shape)
    both = build.concat([build.reshape(part, [part.size]) for part in (x, updates)], 0)
    return build.reshape(build.pick(both, 0, sources.ravel()), x.shape)


@operator("ScatterND", unless="indices that are not constant, or a reduction")
def scatter_nd(use: Use) -> Node:
    x, columns = use[0], np.moveaxis(_constant_indices(use), -1, 0)
    require_table(*columns.shape[1:], *x.shape[len(columns) :])
    return _scattered(x, use[2], tuple(build.from_start(column, x.shape[axis]) for axis, column in enumerate(columns)))


@operator("ScatterElements", "Scatter", unless="indices that are not constant, or a reduction")
def scatter_elements(use: Use) -> Node:
    x, indices = use[0], _constant_indices(use)
    axis = build.axis_of(use.attribute("axis", 0), x.rank)
    index: list[Array] = list(np.indices(indices.shape, sparse=True))
    index[axis] = build.from_start(indices, x.shape[axis])
    return _scattered(x, use[2], tuple(index))


@operator("OneHot")
def one_hot(use: Use) -> Node:
    indices, depth, values = build.cast(use[0], np.int64), int(use.known(1).item()), build.reshape(use[2], [2])
    require_size((*indices.shape, depth), values.dtype)
    column, classes = build.reshape(indices, (*indices.shape, 1)), build.cast(build.counting(depth), np.int64)
    hot = elementwise("equal", column, classes)
    if use.opset >= 11:
        hot = elementwise("or", hot, elementwise("equal", column, elementwise("sub", classes, depth)))
    off, on = (build.select(values, {0: range(index, index + 1)}) for index in range(2))
    return build.move_axis(elementwise("where", hot, on, off), -1, build.axis_of(use.attribute("axis", -1), hot.rank))


def _diagonals(rows: int, columns: int, offset: int) -> Node:
    """How far each element of a matrix is above the diagonal at `offset`."""
    shifted = elementwise("sub", build.counting(columns), min(max(offset, -rows), columns))
    return elementwise("sub", shifted, build.reshape(build.counting(rows), (rows, 1)))


@operator("Trilu")
def triangle(use: Use) -> Node:
    x = use[0]
    above = _diagonals(x.shape[-2], x.shape[-1], use.known(1).item() if use.optional(1) else 0)
    kept = elementwise("less_equal", 0, above) if use.attribute("upper", 1) else elementwise("less_equal", above, 0)
    return elementwise("where", kept, x, 0)


@operator("EyeLike")
def eye_like(use: Use) -> Node:
    (rows, columns), code = use[0].shape, use.attribute("dtype")
    diagonal = elementwise("equal", _diagonals(rows, columns, use.attribute("k", 0)), 0)
    return build.cast(diagonal, use[0].dtype if code is None else plain_type(code))

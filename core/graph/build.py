"""Constructors of nodes. Each checks its operands, works out the shape, and folds constants."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from tilesam.core.graph.nodes import Array, Node, Shape, ShapeError, Window
from tilesam.core.graph.scalars import MEANINGS, PREDICATES


def constant(value: ArrayLike, dtype: DTypeLike | None = None) -> Node:
    array = np.asarray(value, dtype)
    return Node("constant", (), array.shape, array.dtype, value=array)


def make(
    op: str,
    inputs: Sequence[Node],
    shape: Sequence[int],
    fold: Callable[..., ArrayLike] | None = None,
    dtype: DTypeLike | None = None,
    **attrs: object,
) -> Node:
    """A node, or a constant where it is empty or `fold` can compute it from constant inputs."""
    dtype = np.dtype(inputs[0].dtype if dtype is None else dtype)
    if 0 in shape:
        return constant(np.empty(shape, dtype))
    if fold and all(node.value is not None for node in inputs):
        with np.errstate(all="ignore"):
            return constant(np.asarray(fold(*(node.value for node in inputs))).astype(dtype, copy=False))
    return Node(op, tuple(inputs), tuple(shape), dtype, attrs)


def broadcast_shape(*shapes: Shape) -> Shape:
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        raise ShapeError(f"shapes {' and '.join(str(list(s)) for s in shapes)} do not broadcast together") from None


def axis_of(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise ShapeError(f"a tensor of rank {rank} has no axis {axis}")
    return axis % rank


def elementwise(op: str, *operands: Node | float) -> Node:
    """Plain numbers take the type of the last node among the operands."""
    dtype = [operand.dtype for operand in operands if isinstance(operand, Node)][-1]
    nodes = [operand if isinstance(operand, Node) else constant(operand, dtype) for operand in operands]
    shape = broadcast_shape(*(node.shape for node in nodes))
    if op == "where" and (choice := nodes[0].scalar) is not None:
        return expand(nodes[1] if choice else nodes[2], shape)
    return make(op, nodes, shape, MEANINGS[op], np.bool_ if op in PREDICATES else dtype)


def cast(x: Node, dtype: DTypeLike) -> Node:
    return x if x.dtype == dtype else make("cast", [x], x.shape, MEANINGS["cast"], dtype)


def reshape(x: Node, shape: Sequence[int]) -> Node:
    if math.prod(shape) != x.size:
        raise ShapeError(f"{list(x.shape)} holds {x.size:,} values but {list(shape)} holds {math.prod(shape):,}")
    if x.op == "reshape":
        x = x.inputs[0]
    return x if x.shape == tuple(shape) else make("reshape", [x], shape, lambda value: value.reshape(shape))


def transpose(x: Node, order: Sequence[int]) -> Node:
    if sorted(order) != list(range(x.rank)):
        raise ShapeError(f"{list(order)} is no order of the {x.rank} axes of {list(x.shape)}")
    if x.op == "transpose":
        x, order = x.inputs[0], [x.attrs["order"][axis] for axis in order]
    if list(order) == sorted(order):
        return x
    shape = [x.shape[axis] for axis in order]
    return make("transpose", [x], shape, lambda value: value.transpose(order), order=tuple(order))


def move_axis(x: Node, source: int, destination: int) -> Node:
    order = list(range(x.rank))
    order.insert(destination % x.rank, order.pop(source))
    return transpose(x, order)


def expand(x: Node, shape: Sequence[int]) -> Node:
    full = broadcast_shape(x.shape, tuple(shape))
    if math.prod(full) == x.size:
        return reshape(x, full)
    return make("expand", [x], full, lambda value: np.broadcast_to(value, full))


def select(x: Node, ranges: dict[int, range]) -> Node:
    """The elements at the given indices of some axes, which must be within bounds."""
    every = tuple(ranges.get(axis, range(size)) for axis, size in enumerate(x.shape))
    if every == tuple(map(range, x.shape)):
        return x
    index = tuple(slice(r.start, r.stop if r.stop >= 0 else None, r.step) for r in every)
    return make("select", [x], [len(r) for r in every], lambda value: value[index], ranges=every)


def pad(x: Node, margins: Sequence[tuple[int, int]], fill: Node) -> Node:
    """`margins` is (before, after) for each axis, none negative. `fill` has rank 0."""
    shape = [before + size + after for size, (before, after) in zip(x.shape, margins, strict=True)]
    if tuple(shape) == x.shape:
        return x
    if x.size == 0:
        return expand(fill, shape)
    return make("pad", [x, fill], shape, lambda v, f: np.pad(v, margins, constant_values=f), margins=tuple(margins))


def concat(parts: Sequence[Node], axis: int) -> Node:
    if len({(part.rank, part.shape[:axis], part.shape[axis + 1 :]) for part in parts}) > 1:
        raise ShapeError(f"shapes {' and '.join(str(list(p.shape)) for p in parts)} differ outside axis {axis}")
    shape = list(parts[0].shape)
    shape[axis] = sum(part.shape[axis] for part in parts)
    parts = [part for part in parts if part.size] or parts[:1]
    if len(parts) == 1:
        return reshape(parts[0], shape)
    return make("concat", parts, shape, lambda *values: np.concatenate(values, axis), axis=axis)


def matmul(a: Node, b: Node) -> Node:
    """[..., M, K] times [..., K, N]; the leading axes broadcast."""
    if a.shape[-1] != b.shape[-2]:
        raise ShapeError(f"{list(a.shape)} has {a.shape[-1]} columns but {list(b.shape)} has {b.shape[-2]} rows")
    shape = (*broadcast_shape(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1])
    if a.shape[-1] == 0:
        return expand(constant(0, a.dtype), shape)
    return make("matmul", [a, b], shape, np.matmul)


def convolution(x: Node, weights: Node, window: Window) -> Node:
    """`x` is [batch, height, width, C] and `weights` is [taps × C, N]."""
    return make("convolution", [x, weights], (x.shape[0], *window.result, weights.shape[1]), window=window)


def depthwise(x: Node, weights: Node, window: Window) -> Node:
    """`x` is [batch, height, width, C] and `weights` is [taps, C]."""
    return make("depthwise", [x, weights], (x.shape[0], *window.result, x.shape[3]), window=window)


_REDUCTIONS: dict[str, Callable[..., Array]] = {"sum": np.sum, "mean": np.mean, "max": np.max, "min": np.min}


def reduce(kind: str, x: Node, axes: Sequence[int]) -> Node:
    """The reduced axes stay, with size 1."""
    axes = tuple(sorted(axes))
    shape = [1 if axis in axes else size for axis, size in enumerate(x.shape)]
    return make("reduce", [x], shape, lambda v: _REDUCTIONS[kind](v, axes, keepdims=True), kind=kind, axes=axes)


def along(axes: Sequence[int], x: Node, on_rows: Callable[[Node], Node]) -> Node:
    """Apply an operation on the last axis to the given axes, taken as one."""
    order = [axis for axis in range(x.rank) if axis not in axes] + sorted(axes)
    moved = transpose(x, order)
    kept = x.rank - len(axes)
    rows = on_rows(reshape(moved, (*moved.shape[:kept], math.prod(moved.shape[kept:]))))
    return transpose(reshape(rows, moved.shape), np.argsort(order).tolist())


def normalize(x: Node, axes: Sequence[int], epsilon: float) -> Node:
    """Zero mean and unit variance over the axes."""
    return along(axes, x, lambda rows: make("normalize", [rows], rows.shape, epsilon=epsilon))


def softmax(x: Node, axes: Sequence[int]) -> Node:
    return along(axes, x, lambda rows: make("softmax", [rows], rows.shape))

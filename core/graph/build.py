"""Constructors of nodes. Each checks its operands, works out the shape, and folds constants."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from tilesam.core.graph.nodes import Array, DType, Node, Shape, ShapeError, Taps, Window
from tilesam.core.graph.scalars import ARITIES, MEANINGS, PREDICATES
from tilesam.core.graph.sizes import require_size, require_table, worth_folding

# NumPy does these without touching the elements.
_FREE_TO_FOLD = ("expand", "select", "transpose")


def constant(value: ArrayLike, dtype: DTypeLike | None = None) -> Node:
    array = np.asarray(value, dtype)
    return Node("constant", (), array.shape, array.dtype, value=array)


def counting(length: int) -> Node:
    require_table(length)
    return constant(np.arange(length, dtype=np.int32))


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
    require_size(shape, dtype)
    if 0 in shape:
        return constant(np.empty(shape, dtype))
    known = fold and all(node.value is not None for node in inputs)
    if fold and known and (op in _FREE_TO_FOLD or worth_folding(inputs, math.prod(shape) * dtype.itemsize)):
        with np.errstate(all="ignore"):
            return constant(np.asarray(fold(*(node.value for node in inputs))).astype(dtype, copy=False))
    return Node(op, tuple(inputs), tuple(shape), dtype, attrs)


def broadcast_shape(*shapes: Shape) -> Shape:
    full = [1] * max(map(len, shapes))
    for shape in shapes:
        for axis, size in enumerate(shape, start=-len(shape)):
            if full[axis] == 1:
                full[axis] = size
            elif size not in (1, full[axis]):
                raise ShapeError(
                    f"shapes {' and '.join(str(list(each)) for each in shapes)} do not broadcast together, "
                    f"as {full[axis]} ≠ {size} on axis {axis}",
                    ratio=size / max(full[axis], 1),
                )
    return tuple(full)


def axis_of(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise ShapeError(f"a tensor of rank {rank} has no axis {axis}")
    return axis % rank


def axes_of(axes: Sequence[int], rank: int) -> list[int]:
    found = [axis_of(axis, rank) for axis in axes]
    if len(set(found)) < len(found):
        raise ShapeError(f"the axes {list(axes)} name one axis twice")
    return found


def from_start(indices: Array, length: int) -> Array:
    """Indices that count from either end, as indices from the start."""
    if indices.dtype.kind not in "iu":
        raise ShapeError(f"its indices are {indices.dtype} values, not integers")
    if (outside := indices[(indices < -length) | (indices >= length)]).size:
        raise ShapeError(f"the index {outside[0]} is outside an axis of {length} values")
    return np.where(indices < 0, indices.astype(np.int64) + length, indices)


def _require_one_type(nodes: Sequence[Node]) -> None:
    if any(node.dtype != nodes[0].dtype for node in nodes):
        raise ShapeError(f"it mixes {' and '.join(dict.fromkeys(node.dtype.name for node in nodes))} values")


def elementwise(op: str, *operands: Node | float) -> Node:
    """Plain numbers take the type of the last node among the operands."""
    if len(operands) != ARITIES.get(op, 1):
        raise ShapeError(f"it takes {ARITIES.get(op, 1)} inputs and has {len(operands)}")
    dtype = [operand.dtype for operand in operands if isinstance(operand, Node)][-1]
    nodes = [operand if isinstance(operand, Node) else constant(operand, dtype) for operand in operands]
    _require_one_type(nodes[op == "where" :])
    shape = broadcast_shape(*(node.shape for node in nodes))
    if op == "where" and (choice := nodes[0].scalar) is not None:
        return expand(nodes[1] if choice else nodes[2], shape)
    return make(op, nodes, shape, MEANINGS[op], np.bool_ if op in PREDICATES else dtype)


def spread(x: Node, shape: Shape) -> Node:
    """x itself, once it is known to broadcast to the shape without making that larger."""
    if broadcast_shape(shape, x.shape) != shape:
        raise ShapeError(f"{list(x.shape)} does not broadcast to {list(shape)}")
    return x


def plus(x: Node, term: Node | None) -> Node:
    return x if term is None else elementwise("add", x, spread(term, x.shape))


def cast(x: Node, dtype: DTypeLike) -> Node:
    return x if x.dtype == dtype else make("cast", [x], x.shape, MEANINGS["cast"], dtype)


def reshape(x: Node, shape: Sequence[int]) -> Node:
    if math.prod(shape) != x.size:
        raise ShapeError(
            f"{list(x.shape)} holds {x.size:,} values but {list(shape)} holds {math.prod(shape):,}",
            ratio=math.prod(shape) / max(x.size, 1),
        )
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
    if math.prod(full) == x.size and min(full, default=0) >= 0:
        return reshape(x, full)
    return make("expand", [x], full, lambda value: np.broadcast_to(value, full))


def select(x: Node, ranges: dict[int, range]) -> Node:
    """The elements at the given indices of some axes, which must be within bounds."""
    every = tuple(ranges.get(axis, range(size)) for axis, size in enumerate(x.shape))
    if every == tuple(map(range, x.shape)):
        return x
    index = tuple(slice(r.start, r.stop if r.stop >= 0 else None, r.step) for r in every)
    return make("select", [x], [len(r) for r in every], lambda value: value[index], ranges=every)


def pick(x: Node, axis: int, indices: Array) -> Node:
    """The elements at a list of indices along one axis, which must be within bounds."""
    step = int(indices[1] - indices[0]) if len(indices) > 1 else 1
    if step and len(indices) and (np.diff(indices) == step).all():
        return select(x, {axis: range(int(indices[0]), int(indices[-1]) + step, step)})
    shape = (*x.shape[:axis], len(indices), *x.shape[axis + 1 :])
    taps = Taps(indices.astype(np.int32)[:, None])
    return make("resample", [x], shape, lambda value: value.take(indices, axis), kind="max", axis=axis, taps=taps)


def resample(kind: str, x: Node, axis: int, taps: Taps) -> Node:
    """The "sum" or the "max" of each element's taps along one axis."""
    count, each = taps.indices.shape
    if each == 1 and taps.indices.min(initial=0) >= 0 and (taps.weights is None or (taps.weights == 1).all()):
        return pick(x, axis, taps.indices[:, 0])
    return make("resample", [x], (*x.shape[:axis], count, *x.shape[axis + 1 :]), kind=kind, axis=axis, taps=taps)


def lookup(rows: Node, indices: Node) -> Node:
    """One element of each row, by an index that counts from either end. The indices broadcast with the leading axes."""
    shape = broadcast_shape(rows.shape[:-1], indices.shape)
    if indices.value is not None:
        require_table(indices.size)
        from_start(indices.value, rows.shape[-1])
    if indices.dtype.kind not in "iu" or (0 not in shape and not rows.shape[-1]):
        raise ShapeError(f"{indices.dtype} indices cannot choose from an axis of {rows.shape[-1]} values")

    def fold(values: Array, index: Array) -> Array:
        spread_rows = np.broadcast_to(values, (*shape, rows.shape[-1]))
        return np.take_along_axis(spread_rows, np.broadcast_to(index, shape)[..., None], -1)[..., 0]

    return make("lookup", [rows, cast(indices, np.int32)], shape, fold)


def pad_or_crop(x: Node, margins: Sequence[tuple[int, int]], fill: Node) -> Node:
    """As `pad`, but a negative margin removes elements."""
    shape = [before + size + after for size, (before, after) in zip(x.shape, margins, strict=True)]
    require_size(shape, x.dtype)
    kept = {axis: range(-min(before, 0), x.shape[axis] + min(after, 0)) for axis, (before, after) in enumerate(margins)}
    if not all(kept.values()):
        return expand(fill, shape)
    return pad(select(x, kept), [(max(before, 0), max(after, 0)) for before, after in margins], fill)


def pad(x: Node, margins: Sequence[tuple[int, int]], fill: Node) -> Node:
    """`margins` is (before, after) for each axis, none negative. `fill` has rank 0."""
    shape = [before + size + after for size, (before, after) in zip(x.shape, margins, strict=True)]
    if tuple(shape) == x.shape:
        return x
    _require_one_type([x, fill])
    if x.size == 0:
        return expand(fill, shape)
    return make("pad", [x, fill], shape, lambda v, f: np.pad(v, margins, constant_values=f), margins=tuple(margins))


def concat(parts: Sequence[Node], axis: int) -> Node:
    if len({(part.rank, part.shape[:axis], part.shape[axis + 1 :]) for part in parts}) > 1:
        raise ShapeError(f"shapes {' and '.join(str(list(p.shape)) for p in parts)} differ outside axis {axis}")
    _require_one_type(parts)
    shape = list(parts[0].shape)
    shape[axis] = sum(part.shape[axis] for part in parts)
    parts = [part for part in parts if part.size] or parts[:1]
    if len(parts) == 1:
        return reshape(parts[0], shape)
    return make("concat", parts, shape, lambda *values: np.concatenate(values, axis), axis=axis)


def matmul(a: Node, b: Node) -> Node:
    """[..., M, K] times [..., K, N]; the leading axes broadcast."""
    if a.shape[-1] != b.shape[-2]:
        raise ShapeError(
            f"{list(a.shape)} has {a.shape[-1]:,} columns but {list(b.shape)} has {b.shape[-2]:,} rows",
            ratio=b.shape[-2] / max(a.shape[-1], 1),
        )
    _require_one_type([a, b])
    shape = (*broadcast_shape(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1])
    if a.shape[-1] == 0:
        return expand(constant(0, a.dtype), shape)
    return make("matmul", [a, b], shape, np.matmul)


def convolution(x: Node, weights: Node, window: Window) -> Node:
    """`x` is [batch, height, width, C] and `weights` is [taps × C, N], or a stack of those that share out the batch."""
    _require_one_type([x, weights])
    return make("convolution", [x, weights], (x.shape[0], *window.result, weights.shape[-1]), window=window)


def depthwise(x: Node, weights: Node, window: Window) -> Node:
    """`x` is [batch, height, width, C] and `weights` is [taps, C]."""
    _require_one_type([x, weights])
    return make("depthwise", [x, weights], (x.shape[0], *window.result, x.shape[3]), window=window)


_REDUCTIONS: dict[str, Callable[..., Array]] = {
    "sum": np.sum,
    "mean": np.mean,
    "max": np.max,
    "min": np.min,
    "prod": np.prod,
    "argmax": np.argmax,
    "argmin": np.argmin,
}


def reduce(kind: str, x: Node, axes: Sequence[int]) -> Node:
    """The reduced axes stay, with size 1."""
    axes = tuple(sorted(axes))
    shape = [1 if axis in axes else size for axis, size in enumerate(x.shape)]
    if not axes:
        return x
    if x.size == 0:
        return expand(constant(_of_nothing(kind, x.dtype), x.dtype), shape)
    return make("reduce", [x], shape, lambda v: _REDUCTIONS[kind](v, axes, keepdims=True), kind=kind, axes=axes)


def _of_nothing(kind: str, dtype: DType) -> float:
    if kind not in ("max", "min"):
        return kind == "prod"
    if dtype.kind in "iu":
        return np.iinfo(dtype).min if kind == "max" else np.iinfo(dtype).max
    low, high = (False, True) if dtype.kind == "b" else (-math.inf, math.inf)
    return low if kind == "max" else high


def position(kind: str, x: Node, axis: int) -> Node:
    """Where the first "argmax" or "argmin" along the axis is, as int32. The axis stays, with size 1."""
    if not x.shape[axis]:
        raise ShapeError(f"axis {axis} of {list(x.shape)} has no values to choose from")
    shape = (*x.shape[:axis], 1, *x.shape[axis + 1 :])
    return make(
        "reduce", [x], shape, lambda v: _REDUCTIONS[kind](v, axis, keepdims=True), np.int32, kind=kind, axes=(axis,)
    )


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

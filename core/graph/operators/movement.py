"""Operators that describe, make or rearrange tensors without computing on them."""

import math
from itertools import accumulate, pairwise

import numpy as np

from tilesam.core.errors import Unsupported
from tilesam.core.graph import build
from tilesam.core.graph.nodes import FLOAT, Node, ShapeError
from tilesam.core.graph.operators.registry import Use, operator


@operator("Identity")
def identity(use: Use) -> Node:
    return use[0]


@operator("Constant")
def constant(use: Use) -> Node:
    ((name, value),) = use.attributes.items()
    if name == "value":
        return build.constant(value)
    if not name.startswith(("value_int", "value_float")):
        raise Unsupported(f"{name} is not implemented")
    return build.constant(value, np.int64 if "int" in name else FLOAT)


@operator("ConstantOfShape")
def constant_of_shape(use: Use) -> Node:
    fill = use.attribute("value", np.zeros(1, FLOAT))
    return build.expand(build.constant(fill.reshape(())), use.known(0).tolist())


@operator("Range")
def arange(use: Use) -> Node:
    start, limit, delta = (use.known(index).item() for index in range(3))
    return build.constant(start + delta * np.arange(max(math.ceil((limit - start) / delta), 0)), use[0].dtype)


@operator("Shape")
def shape(use: Use) -> Node:
    return build.constant(use[0].shape[use.attribute("start", 0) : use.attribute("end")], np.int64)


@operator("Reshape")
def reshape(use: Use) -> Node:
    x, target = use[0], use.known(1).tolist()
    if not use.attribute("allowzero", 0):
        target = [x.shape[axis] if size == 0 else size for axis, size in enumerate(target)]
    if -1 in target:
        rest = -math.prod(target)
        if rest <= 0 or x.size % rest:
            raise ShapeError(f"{list(x.shape)} holds {x.size:,} values, no multiple of the {rest:,} in {target}")
        target[target.index(-1)] = x.size // rest
    return build.reshape(x, target)


@operator("Flatten")
def flatten(use: Use) -> Node:
    x, axis = use[0], use.attribute("axis", 1)
    return build.reshape(x, (math.prod(x.shape[:axis]), math.prod(x.shape[axis:])))


@operator("Squeeze")
def squeeze(use: Use) -> Node:
    x, axes = use[0], use.integers(1, "axes")
    if axes is None:
        return build.reshape(x, [size for size in x.shape if size != 1])
    dropped = {build.axis_of(axis, x.rank) for axis in axes}
    return build.reshape(x, [size for axis, size in enumerate(x.shape) if axis not in dropped])


@operator("Unsqueeze")
def unsqueeze(use: Use) -> Node:
    x, axes = use[0], use.integers(1, "axes") or []
    target = list(x.shape)
    for axis in sorted(build.axis_of(axis, x.rank + len(axes)) for axis in axes):
        target.insert(axis, 1)
    return build.reshape(x, target)


@operator("Transpose")
def transpose(use: Use) -> Node:
    return build.transpose(use[0], use.attribute("perm", range(use[0].rank)[::-1]))


@operator("Expand")
def expand(use: Use) -> Node:
    return build.expand(use[0], use.known(1).tolist())


@operator("Tile")
def tile(use: Use) -> Node:
    x = use[0]
    pairs = list(zip(use.known(1).tolist(), x.shape, strict=True))
    spread = build.reshape(x, [n for _, size in pairs for n in (1, size)])
    repeated = build.expand(spread, [n for pair in pairs for n in pair])
    return build.reshape(repeated, [count * size for count, size in pairs])


@operator("Slice")
def slice_(use: Use) -> Node:
    x, starts, ends = use[0], use.integers(1, "starts") or [], use.integers(2, "ends") or []
    axes = use.integers(3, "axes") or range(len(starts))
    steps = use.integers(4, "steps") or [1] * len(starts)
    ranges = {}
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        size = x.shape[build.axis_of(axis, x.rank)]
        # Unlike Python, ONNX clamps a start before the first element to that element when it steps backwards.
        ranges[axis % x.rank] = range(size)[max(start, -size) : end : step]
    return build.select(x, ranges)


@operator("Split")
def split(use: Use) -> list[Node]:
    x = use[0]
    axis = build.axis_of(use.attribute("axis", 0), x.rank)
    total, sizes = x.shape[axis], use.integers(1, "split")
    if not sizes:
        chunk = -(-total // use.outputs)
        sizes = [len(range(total)[part * chunk : (part + 1) * chunk]) for part in range(use.outputs)]
    if sum(sizes) != total:
        raise ShapeError(f"parts of {sizes} do not add up to the {total} of axis {axis}")
    return [build.select(x, {axis: range(first, stop)}) for first, stop in pairwise(accumulate(sizes, initial=0))]


@operator("Concat")
def concat(use: Use) -> Node:
    return build.concat(use.given, build.axis_of(use.attribute("axis"), use[0].rank))


@operator("Pad")
def pad(use: Use) -> Node:
    if use.attribute("mode", "constant") != "constant":
        raise Unsupported(f"its mode '{use.attribute('mode')}' is not implemented")
    x, pads = use[0], use.integers(1, "pads") or []
    axes = [build.axis_of(axis, x.rank) for axis in use.integers(3, "axes") or range(x.rank)]
    margins = [(0, 0)] * x.rank
    for axis, before, after in zip(axes, pads[: len(axes)], pads[len(axes) :], strict=True):
        margins[axis] = before, after
    crop = {axis: range(-min(before, 0), x.shape[axis] + min(after, 0)) for axis, (before, after) in enumerate(margins)}
    fill = use.optional(2) or build.constant(use.attribute("value", 0), x.dtype)
    growth = [(max(before, 0), max(after, 0)) for before, after in margins]
    return build.pad(build.select(x, crop), growth, build.reshape(fill, ()))


@operator("Gather")
def gather(use: Use) -> Node:
    x, indices = use[0], use.known(1)
    axis = build.axis_of(use.attribute("axis", 0), x.rank)
    if x.value is not None:
        return build.constant(np.take(x.value, indices, axis))
    if indices.size != 1:
        raise Unsupported("gathering several indices is not implemented")
    index = range(x.shape[axis])[indices.item()]
    picked = build.select(x, {axis: range(index, index + 1)})
    return build.reshape(picked, (*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :]))

"""Operators that describe, make or rearrange tensors without computing on them."""

import math
from itertools import accumulate, pairwise

import numpy as np

from tilesam.core.errors import Unsupported
from tilesam.core.graph import build
from tilesam.core.graph.nodes import FLOAT, PLAIN_TYPES, Node, ShapeError
from tilesam.core.graph.operators.registry import Use, operator
from tilesam.core.graph.sizes import require_size, require_table


@operator("Identity")
def identity(use: Use) -> Node:
    return use[0]


@operator("Constant", unless="strings and sparse tensors")
def constant(use: Use) -> Node:
    (name,) = use.unread
    if name == "value":
        return build.constant(use.attribute(name))
    if not name.startswith(("value_int", "value_float")):
        raise Unsupported(f"{name} is not implemented")
    return build.constant(use.attribute(name), np.int64 if "int" in name else FLOAT)


@operator("ConstantOfShape")
def constant_of_shape(use: Use) -> Node:
    fill = use.attribute("value", np.zeros(1, FLOAT))
    if fill.dtype not in PLAIN_TYPES:
        raise Unsupported(f"{fill.dtype} values are not implemented")
    return build.expand(build.constant(fill.reshape(())), use.known(0).tolist())


@operator("Range")
def arange(use: Use) -> Node:
    (start, limit, delta), dtype = (use.known(index).item() for index in range(3)), use[0].dtype
    if not delta or not math.isfinite(limit - start):
        raise ShapeError(f"steps of {delta} never lead from {start} to {limit}")
    count = max(math.ceil((limit - start) / delta) if dtype.kind == "f" else -((start - limit) // delta), 0)
    require_size([count], dtype)
    require_table(count)
    return build.constant(start + delta * np.arange(count), dtype)


@operator("Shape")
def shape(use: Use) -> Node:
    return build.constant(use[0].shape[use.attribute("start", 0) : use.attribute("end")], np.int64)


@operator("Size")
def size_(use: Use) -> Node:
    return build.constant(use[0].size, np.int64)


@operator("Reshape")
def reshape(use: Use) -> Node:
    x, asked = use[0], use.integers(1, "shape") or []
    target = list(asked)
    if not use.attribute("allowzero", 0):
        if 0 in asked[x.rank :]:
            raise ShapeError(f"a 0 in the target {asked} copies an axis that {list(x.shape)} does not have")
        target = [x.shape[axis] if size == 0 else size for axis, size in enumerate(asked)]
    if target.count(-1) > 1 or min(target, default=0) < -1:
        raise ShapeError(f"the target {asked} may have one -1 and no other negative size")
    if -1 in target:
        others = [size for size in target if size != -1]
        rest = math.prod(others)
        if not rest or x.size % rest:
            factors = f"{'×'.join(map(str, others))} = " if len(others) > 1 else ""
            raise ShapeError(
                f"{list(x.shape)} holds {x.size:,} values, and the target {asked} takes a multiple of "
                f"{factors}{rest:,}" + (f", which leaves {x.size % rest:,} over" if rest else ""),
                ratio=rest / max(x.size, 1),
            )
        target[target.index(-1)] = x.size // rest
    return build.reshape(x, target)


@operator("Flatten")
def flatten(use: Use) -> Node:
    x, axis = use[0], use.attribute("axis", 1)
    if abs(axis) > x.rank:
        raise ShapeError(f"a tensor of rank {x.rank} cannot be split at axis {axis}")
    return build.reshape(x, (math.prod(x.shape[:axis]), math.prod(x.shape[axis:])))


@operator("Squeeze")
def squeeze(use: Use) -> Node:
    x, axes = use[0], use.integers(1, "axes")
    if not axes:
        return build.reshape(x, [size for size in x.shape if size != 1])
    dropped = {build.axis_of(axis, x.rank) for axis in axes}
    for axis in dropped:
        if x.shape[axis] != 1:
            raise ShapeError(
                f"axis {axis} of {list(x.shape)} has {x.shape[axis]} values, and only 1 can be squeezed out"
            )
    return build.reshape(x, [size for axis, size in enumerate(x.shape) if axis not in dropped])


@operator("Unsqueeze")
def unsqueeze(use: Use) -> Node:
    x, axes = use[0], use.integers(1, "axes") or []
    target = list(x.shape)
    for axis in sorted(build.axes_of(axes, x.rank + len(axes))):
        target.insert(axis, 1)
    return build.reshape(x, target)


@operator("Transpose")
def transpose(use: Use) -> Node:
    return build.transpose(use[0], use.attribute("perm", range(use[0].rank)[::-1]))


@operator("DepthToSpace")
def depth_to_space(use: Use) -> Node:
    (batch, channels, height, width), block = use[0].shape, use.required("blocksize")
    depth = channels // block**2
    if use.choice("mode", "DCR", ("DCR", "CRD")) == "DCR":
        blocks = build.transpose(build.reshape(use[0], (batch, block, block, depth, height, width)), (0, 4, 1, 5, 2, 3))
    else:
        blocks = build.transpose(build.reshape(use[0], (batch, depth, block, block, height, width)), (0, 4, 2, 5, 3, 1))
    return build.move_axis(build.reshape(blocks, (batch, height * block, width * block, depth)), 3, 1)


@operator("SpaceToDepth")
def space_to_depth(use: Use) -> Node:
    (batch, channels, height, width), block = use[0].shape, use.required("blocksize")
    rows, columns = height // block, width // block
    order = (0, 2, 4, 3, 5, 1) if use.choice("mode", "DCR", ("DCR", "CRD")) == "DCR" else (0, 2, 4, 1, 3, 5)
    blocks = build.transpose(build.reshape(use[0], (batch, channels, rows, block, columns, block)), order)
    return build.move_axis(build.reshape(blocks, (batch, rows, columns, channels * block**2)), 3, 1)


@operator("Expand")
def expand(use: Use) -> Node:
    return build.expand(use[0], use.known(1).tolist())


@operator("Tile")
def tile(use: Use) -> Node:
    x, repeats = use[0], use.known(1).tolist()
    if len(repeats) != x.rank:
        raise ShapeError(f"it has {len(repeats)} repeats for the {x.rank} axes of {list(x.shape)}")
    pairs = list(zip(repeats, x.shape, strict=True))
    spread = build.reshape(x, [n for _, size in pairs for n in (1, size)])
    repeated = build.expand(spread, [n for pair in pairs for n in pair])
    return build.reshape(repeated, [count * size for count, size in pairs])


@operator("Slice")
def slice_(use: Use) -> Node:
    x, starts, ends = use[0], use.integers(1, "starts") or [], use.integers(2, "ends") or []
    axes = build.axes_of(use.integers(3, "axes") or range(len(starts)), x.rank)
    steps = use.integers(4, "steps") or [1] * len(starts)
    if not len(starts) == len(ends) == len(axes) == len(steps) or 0 in steps:
        raise ShapeError(f"starts {starts}, ends {ends}, axes {axes} and steps {steps} are no slice")
    ranges = {}
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        # Unlike Python, ONNX clamps a start before the first element to that element when it steps backwards.
        ranges[axis] = range(x.shape[axis])[max(start, -x.shape[axis]) : end : step]
    return build.select(x, ranges)


@operator("Split")
def split(use: Use) -> list[Node]:
    x = use[0]
    axis = build.axis_of(use.attribute("axis", 0), x.rank)
    total, sizes = x.shape[axis], use.integers(1, "split")
    if use.attribute("num_outputs") is None and not sizes and total % use.outputs:
        raise ShapeError(f"the {total} values along axis {axis} of {list(x.shape)} are no multiple of {use.outputs}")
    if not sizes:
        chunk = -(-total // use.outputs)
        sizes = [len(range(total)[part * chunk : (part + 1) * chunk]) for part in range(use.outputs)]
    if sum(sizes) != total or min(sizes) < 0 or len(sizes) != use.outputs:
        raise ShapeError(f"{use.outputs} parts of {sizes} do not make the {total} along axis {axis} of {list(x.shape)}")
    return [build.select(x, {axis: range(first, stop)}) for first, stop in pairwise(accumulate(sizes, initial=0))]


@operator("Concat")
def concat(use: Use) -> Node:
    return build.concat(use.given, build.axis_of(use.required("axis"), use[0].rank))


@operator("Pad")
def pad(use: Use) -> Node:
    x, pads = use[0], use.integers(1, "pads") or []
    mode = use.choice("mode", "constant", ("constant", "edge", "reflect", "wrap"))
    axes = build.axes_of(use.integers(3, "axes") or range(x.rank), x.rank)
    if len(pads) != 2 * len(axes):
        raise ShapeError(f"it has {len(pads)} pads, and {len(axes)} axes of {list(x.shape)} call for {2 * len(axes)}")
    margins = [(0, 0)] * x.rank
    for axis, before, after in zip(axes, pads[: len(axes)], pads[len(axes) :], strict=True):
        margins[axis] = before, after
    fill = build.constant(use.attribute("value", 0), x.dtype)
    if mode == "constant":
        given = use.optional(2)
        return build.pad_or_crop(x, margins, build.reshape(given, ()) if given and given.size else fill)
    x = build.pad_or_crop(x, [(min(before, 0), min(after, 0)) for before, after in margins], fill)
    for axis, (before, after) in enumerate(margins):
        if before > 0 or after > 0:
            require_table(abs(before) + x.shape[axis] + abs(after))
            indices = np.pad(np.arange(x.shape[axis]), (max(before, 0), max(after, 0)), mode)  # type: ignore[call-overload]
            x = build.pick(x, axis, indices)
    return x

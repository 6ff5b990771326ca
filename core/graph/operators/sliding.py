"""The geometry that convolutions and pools share: how a kernel slides along each axis of an image."""

from collections.abc import Sequence
from typing import NamedTuple

from tilesam.core.graph.nodes import Node, ShapeError
from tilesam.core.graph.operators.registry import Use

AUTO_PADS = ("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")


class Slide(NamedTuple):
    """Along one axis."""

    source: int
    result: int
    kernel: int
    stride: int
    dilation: int
    before: int
    after: int


def image_axes(x: Node) -> int:
    if x.rank < 3:
        raise ShapeError(f"it takes [batch, channels, ...] with at least 3 axes, and {list(x.shape)} has {x.rank}")
    return x.rank - 2


def per_axis(use: Use, name: str, count: int, least: int) -> Sequence[int]:
    """A list of `count` numbers, which are all `least` by default."""
    values: Sequence[int] = use.attribute(name) or [least] * count
    if len(values) != count or min(values) < least:
        raise ShapeError(f"its {name} are {list(values)}, and its input calls for {count} numbers from {least} up")
    return values


def slides(use: Use, kernel: Sequence[int], round_up: bool = False) -> list[Slide]:
    x, count = use[0], image_axes(use[0])
    if len(kernel) != count or min(kernel) < 1:
        raise ShapeError(f"a kernel of {list(kernel)} does not suit the {count} image axes of {list(x.shape)}")
    strides, dilations = per_axis(use, "strides", count, 1), per_axis(use, "dilations", count, 1)
    pads, auto_pad = per_axis(use, "pads", 2 * count, 0), use.choice("auto_pad", "NOTSET", AUTO_PADS)
    found = []
    for axis, source in enumerate(x.shape[2:]):
        stride, reach = strides[axis], (kernel[axis] - 1) * dilations[axis] + 1
        before, after = (pads[axis], pads[axis + count]) if auto_pad == "NOTSET" else (0, 0)
        if auto_pad.startswith("SAME"):
            total = max((-(-source // stride) - 1) * stride + reach - source, 0)
            before = total // 2 if auto_pad == "SAME_UPPER" else total - total // 2
            after = total - before
        room = before + source + after - reach
        result = room // stride + 1
        # A window that hangs over the end counts only if it starts before the padding there.
        if round_up and auto_pad == "NOTSET":
            result = -(-room // stride) + 1
            result -= (result - 1) * stride >= before + source
        if result < 1 or not source:
            raise ShapeError(
                f"a kernel that spans {reach} does not fit in axis {axis + 2} of {list(x.shape)}, "
                f"which with its padding has {before} + {source} + {after}"
            )
        found.append(Slide(source, result, kernel[axis], stride, dilations[axis], before, after))
    return found

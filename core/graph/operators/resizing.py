"""Resize. Every mode is separable, so each axis gets a table of taps and the kernel knows nothing of modes."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from tilesam.core.errors import Unsupported
from tilesam.core.graph import build
from tilesam.core.graph.nodes import Array, Node, ShapeError, Taps
from tilesam.core.graph.operators.registry import Use, operator
from tilesam.core.graph.sizes import require_size, require_table


class _Axis(NamedTuple):
    number: int
    source: int
    result: int
    scale: float
    start: float = 0.0
    end: float = 1.0


def _half_pixel(x: Array, axis: _Axis) -> Array:
    return (x + 0.5) / axis.scale - 0.5


def _cropped(x: Array, axis: _Axis) -> Array:
    share = x / (axis.result - 1) if axis.result > 1 else x + 0.5
    return (axis.start + share * (axis.end - axis.start)) * (axis.source - 1)


_POSITIONS: dict[str, Callable[[Array, _Axis], Array]] = {
    "half_pixel": _half_pixel,
    "half_pixel_symmetric": lambda x, axis: (x - (axis.result - 1) / 2) / axis.scale + (axis.source - 1) / 2,
    "pytorch_half_pixel": lambda x, axis: _half_pixel(x, axis) if axis.result > 1 else x,
    "align_corners": lambda x, axis: x * (axis.source - 1) / max(axis.result - 1, 1),
    "asymmetric": lambda x, axis: x / axis.scale,
    "tf_half_pixel_for_nn": lambda x, axis: (x + 0.5) / axis.scale,
    "tf_crop_and_resize": _cropped,
}
"""Where in the source each element of the result lies."""

_TIE = np.float64(1e-6)
_ROUNDINGS: dict[str, Callable[[Array], Array]] = {
    "round_prefer_floor": lambda x: np.ceil(x - (0.5 + _TIE)),
    "round_prefer_ceil": lambda x: np.floor(x + (0.5 + _TIE)),
    "floor": np.floor,
    "ceil": np.ceil,
}


@operator("Resize", "Upsample", unless="linear and cubic modes on integers")
def resize(use: Use) -> Node:
    x, modern = use[0], use.opset >= 11
    mode = use.choice("mode", "nearest", ("nearest", "linear", "cubic"))
    transform = use.choice("coordinate_transformation_mode", "half_pixel" if modern else "asymmetric", _POSITIONS)
    rounding = use.choice("nearest_mode", "round_prefer_floor", _ROUNDINGS)
    outside_value = use.attribute("extrapolation_value", 0.0)
    use.ignore("antialias", "cubic_coeff_a", "exclude_outside")  # Nearest has no use for them.
    if mode != "nearest" and x.dtype.kind != "f":
        raise Unsupported("interpolating integers is not implemented")
    inside = []
    # Shrinking first leaves less to do.
    for axis in sorted(_axes(use, transform == "tf_crop_and_resize"), key=lambda axis: (axis.scale, -axis.number)):
        require_table(axis.result)
        if axis == _Axis(axis.number, axis.source, axis.source, 1.0):
            continue
        # The standard leaves the precision open, and it tips ties. With float32 they fall as in ONNX Runtime.
        rounded = _POSITIONS[transform](np.arange(axis.result, dtype=np.float32), axis)
        positions = _POSITIONS[transform](np.arange(axis.result, dtype=np.float64), axis)
        if mode == "nearest":
            nearest = _ROUNDINGS[rounding if modern else "ceil" if axis.scale < 1 else "floor"](rounded)
            x = build.pick(x, axis.number, np.clip(nearest, 0, axis.source - 1).astype(np.int64))
        else:
            x = build.resample("sum", x, axis.number, _taps(use, mode, axis, positions))
        if transform == "tf_crop_and_resize":
            inside.append(
                ((rounded >= 0) & (rounded <= axis.source - 1)).reshape(-1, *[1] * (x.rank - axis.number - 1))
            )
    for mask in inside:
        if not mask.all():
            x = build.elementwise("where", build.constant(mask), x, outside_value)
    return x


def _axes(use: Use, cropping: bool) -> list[_Axis]:
    x = use[0]
    numbers = build.axes_of(use.attribute("axes") or range(x.rank), x.rank)
    sources = [x.shape[number] for number in numbers]
    policy = use.choice("keep_aspect_ratio_policy", "stretch", ("stretch", "not_larger", "not_smaller"))
    if (given := use.optional(3)) and given.size:
        results = _one_each(use.known(3).tolist(), sources, "sizes")
        if 0 in sources:
            return _of_nothing(numbers, sources, results)
        scales = [result / source for result, source in zip(results, sources, strict=True)]
        if policy != "stretch":
            scales = [min(scales) if policy == "not_larger" else max(scales)] * len(scales)
            results = [math.floor(scale * source + 0.5) for scale, source in zip(scales, sources, strict=True)]
    else:
        listed = use.attribute("scales") or use.known(2 if use.opset >= 11 else 1).tolist()
        scales = _one_each(listed, sources, "scales")
        if not all(0 < scale < math.inf for scale in scales):
            raise ShapeError(f"its scales {scales} are not all positive")
        results = [int(np.float32(source) * np.float32(scale)) for scale, source in zip(scales, sources, strict=True)]
    changed = dict(zip(numbers, results, strict=True))
    require_size([changed.get(number, size) for number, size in enumerate(x.shape)], x.dtype)
    axes = [_Axis(*values) for values in zip(numbers, sources, results, scales, strict=True)]
    if not cropping:
        return axes
    region = _one_each(use.known(1).tolist(), sources * 2, "roi")
    return [axis._replace(start=region[i], end=region[i + len(axes)]) for i, axis in enumerate(axes)]


def _of_nothing(numbers: Sequence[int], sources: Sequence[int], results: Sequence[int]) -> list[_Axis]:
    if any(result and not source for source, result in zip(sources, results, strict=True)):
        raise ShapeError(f"an empty tensor of {list(sources)} cannot be resized to {list(results)}")
    return [_Axis(*values, scale=1.0) for values in zip(numbers, sources, results, strict=True)]


def _one_each(values: list[float], sizes: Sequence[int], name: str) -> list:  # type: ignore[type-arg]
    if len(values) != len(sizes):
        raise ShapeError(f"its {name} has {len(values)} numbers, and its input calls for {len(sizes)}")
    return values


def _taps(use: Use, mode: str, axis: _Axis, positions: Array) -> Taps:
    # Antialiasing widens the filter by as much as the axis shrinks.
    widening = 1 / min(axis.scale or 1, 1) if use.attribute("antialias", 0) else 1
    reach = math.ceil((1 if mode == "linear" else 2) * widening)
    require_table(axis.result, 2 * reach)
    indices = np.floor(positions)[:, None] + np.arange(1 - reach, reach + 1)
    distance = np.abs(indices - positions[:, None]) / widening
    weights = (
        np.maximum(1 - distance, 0) if mode == "linear" else _cubic(distance, use.attribute("cubic_coeff_a", -0.75))
    )
    if use.attribute("exclude_outside", 0):
        weights = np.where((indices >= 0) & (indices < axis.source), weights, 0)
    totals = weights.sum(axis=1, keepdims=True)
    weights = weights / np.where(totals == 0, 1, totals)
    return Taps.within(axis.source, np.where(weights == 0, -1, np.clip(indices, 0, axis.source - 1)), weights)


def _cubic(distance: Array, a: float) -> Array:
    near = ((a + 2) * distance - (a + 3)) * distance**2 + 1
    far = a * (((distance - 5) * distance + 8) * distance - 4)
    return np.where(distance <= 1, near, np.where(distance < 2, far, 0))

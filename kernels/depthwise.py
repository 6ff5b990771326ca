"""Depthwise convolutions."""

from tilesam.core.graph.steps import Depthwise
from tilesam.kernels.spec import (
    ACTIVATION_CODES,
    Call,
    Target,
    Variant,
    blocks,
    has_few_threads,
    independent,
    lanes_dividing,
    on_cpu,
    padded,
)

_PIXELS = 4


def _calls(step: Depthwise, rows: range, target: Target, most_lanes: int) -> list[Call]:
    window, channels = step.source.window, step.channels
    lanes = lanes_dividing(channels, most_lanes)
    kernel = independent(
        "depthwise",
        target,
        LANES=lanes,
        PIXELS=_PIXELS,
        KERNEL_X=window.kernel[1],
        STRIDE_X=window.stride[1],
        DILATION_X=window.dilation[1],
    )
    # On a GPU, neighbouring work-items take neighbouring channels, so that their loads join.
    lines, span, chunk = (8, 64, channels) if has_few_threads(target) else (1, _PIXELS, lanes)
    arguments = (
        *(rows.start, rows.stop, lines, span, chunk, step.source.image, *window.source, channels, *window.result),
        *(window.kernel[0], window.stride[0], window.dilation[0], *window.pad),
        *(step.weights, padded(step.bias, channels), ACTIVATION_CODES[step.activation], step.out),
    )
    return [
        Call(kernel, (blocks(window.result[1], span) * (channels // chunk), blocks(len(rows), lines), 1), arguments)
    ]


def _cpu(step: Depthwise, rows: range, target: Target) -> list[Call]:
    # A whole cache line at a time where two registers hold it.
    return _calls(step, rows, target, min(2 * target.limits.cpu_vector, 16))


def _portable(step: Depthwise, rows: range, target: Target) -> list[Call]:
    return _calls(step, rows, target, 4)


VARIANTS = [Variant("depthwise", "cpu", _cpu, on_cpu), Variant("depthwise", "portable", _portable)]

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


def _calls(step: Depthwise, rows: range, target: Target, most_lanes: int, pixels: int) -> list[Call]:
    window, channels = step.source.window, step.channels
    lanes = lanes_dividing(channels, most_lanes)
    kernel = independent(
        "depthwise",
        target,
        LANES=lanes,
        PIXELS=pixels,
        KERNEL_X=window.kernel[1],
        STRIDE_X=window.stride[1],
        DILATION_X=window.dilation[1],
    )
    # On a GPU, neighbouring work-items take neighbouring channels, so that their loads join.
    span, chunk = (16 * pixels, channels) if has_few_threads(target) else (pixels, lanes)
    arguments = (
        *(rows.start, span, chunk, step.source.image, *window.source, channels, *window.result),
        *(window.kernel[0], window.stride[0], window.dilation[0], *window.pad),
        *(step.weights, padded(step.bias, channels), ACTIVATION_CODES[step.activation], step.out),
    )
    return [Call(kernel, (blocks(window.result[1], span) * (channels // chunk), len(rows), 1), arguments)]


def _cpu(step: Depthwise, rows: range, target: Target) -> list[Call]:
    return _calls(step, rows, target, target.limits.cpu_vector, pixels=8)


def _portable(step: Depthwise, rows: range, target: Target) -> list[Call]:
    return _calls(step, rows, target, 4, pixels=4)


VARIANTS = [Variant("depthwise", "cpu", _cpu, on_cpu), Variant("depthwise", "portable", _portable)]

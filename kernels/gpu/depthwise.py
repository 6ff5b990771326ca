"""Depthwise convolutions on GPUs."""

from dataclasses import replace

from tilesam.core.graph.steps import Depthwise
from tilesam.kernels.gpu.groups import QUAD, gpu_kernel, in_quads, on_gpu
from tilesam.kernels.spec import ACTIVATION_CODES, Call, Target, Variant, blocks, padded

_GROUP = 256
_PIXELS = 4
_LINES = 4

# The kernel is unrolled over all its taps.
_MOST_TAPS = 49
_MOST_REACH = 16


def _calls(step: Depthwise, rows: range, target: Target) -> list[Call]:
    window, channels = step.source.window, step.channels
    kernel = gpu_kernel(
        "quad_depthwise",
        _GROUP,
        PIXELS=_PIXELS,
        LINES=_LINES,
        KERNEL_Y=window.kernel[0],
        KERNEL_X=window.kernel[1],
        STRIDE_X=window.stride[1],
        DILATION_X=window.dilation[1],
    )
    arguments = (
        *(rows.start, rows.stop, step.source.image, *window.source, channels, *window.result),
        *(window.stride[0], window.dilation[0], *window.pad),
        *(step.weights, padded(step.bias, channels), ACTIVATION_CODES[step.activation], step.out),
    )
    items = blocks(window.result[1], _PIXELS) * _LINES * channels // QUAD
    return [Call(replace(kernel, cooperative=False), (items, blocks(len(rows), _LINES), 1), arguments)]


def _suits(step: Depthwise, target: Target) -> bool:
    window = step.source.window
    reach = (_PIXELS - 1) * window.stride[1] + (window.kernel[1] - 1) * window.dilation[1] + 1
    small = window.taps <= _MOST_TAPS and reach <= _MOST_REACH
    return on_gpu(target) and small and in_quads(step.source) and in_quads(step.weights)


VARIANTS = [Variant("depthwise", "gpu", _calls, _suits)]

"""Layer normalisation on GPUs."""

from tilesam.core.graph.steps import Normalize
from tilesam.kernels.gpu.groups import gpu_kernel, in_quads, on_gpu
from tilesam.kernels.spec import ACTIVATION_CODES, Call, Target, Variant, padded, row_arguments

_GROUP = 128
_TEAM_SIZE = 16


def _calls(step: Normalize, rows: range, target: Target) -> list[Call]:
    width = step.channels
    arguments = (
        *(rows.start, rows.stop, width, *row_arguments(step.source), float(step.epsilon)),
        *(padded(step.scale, width, fill=1), padded(step.bias, width), ACTIVATION_CODES[step.activation], step.out),
    )
    return [Call(gpu_kernel("team_normalize", _GROUP, TEAM_SIZE=_TEAM_SIZE), (len(rows) * _TEAM_SIZE, 1, 1), arguments)]


VARIANTS = [Variant("normalize", "gpu", _calls, lambda step, target: on_gpu(target) and in_quads(step.source))]

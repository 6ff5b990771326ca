"""Matrices as panels of a few columns, which products and attention read from start to end."""

import math

import numpy as np

from tilesam.core.graph.nodes import FLOAT
from tilesam.core.graph.views import Tensor, View
from tilesam.kernels.spec import Call, Target, blocks, has_few_threads, independent


def panels_of(matrices: View, width: int, target: Target) -> tuple[Tensor, list[Call]]:
    """[..., K, N] as [..., N / width, K, width], and the calls that fill it. Constants are packed at once."""
    *lead, depth, columns = matrices.shape
    count = blocks(columns, width)
    size = math.prod(lead) * count * depth * width
    if (values := matrices.array()) is not None:
        if columns % width:
            values = np.pad(values, [(0, 0)] * (values.ndim - 1) + [(0, -columns % width)])
        return Tensor("panels", size, FLOAT, values.reshape(-1, depth, count, width).swapaxes(1, 2).ravel()), []
    panels = Tensor(f"{matrices.tensor.name} in panels", size, FLOAT)
    chunk = width if has_few_threads(target) else 1
    starts = (matrices.offsets(2).ravel() - matrices.offset).astype(np.int32)
    items, (row_stride, column_stride) = size // chunk, matrices.strides[-2:]
    arguments = items, chunk, depth, columns, width, row_stride, column_stride, starts, matrices, panels
    return panels, [Call(independent("pack", target), (items, 1, 1), arguments)]

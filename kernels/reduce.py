"""Reductions along one axis."""

import numpy as np

from tilesam.core.graph.steps import Reduce
from tilesam.kernels.expressions import c_type, expression
from tilesam.kernels.spec import Call, Target, Variant, independent

_COMBINED_BY = {"sum": "add", "mean": "add", "max": "max", "min": "min"}


def _calls(step: Reduce, rows: range, target: Target) -> list[Call]:
    source = step.source
    kernel = independent(
        "reduce",
        target,
        TYPE=c_type(source.dtype, target.limits),
        COMBINE=expression(_COMBINED_BY[step.kind], "ab", source.dtype),
        FINISH="total / width" if step.kind == "mean" else "total",
    )
    starts = (source.offsets(1).ravel() - source.offset).astype(np.int32)
    arguments = rows.start, rows.stop, source.shape[-1], source.strides[-1], starts, source, step.out
    return [Call(kernel, (len(rows), 1, 1), arguments)]


VARIANTS = [Variant("reduce", "portable", _calls)]

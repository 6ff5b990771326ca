"""Pools, resizes and picks along one axis."""

from tilesam.core.graph.nodes import FLOAT
from tilesam.core.graph.steps import Resample
from tilesam.kernels.expressions import COMBINED_BY, c_type, expression
from tilesam.kernels.spec import NO_TABLE, Call, Target, Variant, blocks, has_few_threads, independent, lanes_dividing


def _calls(step: Resample, rows: range, target: Target) -> list[Call]:
    source, taps, limits = step.source, step.taps, target.limits
    (_, length, inner), name = source.shape, c_type(source.dtype, limits)
    lanes = lanes_dividing(inner, max(limits.cpu_vector, 4)) if source.dtype == FLOAT and inner % 4 == 0 else 1
    kernel = independent(
        "resample",
        target,
        LANES=lanes,
        TYPE=name,
        VALUE="floatv" if source.dtype == FLOAT else name,
        COMBINE=expression(COMBINED_BY[step.kind], "ab", source.dtype, limits),
        WEIGHTED=int(taps.weights is not None),
    )
    (result_length, count), chunk = taps.indices.shape, 1
    if has_few_threads(target):
        chunk = blocks(4096, count)
    arguments = (
        *(rows.start, rows.stop, chunk, length, result_length, inner, count),
        *(taps.indices, NO_TABLE if taps.weights is None else taps.weights, source, step.out),
    )
    return [Call(kernel, (blocks(len(rows) * inner, chunk * lanes), 1, 1), arguments)]


VARIANTS = [Variant("resample", "portable", _calls)]

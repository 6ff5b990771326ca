"""Reductions along one axis."""

from dataclasses import replace

from tilesam.core.graph.steps import Reduce
from tilesam.core.graph.views import merge_axes
from tilesam.kernels.expressions import COMBINED_BY, c_type, expression
from tilesam.kernels.map import layout_table
from tilesam.kernels.spec import Call, Target, Variant, independent


def _calls(step: Reduce, rows: range, target: Target) -> list[Call]:
    source, limits = step.source, target.limits
    combined = expression(COMBINED_BY[step.kind], "ba" if step.kind == "argmin" else "ab", source.dtype, limits)
    if step.kind.startswith("arg"):
        macros = {"BETTER": combined}
    else:
        macros = {"COMBINE": combined, "FINISH": "total / width" if step.kind == "mean" else "total"}
    kernel = independent(
        "reduce", target, TYPE=c_type(source.dtype, limits), RESULT=c_type(step.out.dtype, limits), **macros
    )
    layout = layout_table(merge_axes([replace(source, shape=source.shape[:-1], strides=source.strides[:-1])]))
    arguments = rows.start, rows.stop, source.shape[-1], source.strides[-1], len(layout), layout, source, step.out
    return [Call(kernel, (len(rows), 1, 1), arguments)]


VARIANTS = [Variant("reduce", "portable", _calls)]

"""Elementwise formulas: writes the macros that specialise map.cl."""

import numpy as np

from tilesam.core.graph.steps import Map, Value, views_in
from tilesam.core.graph.views import View, merge_axes
from tilesam.kernels.expressions import c_type, expression
from tilesam.kernels.spec import Call, Target, Variant, blocks, has_few_threads, independent

_LONG_CHUNK = 4096


def _element(number: int, view: View) -> str:
    """Strides of 0 and 1 are written out, for they decide whether the run can be vectorised."""
    step = {0: "", 1: " + i"}.get(view.strides[-1], f" + i * layout[{number + 1}]")
    return f"view{number}[at[{number}]{step}]"


def _statements(value: Value, views: list[View], target: Target) -> str:
    lines: list[str] = []
    numbers = iter(range(1, len(views)))

    def variable(part: Value) -> str:
        if isinstance(part, View):
            number = next(numbers)
            text = _element(number, views[number])
        else:
            text = expression(part.op, [variable(operand) for operand in part.operands], part.dtype)
        lines.append(f"const {c_type(part.dtype, target.limits)} v{len(lines)} = {text};")
        return f"v{len(lines) - 1}"

    result = variable(value)
    return " ".join([*lines, f"{_element(0, views[0])} = {result};"])


def _calls(step: Map, rows: range, target: Target) -> list[Call]:
    views = merge_axes([step.target, *views_in(step.value)])
    parameters = (
        f"__global {'const ' if number else ''}{c_type(view.dtype, target.limits)} *restrict view{number}, int at{number}"
        for number, view in enumerate(views)
    )
    kernel = independent(
        "map",
        target,
        VIEWS=len(views),
        PARAMETERS=", ".join(parameters),
        OFFSETS=", ".join(f"at{number}" for number in range(len(views))),
        EVALUATE=_statements(step.value, views, target),
    )
    layout = np.array([views[0].shape, *(view.strides for view in views)], np.int32).T[::-1]
    chunk = _LONG_CHUNK if has_few_threads(target) else 1
    arguments = (rows.start, rows.stop, chunk, len(layout), layout, *views)
    return [Call(kernel, (blocks(len(rows), chunk), 1, 1), arguments)]


VARIANTS = [Variant("map", "portable", _calls)]

"""Copies of rows."""

from tilesam.core.graph.steps import Take
from tilesam.kernels.spec import (
    Call,
    Target,
    Variant,
    blocks,
    has_few_threads,
    independent,
    lanes_dividing,
    row_arguments,
)


def _calls(step: Take, rows: range, target: Target) -> list[Call]:
    width = step.source.width
    lanes, chunk = lanes_dividing(width, 4), 1024 if has_few_threads(target) else 1
    grid = blocks(len(rows) * width, chunk * lanes), 1, 1
    arguments = rows.start, rows.stop, chunk, width, *row_arguments(step.source), step.out
    return [Call(independent("take", target, LANES=lanes), grid, arguments)]


VARIANTS = [Variant("take", "portable", _calls)]

"""The tanh form of GELU as any layer's activation. It is a program of its own, so that others carry no code for it."""

from dataclasses import replace
from functools import partial

from tilesam.core.graph.steps import Layer
from tilesam.kernels.spec import Call, Target, Variant


def with_tanh_gelu(*variants: Variant) -> list[Variant]:
    return [replace(variant, calls=partial(_calls, variant)) for variant in variants]


def _calls(variant: Variant, step: Layer, rows: range, target: Target) -> list[Call]:
    if step.activation != "gelu_tanh":
        return variant.calls(step, rows, target)
    *helpers, main = variant.calls(replace(step, activation="gelu"), rows, target)
    kernel = replace(main.kernel, parts=("tanh_gelu", *(main.kernel.parts or [main.kernel.file])))
    return [*helpers, replace(main, kernel=kernel)]

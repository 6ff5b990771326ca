"""Attention."""

import math

import numpy as np

from tilesam.core.graph.attention import MAX_BIASES
from tilesam.core.graph.steps import Attention
from tilesam.kernels.pack import panels_of
from tilesam.kernels.spec import Argument, Call, Target, Variant, blocks, independent, lanes_dividing, on_cpu


def head_range(step: Attention, rows: range) -> range:
    each = math.prod(step.queries.shape[1:-2])
    return range(rows.start * each, rows.stop * each)


def attention_arguments(
    step: Attention, rows: range, panel_width: int, target: Target
) -> tuple[tuple[Argument, ...], list[Call]]:
    """The arguments of attention.cl, with biases in panels of `panel_width` queries, and the calls that pack those."""
    views = step.queries, step.keys, step.values, step.target
    query_count, key_count = step.queries.shape[-2], step.keys.shape[-2]
    offsets = np.zeros((math.prod(step.queries.shape[:-2]), len(views) + MAX_BIASES), np.int32)
    offsets[:, : len(views)] = np.stack([view.offsets(2).ravel() - view.offset for view in views], axis=1)
    key_rows = np.zeros((key_count, MAX_BIASES), np.int32)
    biases: list[tuple[Argument, int]] = [(step.queries, 0)] * MAX_BIASES
    packing = []
    for number, (bias, where) in enumerate(step.biases):
        panels, calls = panels_of(bias, panel_width, target)
        packing += calls
        offsets[:, len(views) + number] = where.heads * (panels.size // bias.shape[0])
        key_rows[:, number] = where.keys
        biases[number] = panels, bias.shape[1] * panel_width
    heads = head_range(step, rows)
    arguments = (
        *(heads.start, heads.stop, query_count, key_count, float(step.scale), offsets),
        *(argument for view in views for argument in (view, view.strides[-2])),
        *(len(step.biases), key_rows, *(argument for pair in biases for argument in pair)),
    )
    return arguments, packing


def _calls(step: Attention, rows: range, target: Target, lanes: int, vectors: int, key_block: int) -> list[Call]:
    query_count, depth = step.queries.shape[-2:]
    part = lanes_dividing(depth, lanes * vectors)
    kernel = independent("attention", target, LANES=lanes, VECTORS=vectors, DEPTH=depth, KEY_BLOCK=key_block, PART=part)
    arguments, packing = attention_arguments(step, rows, lanes * vectors, target)
    items = len(head_range(step, rows)) * blocks(query_count, lanes * vectors)
    return [*packing, Call(kernel, (items, 1, 1), arguments)]


def _cpu(step: Attention, rows: range, target: Target) -> list[Call]:
    return _calls(step, rows, target, target.limits.cpu_vector, vectors=2, key_block=52)


def _portable(step: Attention, rows: range, target: Target) -> list[Call]:
    return _calls(step, rows, target, lanes=4, vectors=1, key_block=16)


VARIANTS = [Variant("attention", "cpu", _cpu, on_cpu), Variant("attention", "portable", _portable)]

"""Folds an elementwise operation into the layer before it: a bias, a scale, a residual or an activation."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tilesam.core.graph.nodes import Array
from tilesam.core.graph.steps import ZERO_RESULT, Depthwise, Layer, Normalize, Product, Take, Value
from tilesam.core.graph.storage import Storage, worth_taking
from tilesam.core.graph.views import Tensor, View

ACTIVATIONS = ("relu", "gelu", "gelu_tanh")
"""Each maps zero to zero, so it can move past padding."""


def fold(storage: Storage, op: str, operands: Sequence[Value]) -> View | None:
    """The result of the operation, if a layer can produce it at no cost. The operands have one shape."""
    if op in ACTIVATIONS and isinstance(x := operands[0], View):
        activated = _activated(storage, x.tensor, op)
        return x.on(activated) if activated else None
    if op in ("add", "mul"):
        for x, other in (operands, operands[::-1]):
            if isinstance(x, View) and isinstance(other, View) and (result := _combined(storage, op, x, other)):
                return result
    return None


def _activated(storage: Storage, tensor: Tensor, activation: str) -> Tensor | None:
    if (layer := storage.private_writer(tensor, Layer)) and not layer.activation:  # type: ignore[type-abstract]
        return storage.redo(layer, activation=activation)
    if (take := storage.private_writer(tensor, Take)) and (
        source := _activated(storage, take.source.tensor, activation)
    ):
        return storage.redo(take, source=replace(take.source, tensor=source))
    return None


def _combined(storage: Storage, op: str, x: View, other: View) -> View | None:
    if x.size < x.tensor.size and worth_taking(x) and storage.private_writer(x.tensor, Product):
        # A crop of a product: leaving out the cropped rows makes it whole again.
        x = View.of(storage.take(storage.rows(x)), x.shape)
    layer = storage.private_writer(x.tensor, Layer)  # type: ignore[type-abstract]
    order = x.stored_order
    if not layer or layer.activation or not x.transposed(order).is_whole:
        return None
    if isinstance(layer, Normalize) and layer.source.starts.min() == ZERO_RESULT:
        return None
    other = other.transposed(order)
    if (values := _per_channel(other, layer.channels)) is not None:
        if op == "add":
            return x.on(storage.redo(layer, bias=values if layer.bias is None else layer.bias + values))
        scaled = _scaled(storage, layer, values)
        return x.on(scaled) if scaled else None
    if op == "add" and isinstance(layer, Product) and not layer.addend:
        addend = other.reshaped((layer.rows, layer.channels))
        if addend and addend.has_rows and addend.strides[0]:
            return x.on(storage.redo(layer, addend=addend))
    return None


def _per_channel(view: View, channels: int) -> Array | None:
    """The one constant row that the view repeats."""
    rows = view.reshaped((view.size // channels, channels))
    if not rows or (rows.shape[0] > 1 and rows.strides[0]):
        return None
    values = rows.array()
    return None if values is None else np.array(values[0])


def _scaled(storage: Storage, layer: Layer, factors: Array) -> Tensor | None:
    if not np.isfinite(factors).all():
        return None
    bias = None if layer.bias is None else layer.bias * factors
    if isinstance(layer, Normalize):
        return storage.redo(layer, bias=bias, scale=factors if layer.scale is None else layer.scale * factors)
    if isinstance(layer, Depthwise) and (weights := layer.weights.array()) is not None:
        return storage.redo(layer, bias=bias, weights=View.constant(np.ascontiguousarray(weights * factors)))
    if isinstance(layer, Product) and not layer.addend and (matrices := layer.matrices.array()) is not None:
        return storage.redo(layer, bias=bias, matrices=View.constant(matrices * factors))
    return None

"""ONNX operators as primitives. Importing a module adds its operators to the table."""

from tilesam.core.graph.operators import (
    arithmetic,
    convolutions,
    indexing,
    layers,
    movement,
    pooling,
    products,
    reductions,
    resizing,
)
from tilesam.core.graph.operators.registry import OPERATORS, NeedsValues, Use

__all__ = [
    "OPERATORS",
    "NeedsValues",
    "Use",
    "arithmetic",
    "convolutions",
    "indexing",
    "layers",
    "movement",
    "pooling",
    "products",
    "reductions",
    "resizing",
]

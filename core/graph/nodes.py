"""The logical graph: values with fixed shapes, each made by one of a few primitive operations."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
DType = np.dtype[Any]
Shape = tuple[int, ...]

FLOAT: DType = np.dtype(np.float32)
PLAIN_TYPES: frozenset[DType] = frozenset(map(np.dtype, "?" + np.typecodes["AllInteger"] + "efd"))
"""The types that NumPy computes with as ONNX does."""


class ShapeError(ValueError):
    """An operation does not accept its operands. The importer adds which ONNX node asked for it."""

    def __init__(self, message: str, ratio: float = 1.0) -> None:
        super().__init__(message)
        self.ratio = ratio
        """The size that would have fitted, over the size that came. It hints at the input that the model expects."""


@dataclass(eq=False, slots=True)
class Node:
    """One value. It says nothing of memory: that is the scheduler's choice."""

    op: str
    inputs: tuple["Node", ...]
    shape: Shape
    dtype: DType
    attrs: Mapping[str, Any] = field(default_factory=dict)
    value: Array | None = None
    """Set when the value is known while planning."""
    name: str = ""
    """The ONNX node or input that it came from."""

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def scalar(self) -> float | None:
        """The value of a one-element constant."""
        return float(self.value.flat[0]) if self.value is not None and self.value.size == 1 else None

    def __repr__(self) -> str:
        return f"<{self.op} {self.name!r} {self.dtype}{list(self.shape)}>"


@dataclass(frozen=True)
class Window:
    """How a two-dimensional kernel slides over an image. Each pair is (vertical, horizontal)."""

    source: tuple[int, int]
    result: tuple[int, int]
    kernel: tuple[int, int]
    stride: tuple[int, int]
    dilation: tuple[int, int]
    pad: tuple[int, int]
    """Before the first row and column; what follows the last is implied by `result`."""

    @property
    def taps(self) -> int:
        return self.kernel[0] * self.kernel[1]

    def source_lines(self, first: int, stop: int) -> tuple[int, int]:
        """The source lines that a range of result lines reads. Both count on through the batch."""
        (first_image, top), (last_image, bottom) = divmod(first, self.result[0]), divmod(stop - 1, self.result[0])
        height, reach = self.source[0], (self.kernel[0] - 1) * self.dilation[0]
        low = min(max(top * self.stride[0] - self.pad[0], 0), height - 1)
        high = min(max(bottom * self.stride[0] - self.pad[0] + reach, 0), height - 1)
        return first_image * height + low, last_image * height + high + 1


@dataclass(frozen=True, eq=False)
class Taps:
    """For each element along an axis of a result, the elements of the source that it combines."""

    indices: Array
    """[result, taps]. Where an element has fewer taps than the others, its row ends in -1."""
    weights: Array | None = None

    @staticmethod
    def within(length: int, positions: Array, weights: Array | None = None) -> "Taps":
        """Leaves out the positions that are not in a source of this length."""
        outside = (positions < 0) | (positions >= length)
        order = np.argsort(outside, axis=1, kind="stable")
        if weights is not None:
            weights = np.take_along_axis(np.broadcast_to(weights, order.shape), order, 1).astype(np.float32)
        return Taps(np.take_along_axis(np.where(outside, -1, positions), order, 1).astype(np.int32), weights)


def in_order(outputs: Iterable[Node]) -> list[Node]:
    """Every node that the outputs need, each after its inputs."""
    order: list[Node] = []
    seen: set[Node] = set()
    stack = [(node, False) for node in reversed(list(outputs))]
    while stack:
        node, expanded = stack.pop()
        if expanded:
            order.append(node)
        elif node not in seen:
            seen.add(node)
            stack.append((node, True))
            stack.extend((source, False) for source in reversed(node.inputs))
    return order

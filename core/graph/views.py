"""Storage, and strided views of it. Reshapes, transposes, slices and broadcasts change a view and move nothing."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from operator import mul
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from tilesam.core.graph.nodes import Array, DType, Shape


@dataclass(frozen=True, eq=False)
class Tensor:
    """A flat run of elements."""

    name: str
    size: int
    dtype: DType
    value: Array | None = None

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    def __repr__(self) -> str:
        return f"<{self.name!r} {self.dtype}[{self.size}]>"


class Span(NamedTuple):
    """The elements of a tensor from `first` up to `stop`."""

    tensor: Tensor
    first: int
    stop: int


def dense_strides(shape: Sequence[int]) -> Shape:
    return tuple(accumulate(reversed(shape), mul, initial=1))[-2::-1]


@dataclass(frozen=True)
class View:
    """Element [i, j, ...] is at `offset + i * strides[0] + j * strides[1] + ...` of the tensor."""

    tensor: Tensor
    shape: Shape
    strides: Shape
    offset: int = 0

    @staticmethod
    def of(tensor: Tensor, shape: Sequence[int]) -> "View":
        return View(tensor, tuple(shape), dense_strides(shape))

    @staticmethod
    def constant(value: Array, name: str = "constant") -> "View":
        """Stores the array in the order that it already has, and each broadcast element once."""
        if value.flags.c_contiguous:
            return View.of(Tensor(name, value.size, value.dtype, value.ravel()), value.shape).expanded(value.shape)
        compact = value[(*(slice(1) if stride == 0 else slice(None) for stride in value.strides), ...)]
        order = sorted(range(compact.ndim), key=lambda axis: -abs(compact.strides[axis]))
        stored = compact.transpose(order)
        view = View.of(Tensor(name, stored.size, stored.dtype, stored.ravel()), stored.shape)
        return view.transposed(inverse(order)).expanded(value.shape)

    @property
    def dtype(self) -> DType:
        return self.tensor.dtype

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_dense(self) -> bool:
        """Whether the elements follow one another with no gaps."""
        return self.size == 1 or merge_axes([self])[0].strides == (1,)

    @property
    def is_whole(self) -> bool:
        """Whether this is all of the tensor, in its stored order."""
        return self.size == self.tensor.size and self.is_dense

    @property
    def has_rows(self) -> bool:
        """Whether the last axis is stored without gaps."""
        return self.strides[-1] == 1 or self.shape[-1] == 1

    @property
    def stored_order(self) -> list[int]:
        """The axes from the slowest in memory to the fastest. Broadcast and single-element ones come first."""
        steps = [abs(stride) if size > 1 else 0 for size, stride in zip(self.shape, self.strides, strict=True)]
        return sorted(range(len(steps)), key=lambda axis: -steps[axis] or -math.inf)

    def array(self) -> Array | None:
        """The contents, if they are constant."""
        if self.tensor.value is None:
            return None
        strides = [stride * self.dtype.itemsize for stride in self.strides]
        return as_strided(self.tensor.value[self.offset :], self.shape, strides, writeable=False)

    def transposed(self, order: Sequence[int]) -> "View":
        shape, strides = [self.shape[axis] for axis in order], [self.strides[axis] for axis in order]
        return View(self.tensor, tuple(shape), tuple(strides), self.offset)

    def expanded(self, shape: Shape) -> "View":
        added = len(shape) - len(self.shape)
        kept = [stride if size > 1 else 0 for size, stride in zip(self.shape, self.strides, strict=True)]
        return View(self.tensor, shape, (0,) * added + tuple(kept), self.offset)

    def selected(self, ranges: Sequence[range]) -> "View":
        pairs = list(zip(ranges, self.strides, strict=True))
        offset = self.offset + sum(indices.start * stride for indices, stride in pairs)
        strides = tuple(indices.step * stride if len(indices) > 1 else 0 for indices, stride in pairs)
        return View(self.tensor, tuple(map(len, ranges)), strides, offset)

    def reshaped(self, shape: Sequence[int]) -> "View | None":
        """None where strides cannot express the new shape."""
        (merged,) = merge_axes([self])
        runs = list(zip(merged.shape, merged.strides, strict=True))
        strides, left, stride = [], 1, 1
        for size in reversed(shape):
            if left == 1 and size > 1:
                left, stride = runs.pop()
            if left % size:
                return None
            strides.append(stride)
            left, stride = left // size, stride * size
        return View(self.tensor, tuple(shape), tuple(reversed(strides)), self.offset)

    def offsets(self, inner_axes: int) -> Array:
        """Where each block made of the last `inner_axes` axes starts, in the shape of the other axes."""
        starts = np.array(self.offset, np.int64)
        for axis in range(len(self.shape) - inner_axes):
            starts = starts[..., None] + np.arange(self.shape[axis]) * self.strides[axis]
        return starts

    def span(self, first: int = 0, stop: int | None = None) -> Span:
        """A part of the tensor that holds the view's elements from `first` up to `stop`, in the view's own order."""
        (merged,) = merge_axes([self])
        last = (self.size if stop is None else stop) - 1
        low = high = self.offset
        for inner, stride in zip(dense_strides(merged.shape), merged.strides, strict=True):
            (start, first), (end, last) = divmod(first, inner), divmod(last, inner)
            low, high = low + min(start * stride, end * stride), high + max(start * stride, end * stride)
            if start != end:
                first, last = 0, inner - 1
        return Span(self.tensor, low, high + 1)

    def on(self, tensor: Tensor) -> "View":
        return View(tensor, self.shape, self.strides, self.offset)


def inverse(order: Sequence[int]) -> list[int]:
    return sorted(range(len(order)), key=order.__getitem__)


def merge_axes(views: Sequence[View]) -> list[View]:
    """Views of one shape, with the fewest axes that describe them all. At least one axis remains."""
    shape: list[int] = []
    columns: list[list[int]] = []
    for axis, size in enumerate(views[0].shape):
        if size == 1:
            continue
        strides = [view.strides[axis] for view in views]
        if columns and columns[-1] == [stride * size for stride in strides]:
            shape[-1] *= size
            columns[-1] = strides
        else:
            shape.append(size)
            columns.append(strides)
    if not shape:
        return [View(view.tensor, (1,), (1,), view.offset) for view in views]
    return [View(v.tensor, tuple(shape), tuple(c[i] for c in columns), v.offset) for i, v in enumerate(views)]

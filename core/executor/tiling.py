"""Cuts a grid of work-groups into tiles that a device accepts."""

import math
from collections.abc import Iterator
from typing import NamedTuple

Grid = tuple[int, int, int]


class Tile(NamedTuple):
    """A box of a grid, in groups."""

    origin: Grid
    size: Grid

    @property
    def groups(self) -> int:
        return math.prod(self.size)


def tiles(grid: Grid, per_axis: int, most: int | None = None) -> Iterator[Tile]:
    """Boxes that cover the grid once, each with at most `per_axis` groups on an axis and `most` in all."""
    size, room = [], most or math.prod(grid)
    for extent in grid:
        longest = max(min(extent, per_axis, room), 1)
        # Equal parts, so that no tile is too small to keep the device busy.
        size.append(math.ceil(extent / math.ceil(extent / longest)))
        room //= size[-1]
    for z in range(0, grid[2], size[2]):
        for y in range(0, grid[1], size[1]):
            for x in range(0, grid[0], size[0]):
                yield Tile((x, y, z), (min(size[0], grid[0] - x), min(size[1], grid[1] - y), min(size[2], grid[2] - z)))


def split_off(box: Tile, per_axis: int, most: int) -> tuple[Tile, list[Tile]]:
    """The first tile of a box, and boxes that cover the rest, for tiles that are sized one at a time."""
    head = next(tiles(box.size, per_axis, most)).size
    (x, y, z), (width, height, depth) = box
    rest = [
        Tile((x, y, z + head[2]), (width, height, depth - head[2])),
        Tile((x, y + head[1], z), (width, height - head[1], head[2])),
        Tile((x + head[0], y, z), (width - head[0], head[1], head[2])),
    ]
    return Tile(box.origin, head), [part for part in rest if part.groups]

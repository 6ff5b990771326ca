import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tilesam.core.executor.tiling import Tile, split_off, tiles

grids = st.tuples(st.integers(1, 40), st.integers(1, 12), st.integers(1, 6))


def times_covered(grid, boxes):
    counts = np.zeros(grid, int)
    for box in boxes:
        assert all(start >= 0 and start + size <= extent for start, size, extent in zip(*box, grid, strict=True))
        counts[tuple(slice(start, start + size) for start, size in zip(*box, strict=True))] += 1
    return counts


@given(grids, st.integers(1, 50), st.none() | st.integers(1, 3000))
def test_tiles_cover_each_group_once_within_the_limits(grid, per_axis, most):
    boxes = list(tiles(grid, per_axis, most))
    assert (times_covered(grid, boxes) == 1).all()
    assert all(min(box.size) >= 1 and max(box.size) <= per_axis for box in boxes)
    assert most is None or all(box.groups <= most for box in boxes)


@given(grids, st.integers(1, 50), st.randoms(use_true_random=True))
def test_tiles_of_changing_size_cover_each_group_once(grid, per_axis, random):
    remaining, boxes = [Tile((0, 0, 0), grid)], []
    while remaining:
        most = random.randint(1, 200)
        box, rest = split_off(remaining.pop(), per_axis, most)
        assert 1 <= box.groups <= most
        assert max(box.size) <= per_axis
        boxes.append(box)
        remaining += rest
    assert (times_covered(grid, boxes) == 1).all()


def test_a_grid_that_fits_is_one_tile():
    assert list(tiles((65_535, 7, 2), 65_535)) == [Tile((0, 0, 0), (65_535, 7, 2))]


def test_one_group_too_many_gives_two_equal_tiles():
    assert list(tiles((1, 65_536, 1), 65_535)) == [
        Tile((0, 0, 0), (1, 32_768, 1)),
        Tile((0, 32_768, 0), (1, 32_768, 1)),
    ]

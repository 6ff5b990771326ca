from itertools import combinations

from hypothesis import given
from hypothesis import strategies as st

from tilesam.core.executor.memory import Life, place
from tilesam.core.graph.nodes import FLOAT
from tilesam.core.graph.views import Tensor

tenancies = st.lists(st.tuples(st.integers(1, 1000), st.integers(0, 20), st.integers(0, 6)), max_size=30)


@given(tenancies, st.integers(4000, 20_000), st.booleans())
def test_live_tensors_never_overlap(requests, max_buffer, share):
    lives = {Tensor("t", size, FLOAT): Life(first, first + length) for size, first, length in requests}
    places, sizes = place(lives, max_buffer, share)

    assert all(size <= max_buffer for size in sizes)
    for tensor, (buffer, offset) in places.items():
        assert offset % 128 == 0
        assert offset + tensor.nbytes <= sizes[buffer]
    for a, b in combinations(lives, 2):
        together = lives[a].first <= lives[b].last and lives[b].first <= lives[a].last
        if places[a].buffer == places[b].buffer:
            assert share
            apart = places[a].offset + a.nbytes <= places[b].offset or places[b].offset + b.nbytes <= places[a].offset
            assert apart or not together


def test_a_chain_needs_room_for_two_of_its_tensors():
    lives = {Tensor("t", 1024, FLOAT): Life(step, step + 1) for step in range(10)}
    assert place(lives, 1 << 20)[1] == [2 * 4096]

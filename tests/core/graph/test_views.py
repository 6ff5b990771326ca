"""Views against NumPy, which does the same with strides of its own."""

import math

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tilesam.core.graph.views import Tensor, View, merge_axes


@st.composite
def views(draw):
    """A view of counted elements, and the array that NumPy makes by the same steps."""
    shape = draw(st.lists(st.integers(1, 4), min_size=1, max_size=5))
    array = np.arange(math.prod(shape)).reshape(shape)
    view = View.of(Tensor("counted", array.size, array.dtype, array.ravel()), shape)
    for _ in range(draw(st.integers(0, 4))):
        change = draw(st.sampled_from(["transpose", "select", "expand"]))
        if change == "transpose":
            order = draw(st.permutations(range(array.ndim)))
            view, array = view.transposed(order), array.transpose(order)
        elif change == "select":
            cuts = [slice(draw(st.integers(0, n - 1)), None, draw(st.sampled_from([1, 1, 2, -1]))) for n in array.shape]
            view = view.selected([range(size)[cut] for size, cut in zip(array.shape, cuts, strict=True)])
            array = array[tuple(cuts)]
        else:
            shape = (2, *(3 if size == 1 else size for size in array.shape))
            view, array = view.expanded(shape), np.broadcast_to(array, shape)
    return view, array


@given(views())
def test_a_view_names_the_elements_that_numpy_does(pair):
    view, array = pair
    np.testing.assert_array_equal(view.offsets(0), array, strict=True)
    np.testing.assert_array_equal(view.array(), array, strict=True)
    np.testing.assert_array_equal(merge_axes([view])[0].offsets(0).ravel(), array.ravel())
    assert view.is_dense == bool((np.diff(array.ravel()) == 1).all())


@given(views(), st.data())
def test_a_reshape_is_right_or_refused_and_refused_only_if_numpy_would_copy(pair, data):
    view, array = pair
    shape, left = [], array.size
    for _ in range(data.draw(st.integers(0, 3))):
        shape.append(data.draw(st.sampled_from([n for n in range(1, left + 1) if left % n == 0])))
        left //= shape[-1]
    expected = array.reshape(*shape, left)
    if reshaped := view.reshaped((*shape, left)):
        np.testing.assert_array_equal(reshaped.offsets(0), expected, strict=True)
    else:
        assert not np.shares_memory(expected, array)


@given(views(), st.data())
def test_a_span_holds_every_element_of_its_range(pair, data):
    view, array = pair
    first = data.draw(st.integers(0, array.size - 1))
    stop = data.draw(st.integers(first + 1, array.size))
    span, elements = view.span(first, stop), array.ravel()[first:stop]
    assert 0 <= span.first <= elements.min() <= elements.max() < span.stop <= view.tensor.size


@given(views())
def test_a_constant_is_stored_without_its_repeats(pair):
    _, array = pair
    stored = View.constant(array)
    np.testing.assert_array_equal(stored.array(), array, strict=True)
    assert stored.tensor.size == len(np.unique(array))

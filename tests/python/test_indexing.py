"""Reading and writing through every form of index, against NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import treadle as tdl

VALUES = np.arange(120).reshape(2, 3, 4, 5)
same = np.testing.assert_array_equal
at = np.s_


def check(key, device=None):
    """Keys are given with NumPy's arrays in them, which are converted for the write."""
    x, expected = tdl.asarray(VALUES, device=device), VALUES.copy()
    same(np.asarray(x[key]), expected[key], strict=True)
    items = key if isinstance(key, tuple) else (key,)
    own = tuple(tdl.asarray(i, device=device) if isinstance(i, np.ndarray) else i for i in items)
    new = -1 - np.arange(expected[key].size).reshape(expected[key].shape)
    x[own] = tdl.asarray(new, device=device)
    expected[key] = new
    same(np.asarray(x), expected)


@given(hnp.basic_indices(VALUES.shape, allow_newaxis=True))
def test_basic(key):
    check(key, "reference")


@given(st.data())
def test_arrays_among_slices(data):
    shape = data.draw(hnp.array_shapes(min_dims=0, max_dims=2, max_side=2))
    key = []
    for extent in VALUES.shape:
        index = st.integers(-extent, extent - 1)
        mask = hnp.arrays(bool, extent).filter(lambda chosen: chosen.sum() == 1)
        key += [None] * data.draw(st.booleans())
        key.append(
            data.draw(st.slices(extent) | index | hnp.arrays(int, shape, elements=index) | mask)
        )
    check(tuple(key), "reference")


@pytest.mark.parametrize(
    "key",
    [
        *(at[1, 2, 3, 4], at[np.int8(1), ::-1], at[-(10**30) : 10**30], at[-(10**30) :: -1]),
        *(at[[1, 0]], at[:, [2, 0], :, [1, 1]], at[..., [[0], [3]], [1, 2]], at[:, []]),
        *(np.zeros(0, bool), np.zeros((2, 0), bool)),
        *(VALUES % 7 == 0, VALUES[:, :, 0, 0] > 30, at[:, VALUES[0, ..., 0] > 20], True, False),
    ],
    ids=lambda key: repr(key)[:30],
)
def test_examples(key):
    check(key)


def test_one_element_is_a_value_and_a_slice_is_a_view():
    x = tdl.arange(3)
    view = x[1:]
    x[0], x[2] = x[2], x[0]
    x[1] += 10
    x[x > 5] = 7
    assert (x.tolist(), view.tolist()) == ([2, 7, 0], [7, 0])


@pytest.mark.parametrize(
    "key",
    [
        *(2, -3, 10**30, 1.0, "a", [0.5], [2], at[0, 0, 0, 0, 0], at[..., ...], (None,) * 99),
        *(at[[0, 1], [0, 1, 2]], np.ones(3, bool), at[:, np.ones(2, bool)], at[[0], 0, 0, 0, 0]),
    ],
    ids=lambda key: repr(key)[:30],
)
def test_bad_keys_raise_index_error_and_write_nothing(key):
    x = tdl.asarray(VALUES)
    with pytest.raises(IndexError):
        x[key]
    with pytest.raises(IndexError):
        x[key] = 0
    same(np.asarray(x), VALUES)

"""Layouts that the CPU target has special ways of moving, on each of its variants."""

import itertools

import numpy as np
import pytest

import treadle as tdl

SOURCE = """
kernel swap<T>(T y[n, width], T x[m], static i64 columns, static i64 row_step, static i64 step) {
    foreach (i : n, c : columns) {
        T old = x[row_step * i + step * c];
        x[row_step * i + step * c] = y[i, c];
        y[i, c] = old;
    }
}
kernel transpose<T>(T y[h, w], const T x[w, h]) { foreach (i : h, j : w) y[i, j] = x[j, i]; }
kernel add_transposed<T>(T y[h, w], const T x[w, h]) { foreach (i : h, j : w) y[i, j] += x[j, i]; }
kernel number_interior(i32 y[h, w]) {
    foreach (i : 1..h - 1, j : 1..w - 1) y[i, j] = i32(i - j);
}
"""
ROWS = 37
# Columns, the step between them, and how far a row is from following the one before evenly.
LAYOUTS = [
    (columns, step, drift)
    for columns, step, drift in itertools.product((2, 3, 4, 8), (1, 2, 3, 4), (-1, 0, 1))
    if step + drift > 0
]


@pytest.fixture(scope="module", params=["avx512", "avx2", "sse4", "neon"])
def kernels(request):
    try:
        device = tdl.Device(f"cpu:{request.param}")
    except tdl.Error as error:
        pytest.skip(str(error))
    module = tdl.compile(SOURCE)
    return lambda name: getattr(module, name).on(device)


@pytest.mark.parametrize("dtype", [np.uint8, np.float32, np.float64])
def test_rows_with_gaps_are_read_and_written_in_their_places(kernels, dtype):
    swap = kernels("swap")
    random = np.random.default_rng(0)
    for columns, step, drift in LAYOUTS:
        row_step = columns * step + drift
        places = row_step * np.arange(ROWS)[:, None] + step * np.arange(columns)
        x = random.integers(0, 256, places.max() + 1).astype(dtype)
        y = random.integers(0, 256, places.shape).astype(dtype)
        expected_x = x.copy()
        expected_x[places] = y
        expected_y = x[places]
        swap(y, x, columns, row_step, step)
        layout = f"x[{row_step} * i + {step} * c] for c below {columns}"
        np.testing.assert_array_equal(y, expected_y, layout)
        np.testing.assert_array_equal(x, expected_x, layout)


@pytest.mark.parametrize("dtype", [np.uint8, np.float32, np.float64])
def test_tiles_at_the_edges_write_each_element_and_no_other(kernels, dtype):
    random = np.random.default_rng(0)
    for height, width in itertools.product((3, 8, 13, 33, 700), (5, 16, 19, 34, 70, 515)):
        x = random.integers(0, 100, (width, height)).astype(dtype)
        framed = np.ones((height + 2, width + 2), dtype)
        kernels("transpose")(framed[1:-1, 1:-1], x)
        kernels("add_transposed")(framed[1:-1, 1:-1], x)
        np.testing.assert_array_equal(framed, np.pad(2 * x.T, 1, constant_values=1))


@pytest.mark.parametrize("width", [66, 1027])
def test_ragged_rows_that_outgrow_the_cache_are_whole(kernels, width):
    y = np.zeros(((80 << 20) // (4 * width), width), np.int32)
    kernels("number_interior")(y)
    rows, columns = (np.arange(1, extent - 1, dtype=np.int32) for extent in y.shape)
    assert np.array_equal(y, np.pad(rows[:, None] - columns, 1))

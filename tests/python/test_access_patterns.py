"""Short rows with constant strides, which the CPU target moves as whole registers and shuffles."""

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
"""
ROWS = 37
# Columns, the step between them, and how far a row is from following the one before evenly.
LAYOUTS = [
    (columns, step, drift)
    for columns, step, drift in itertools.product((2, 3, 4, 8), (1, 2, 3, 4), (-1, 0, 1))
    if step + drift > 0
]


@pytest.fixture(scope="module", params=["avx512", "avx2", "sse4", "neon"])
def swap(request):
    try:
        device = tdl.Device(f"cpu:{request.param}")
    except tdl.Error as error:
        pytest.skip(str(error))
    return tdl.compile(SOURCE).swap.on(device)


@pytest.mark.parametrize("dtype", [np.uint8, np.float32, np.float64])
def test_rows_with_gaps_are_read_and_written_in_their_places(swap, dtype):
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

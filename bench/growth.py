"""How the algorithms' time depends on the keys, and how time and memory grow with size.

python -m bench.growth keys [TYPE]
python -m bench.growth sizes [ALGORITHM]
"""

import sys
import time
from collections.abc import Callable
from ctypes import c_int, c_int64, c_void_p

import numpy as np

from bench import binding
from bench.binding import Array
from bench.peers import Call
from bench.rows.algorithms import searcher, sorter, summer

SIZE = 10_000_000
BYTES_PEAK, BYTES_IN_USE = 4, 5
RANDOM = np.random.default_rng(1)

DISTRIBUTIONS: dict[str, Callable[[], Array]] = {
    "uniform": lambda: RANDOM.random(SIZE) * 1e9,
    "normal": lambda: RANDOM.standard_normal(SIZE) * 1e6,
    "rounded normal": lambda: np.round(RANDOM.standard_normal(SIZE) * 3),
    "narrow normal": lambda: 1e6 + RANDOM.standard_normal(SIZE) * 100,
    "log-normal": lambda: np.minimum(RANDOM.lognormal(5, 3, SIZE), 2e9),
    "Zipf": lambda: np.minimum(RANDOM.zipf(1.5, SIZE), 2e9),
    "sorted": lambda: np.arange(SIZE),
    "reversed": lambda: np.arange(SIZE)[::-1],
    "permutation": lambda: RANDOM.permutation(SIZE),
    "sawtooth": lambda: np.arange(SIZE) % 65536,
    "constant": lambda: np.ones(SIZE),
    "16 values": lambda: (RANDOM.random(16) * 1e9)[RANDOM.integers(16, size=SIZE)],
    "one outlier": lambda: np.append(RANDOM.random(SIZE - 1) * 1e5, 2e9),
}


def milliseconds(call: Call, repeats: int = 3) -> float:
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return 1e3 * float(np.median(times[1:]))


def compare_keys(dtype: str = "float32") -> None:
    indices = np.empty(SIZE, np.int64)
    print(f"{SIZE:.0e} {dtype}: ms, and the ratio to uniform keys")
    first = None
    for name, make in DISTRIBUTIONS.items():
        keys = np.ascontiguousarray(make(), dtype)
        times = np.array(
            [
                milliseconds(sorter("tdl_sort", keys, keys)),
                milliseconds(sorter("tdl_argsort", indices, keys)),
            ]
        )
        first = times if first is None else first
        ratios = times / first
        print(
            f"{name:16} sort {times[0]:6.1f} {ratios[0]:5.2f}   "
            f"argsort {times[1]:6.1f} {ratios[1]:5.2f}"
        )


def compare_sizes(algorithm: str = "sort") -> None:
    """The peak only rises, so each algorithm takes a process of its own."""
    peak = binding.function("tdl_device_stat", c_int64, c_void_p, c_int)
    base = 2 * SIZE if algorithm == "running-sum" else SIZE
    for size in (base, 10 * base):
        x = RANDOM.random(size, np.float32)
        indices = np.empty(size, np.int64)
        if algorithm == "running-sum":
            call = summer(x)
        elif algorithm == "sorted-search":
            table = np.sort(x[: size // 10])
            call = searcher(indices, table, x)
        else:
            call = sorter(f"tdl_{algorithm}", x if algorithm == "sort" else indices, x)
        held = peak(binding.device(), BYTES_IN_USE)
        spent = milliseconds(call, 1 if size > base else 3)
        used = peak(binding.device(), BYTES_PEAK) - held
        print(f"{algorithm} of {size:.0e} f32: {spent:.1f} ms, {used / size:.2f} bytes an element")


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3) or sys.argv[1] not in ("keys", "sizes"):
        sys.exit(__doc__)
    (compare_keys if sys.argv[1] == "keys" else compare_sizes)(*sys.argv[2:])

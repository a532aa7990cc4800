"""Running sums, sorts and sorted search. Each Treadle call makes a new array, as NumPy's does."""

import ctypes
from collections.abc import Callable
from ctypes import c_bool, c_int, c_void_p
from functools import partial
from typing import Any

import numpy as np

from bench import binding, native, peers
from bench.binding import Array
from bench.peers import Call
from bench.row import Row, aligned, empty


def producer(like: Array, make: Callable[[], int]) -> Call:
    """Each call frees the last result, evaluates a new one, and gives a view of its memory."""
    free = binding.function("tdl_free", None, c_void_p)
    data = binding.function("tdl_data", c_void_p, c_void_p)
    memory = ctypes.c_char * like.nbytes
    result = None

    def call() -> Array:
        nonlocal result
        free(result)
        result = make()
        return np.frombuffer(memoryview(memory.from_address(data(result))), like.dtype)

    return call


def sorter(name: str, like: Array, keys: Array) -> Call:
    sort = binding.function(name, c_void_p, c_void_p, c_int, c_bool)
    return producer(like, partial(sort, binding.wrap(keys), 0, False))


def summer(x: Array) -> Call:
    scan = binding.function("tdl_cumulative_sum", c_void_p, c_void_p, c_int)
    return producer(x, partial(scan, binding.wrap(x), 0))


def searcher(like: Array, table: Array, queries: Array) -> Call:
    parameters = (c_void_p, binding.Value, c_bool, c_void_p)
    search = binding.function("tdl_searchsortedv", c_void_p, *parameters)
    return producer(like, partial(search, binding.wrap(table), binding.value(queries), False, None))


class RunningSum(Row):
    name = "running-sum"
    title = "Running sum of 2e7 f32"
    target = 1.5
    kernel = "running_sum"
    absolute_tolerance = 2  # The sums wander to about 1e3, and peers keep one running f32.

    def __init__(self) -> None:
        self.x = self.uniform(20_000_000, -1, 1)
        self.out = empty(self.x.size, np.float32)
        self.inputs = (self.x,)
        self.sizes = (self.x.size,)

    def answer(self) -> Array:
        return np.cumsum(self.x, dtype=np.float64)

    def treadle(self) -> Call:
        return summer(self.x)

    def c_serial(self) -> Call:
        library = native.c_library(self.source(".c"))
        return native.caller(library, "running_sum_serial", (*self.arguments(), *self.sizes))

    def contenders(self) -> dict[str, Callable[[], Call | None]]:
        return {**super().contenders(), "c_serial": self.c_serial}

    def numpy(self) -> Call:
        return partial(np.cumsum, self.x, out=self.out)

    def jax(self) -> Call:
        import jax.numpy as jnp

        return peers.jax_call(jnp.cumsum, self.out, self.inputs)

    def torch(self) -> Call:
        import torch

        out, x = peers.tensors(self.arguments())
        return partial(torch.cumsum, x, 0, out=out)


class Sort(Row):
    """JAX takes seconds over these, and is left out."""

    name = "sort"
    title = "Sort of 1e7 f32"
    target = 1.5
    relative_tolerance = 0
    most_rounds = 7

    def __init__(self) -> None:
        self.x = self.uniform(10_000_000)
        self.out = empty(self.x.size, np.float32)
        self.inputs = (self.x,)

    def bytes_moved(self) -> None:
        return None

    def answer(self) -> Array:
        return np.sort(self.x)

    def treadle(self) -> Call:
        return sorter("tdl_sort", self.out, self.x)

    def c(self, *flags: str) -> None:
        return None

    def numpy(self) -> Call:
        def sort() -> None:
            self.out[...] = self.x
            self.out.sort()

        return sort

    def torch(self) -> Call:
        import torch

        (x,) = peers.tensors(self.inputs)
        return lambda: torch.sort(x).values


class Argsort(Sort):
    """Treadle's is stable, and NumPy's fastest is not, so the keys that they select are checked."""

    name = "argsort"
    title = "Argsort of 1e7 f32"
    target = 3

    def __init__(self) -> None:
        super().__init__()
        self.out = empty(self.x.size, np.int64)

    def check_result(self, returned: Any) -> None:
        super().check_result(self.x[np.asarray(returned)])

    def treadle(self) -> Call:
        return sorter("tdl_argsort", self.out, self.x)

    def numpy(self) -> Call:
        return partial(np.argsort, self.x)

    def torch(self) -> Call:
        import torch

        return partial(torch.argsort, *peers.tensors(self.inputs))


class SortedSearch(Row):
    name = "sorted-search"
    title = "Search for 1e7 f32 among 1e6"
    target = 3
    most_rounds = 3

    def __init__(self) -> None:
        self.table = aligned(np.sort(self.uniform(1_000_000)))
        self.queries = self.uniform(10_000_000)
        self.out = empty(self.queries.size, np.int64)
        self.inputs = (self.table, self.queries)

    def bytes_moved(self) -> None:
        return None

    def answer(self) -> Array:
        return np.searchsorted(self.table, self.queries)

    def treadle(self) -> Call:
        return searcher(self.out, self.table, self.queries)

    def c(self, *flags: str) -> None:
        return None

    def numpy(self) -> Call:
        return self.answer

    def jax(self) -> Call:
        import jax.numpy as jnp

        return peers.jax_call(jnp.searchsorted, self.out.astype(np.int32), self.inputs)

    def torch(self) -> Call:
        import torch

        return partial(torch.searchsorted, *peers.tensors(self.inputs))

"""Histograms and scatter-adds. Peers that can do so keep a private copy for each thread."""

from functools import partial
from typing import Any

import numpy as np

from bench import peers, settings
from bench.binding import Array
from bench.peers import Call
from bench.row import Row, aligned, empty


class Histogram(Row):
    name = "histogram"
    title = "Histogram of 2e7 i32 keys in 256 bins"
    target = 1
    kernel = "histogram"

    def __init__(self) -> None:
        self.out = empty(256, np.int32)
        self.keys = aligned(self.random.integers(self.out.size, size=20_000_000, dtype=np.int32))
        self.inputs = (self.keys,)
        self.sizes = (self.keys.size, self.out.size)

    def answer(self) -> Array:
        return np.bincount(self.keys, minlength=self.out.size)

    def numpy(self) -> Call:
        return self.answer

    def jax(self) -> Call:
        import jax.numpy as jnp

        def histogram(keys: Any) -> Any:
            return jnp.zeros(self.out.size, jnp.int32).at[keys].add(1, mode="promise_in_bounds")

        return peers.jax_call(histogram, self.out, self.inputs)

    def torch(self) -> Call:
        import torch

        return partial(torch.bincount, *peers.tensors(self.inputs), minlength=self.out.size)

    def numba(self) -> Call:
        from numba import prange

        def histogram(counts: Any, keys: Any, parts: int) -> None:
            private = np.zeros((parts, counts.size), np.int32)
            for part in prange(parts):
                mine = private[part]
                for key in keys[keys.size * part // parts : keys.size * (part + 1) // parts]:
                    mine[np.uint32(key)] += 1
            counts[:] = private.sum(axis=0)

        return partial(peers.numba_jit(histogram), *self.arguments(), settings.thread_count())

    def taichi(self) -> Call:
        import taichi as ti

        array: Any = ti.types.ndarray()
        parts, size = settings.thread_count(), self.keys.size
        share = -(-size // parts)

        @ti.kernel
        def histogram(counts: array, keys: array, private: array):
            ti.loop_config(block_dim=1)
            for part in range(parts):
                for k in range(counts.shape[0]):
                    private[part, k] = 0
                for i in range(share * part, ti.min(size, share * (part + 1))):
                    private[part, keys[i]] = private[part, keys[i]] + 1  # += would be atomic.
            for k in counts:
                counts[k] = 0
                for part in range(parts):
                    counts[k] = counts[k] + private[part, k]

        private = empty((parts, self.out.size), np.int32)
        return peers.taichi_call(histogram, (*self.arguments(), private))

    def warp(self) -> Call:
        import warp as wp

        def histogram(counts: wp.array[int], keys: wp.array[int]) -> None:
            wp.atomic_add(counts, keys[wp.tid()], 1)

        return peers.warp_call(histogram, self.keys.size, self.arguments(), zeroed=self.out)


class ScatterAdd(Row):
    name = "scatter-add"
    title = "Scatter-add of 4e6 f32 into 65,536 sums"
    target = 1
    kernel = "scatter_add"

    def __init__(self) -> None:
        self.out = empty(65536, np.float32)
        self.keys = aligned(self.random.integers(self.out.size, size=4_000_000, dtype=np.int32))
        self.values = self.uniform(self.keys.size)
        self.inputs = (self.keys, self.values)
        self.sizes = (self.keys.size, self.out.size)

    def answer(self) -> Array:
        return np.bincount(self.keys, self.values, minlength=self.out.size)

    def numpy(self) -> Call:
        return self.answer

    def jax(self) -> Call:
        import jax.numpy as jnp

        def scatter_add(keys: Any, values: Any) -> Any:
            sums = jnp.zeros(self.out.size, jnp.float32)
            return sums.at[keys].add(values, mode="promise_in_bounds")

        return peers.jax_call(scatter_add, self.out, self.inputs)

    def torch(self) -> Call:
        sums, keys, values = peers.tensors(self.arguments())
        return lambda: sums.zero_().index_add_(0, keys, values)

    def numba(self) -> Call:
        from numba import prange

        def scatter_add(sums: Any, keys: Any, values: Any, parts: int) -> None:
            private = np.zeros((parts, sums.size), np.float32)
            for part in prange(parts):
                start, stop = keys.size * part // parts, keys.size * (part + 1) // parts
                mine, my_keys, my_values = private[part], keys[start:stop], values[start:stop]
                for i in range(my_keys.size):
                    mine[np.uint32(my_keys[i])] += my_values[i]
            for k in prange(sums.size):
                sums[k] = private[:, k].sum()

        return partial(peers.numba_jit(scatter_add), *self.arguments(), settings.thread_count())

    def taichi(self) -> Call:
        import taichi as ti

        array: Any = ti.types.ndarray()
        parts, size = settings.thread_count(), self.keys.size
        share = -(-size // parts)

        @ti.kernel
        def scatter_add(sums: array, keys: array, values: array, private: array):
            ti.loop_config(block_dim=1)
            for part in range(parts):
                for k in range(sums.shape[0]):
                    private[part, k] = 0
                for i in range(share * part, ti.min(size, share * (part + 1))):
                    private[part, keys[i]] = private[part, keys[i]] + values[i]
            for k in sums:
                sums[k] = 0
                for part in range(parts):
                    sums[k] = sums[k] + private[part, k]

        private = empty((parts, self.out.size), np.float32)
        return peers.taichi_call(scatter_add, (*self.arguments(), private))

    def warp(self) -> Call:
        import warp as wp

        def scatter_add(sums: wp.array[float], keys: wp.array[int], values: wp.array[float]):
            i = wp.tid()
            wp.atomic_add(sums, keys[i], values[i])

        return peers.warp_call(scatter_add, self.keys.size, self.arguments(), zeroed=self.out)

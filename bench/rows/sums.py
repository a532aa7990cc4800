"""Sums over whole arrays."""

from functools import partial
from typing import Any

import numpy as np

from bench import peers
from bench.peers import Call
from bench.row import FormulaRow, empty

SIZE = 20_000_000
BLOCK = 4000  # Warp adds up this many elements between atomics.


class Sum(FormulaRow):
    name = "sum"
    title = "Sum of 2e7 f32"
    target = 1.15
    kernel = "sum"
    relative_tolerance = 2e-3  # Several peers keep only a few running f32 sums.
    input_count = 1

    def __init__(self) -> None:
        self.out = empty((), np.float32)
        self.inputs = tuple(self.uniform(SIZE) for _ in range(self.input_count))
        self.sizes = (SIZE,)

    def formula(self, xp: Any, *inputs: Any) -> Any:
        return xp.sum(inputs[0])

    def numba(self) -> Call:
        from numba import prange

        def add_up(x: Any) -> Any:
            total = np.float32(0)
            for i in prange(x.size):
                total += x[i]
            return total

        return partial(peers.numba_jit(add_up), *self.inputs)

    def taichi(self) -> Call:
        import taichi as ti

        array: Any = ti.types.ndarray()

        @ti.kernel
        def add_up(x: array) -> float:
            total = ti.f64(0.0)  # Its one running sum for each thread would stall in f32.
            for i in x:
                total += x[i]
            return total

        return partial(add_up, *self.inputs)

    def warp(self) -> Call:
        import warp as wp

        def add_up(total: wp.array[float], x: wp.array[float]) -> None:
            start = wp.tid() * BLOCK
            part = wp.float32(0)
            for i in range(start, start + BLOCK):
                part += x[i]
            wp.atomic_add(total, 0, part)

        arguments = (self.out.reshape(1), *self.inputs)
        return peers.warp_call(add_up, SIZE // BLOCK, arguments, zeroed=self.out)


class SquaredDistance(Sum):
    name = "sum-of-squares"
    title = "Sum of (x - y)^2 over 2e7 f32"
    kernel = "squared_distance"
    input_count = 2

    def formula(self, xp: Any, *inputs: Any) -> Any:
        x, y = inputs
        return xp.sum((x - y) ** 2)

    def torch(self) -> Call:
        import torch

        return partial(torch.nn.functional.mse_loss, *peers.tensors(self.inputs), reduction="sum")

    def numba(self) -> Call:
        from numba import prange

        def add_up(x: Any, y: Any) -> Any:
            total = np.float32(0)
            for i in prange(x.size):
                total += (x[i] - y[i]) * (x[i] - y[i])
            return total

        return partial(peers.numba_jit(add_up), *self.inputs)

    def taichi(self) -> Call:
        import taichi as ti

        array: Any = ti.types.ndarray()

        @ti.kernel
        def add_up(x: array, y: array) -> float:
            total = ti.f64(0.0)
            for i in x:
                total += (x[i] - y[i]) ** 2
            return total

        return partial(add_up, *self.inputs)

    def warp(self) -> Call:
        import warp as wp

        def add_up(total: wp.array[float], x: wp.array[float], y: wp.array[float]) -> None:
            start = wp.tid() * BLOCK
            part = wp.float32(0)
            for i in range(start, start + BLOCK):
                part += (x[i] - y[i]) * (x[i] - y[i])
            wp.atomic_add(total, 0, part)

        arguments = (self.out.reshape(1), *self.inputs)
        return peers.warp_call(add_up, SIZE // BLOCK, arguments, zeroed=self.out)

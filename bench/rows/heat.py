"""A five-point stencil."""

from functools import partial
from typing import Any

import numpy as np

from bench import peers
from bench.binding import Argument
from bench.peers import Call
from bench.row import FormulaRow, empty

SIDE = 2048


class Heat(FormulaRow):
    name = "heat"
    title = "Five-point heat step, 2048 x 2048 f32"
    target = 1.1
    kernel = "heat"
    absolute_tolerance = 1e-6

    def __init__(self) -> None:
        self.sizes = (SIDE, SIDE)
        self.grid = empty(self.sizes, np.float32)
        self.out = self.grid[1:-1, 1:-1]
        self.inputs = (self.uniform(self.sizes), 0.2)

    def arguments(self) -> tuple[Argument, ...]:
        return (self.grid, *self.inputs)

    def formula(self, xp: Any, *inputs: Any) -> Any:
        u, rate = inputs
        around = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]
        return u[1:-1, 1:-1] + rate * (around - 4 * u[1:-1, 1:-1])

    def numba(self) -> Call:
        from numba import prange

        def heat(v: Any, u: Any, rate: float) -> None:
            h, w = u.shape
            for i in prange(1, h - 1):
                for j in range(1, w - 1):
                    around = u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1]
                    v[i, j] = u[i, j] + np.float32(rate) * (around - np.float32(4) * u[i, j])

        return partial(peers.numba_jit(heat), *self.arguments())

    def taichi(self) -> Call:
        import taichi as ti

        array: Any = ti.types.ndarray()

        @ti.kernel
        def heat(v: array, u: array, rate: float):
            for i in range(1, SIDE - 1):
                for j in range(1, SIDE - 1):
                    around = u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1]
                    v[i, j] = u[i, j] + rate * (around - 4 * u[i, j])

        return peers.taichi_call(heat, self.arguments())

    def warp(self) -> Call:
        import warp as wp

        def heat(v: wp.array2d[float], u: wp.array2d[float], rate: float) -> None:
            row, column = wp.tid()
            i, j = row + 1, column + 1
            around = u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1]
            v[i, j] = u[i, j] + rate * (around - 4.0 * u[i, j])

        return peers.warp_call(heat, self.out.shape, self.arguments())

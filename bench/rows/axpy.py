"""a x + y: a stream through memory."""

from functools import partial
from typing import Any

import numpy as np

from bench import peers
from bench.peers import Call
from bench.row import FormulaRow, empty


class Axpy(FormulaRow):
    name = "axpy"
    title = "a x + y into a third array, 2e7 f32"
    target = 1.25
    kernel = "axpy"

    def __init__(self, size: int = 20_000_000) -> None:
        self.out = empty(size, np.float32)
        self.inputs = (2.5, self.uniform(size), self.uniform(size))
        self.sizes = (size,)

    def formula(self, xp: Any, *inputs: Any) -> Any:
        a, x, y = inputs
        return a * x + y

    def numpy(self) -> Call:
        a, x, y = self.inputs
        return lambda: np.add(np.multiply(x, a, out=self.out), y, out=self.out)

    def torch(self) -> Call:
        import torch

        z, a, x, y = peers.tensors(self.arguments())
        return partial(torch.add, y, x, alpha=a, out=z)

    def numba(self) -> Call:
        from numba import prange

        def axpy(z: Any, a: float, x: Any, y: Any) -> None:
            scale = np.float32(a)
            for i in prange(z.size):
                z[i] = scale * x[i] + y[i]

        return partial(peers.numba_jit(axpy), *self.arguments())

    def taichi(self) -> Call:
        import taichi as ti

        array: Any = ti.types.ndarray()

        @ti.kernel
        def axpy(z: array, a: float, x: array, y: array):
            for i in z:
                z[i] = a * x[i] + y[i]

        return peers.taichi_call(axpy, self.arguments())

    def warp(self) -> Call:
        import warp as wp

        def axpy(z: wp.array[float], a: float, x: wp.array[float], y: wp.array[float]) -> None:
            i = wp.tid()
            z[i] = a * x[i] + y[i]

        return peers.warp_call(axpy, self.sizes, self.arguments())

    def pocl(self) -> Call:
        grid = ([self.out.size // 256], [256])
        return peers.pocl_call(self.source(".cl"), self.kernel, self.arguments(), *grid)

"""Sums along one axis of a matrix. Treadle's side is the array operation tdl_sum."""

from ctypes import c_void_p
from functools import partial
from typing import Any

import numpy as np

from bench import binding, peers, settings
from bench.peers import Call
from bench.row import FormulaRow, empty

SIDE = 4096


class AxisSum(FormulaRow):
    target = 1.1
    axis: int

    def __init__(self) -> None:
        self.sizes = (SIDE, SIDE)
        self.x = self.uniform(self.sizes)
        self.out = empty(SIDE, np.float32)
        self.inputs = (self.x,)

    def formula(self, xp: Any, *inputs: Any) -> Any:
        return xp.sum(inputs[0], axis=self.axis)

    def treadle(self) -> Call:
        tdl_sum = binding.function("tdl_sum", c_void_p, c_void_p, binding.Shape)
        expression = partial(tdl_sum, binding.wrap(self.x), binding.shape([self.axis]))
        return binding.assigner(self.out, expression)


class ColumnSums(AxisSum):
    name = "sum-first-axis"
    title = "Sum along the first axis, 4096 x 4096 f32"
    kernel = "sum_down_columns"
    axis = 0

    def numba(self) -> Call:
        from numba import prange

        def add_up(x: Any, parts: int) -> Any:
            h, w = x.shape
            private = np.zeros((parts, w), np.float32)
            for part in prange(parts):
                for i in range(h * part // parts, h * (part + 1) // parts):
                    for j in range(w):
                        private[part, j] += x[i, j]
            return private.sum(axis=0)

        return partial(peers.numba_jit(add_up), self.x, settings.thread_count())


class RowSums(AxisSum):
    name = "sum-last-axis"
    title = "Sum along the last axis, 4096 x 4096 f32"
    kernel = "sum_along_rows"
    axis = 1

    def numba(self) -> Call:
        from numba import prange

        def add_up(sums: Any, x: Any) -> None:
            h, w = x.shape
            for i in prange(h):
                total = np.float32(0)
                for j in range(w):
                    total += x[i, j]
                sums[i] = total

        return partial(peers.numba_jit(add_up), *self.arguments())

"""Joins and a transposed copy. Treadle's side is tdl_concat or tdl_transpose, assigned to `out`."""

from collections.abc import Sequence
from ctypes import c_char_p, c_void_p
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bench import binding, native, peers, settings
from bench.binding import Array
from bench.peers import Call
from bench.row import FormulaRow, aligned, empty


def joiner(name: str, out: Array, inputs: Sequence[Array], axis: int) -> Call:
    source = Path(__file__).with_name("joins_in_treadle.c")
    include, linking = f"-I{settings.ROOT}/include", (binding.library()._name,)
    join = native.c_library(source, include, linking=linking)[name]
    target = c_void_p(binding.wrap(out))
    handles = (c_void_p * len(inputs))(*map(binding.wrap, inputs))

    def call() -> None:
        if join(target, handles, axis):
            raise binding.TreadleError(binding.function("tdl_error", c_char_p)().decode())

    return call


class ExpressionJoin(FormulaRow):
    target = 1.5
    part: tuple[int, int]
    axis: int

    def __init__(self) -> None:
        h, w = self.sizes = self.part
        self.x = self.uniform(self.part)
        self.out = empty((h, 4 * w) if self.axis else (4 * h, w), np.float32)
        self.inputs = (self.x,)

    def formula(self, xp: Any, *inputs: Any) -> Any:
        (x,) = inputs
        return xp.concatenate([x + 1, x * 2, 3 - x, x * x], axis=self.axis)

    def treadle(self) -> Call:
        return joiner("join_expressions", self.out, [self.x], self.axis)

    def numba(self) -> Call:
        from numba import prange

        def join(out: Any, x: Any) -> None:
            rows, _, width = out.shape
            for i in prange(rows):
                for j in range(width):
                    v = x[i, j]
                    out[i, 0, j] = v + np.float32(1)
                    out[i, 1, j] = v * np.float32(2)
                    out[i, 2, j] = np.float32(3) - v
                    out[i, 3, j] = v * v

        def join_vectors(out: Any, x: Any) -> None:
            for i in prange(x.size):
                v = x[i]
                out[0, i] = v + np.float32(1)
                out[1, i] = v * np.float32(2)
                out[2, i] = np.float32(3) - v
                out[3, i] = v * v

        h, w = self.part
        if self.axis == 1 and w > 1:
            return partial(peers.numba_jit(join), self.out.reshape(h, 4, w), self.x)
        out = self.out.T if self.axis == 1 else self.out.reshape(4, -1)
        return partial(peers.numba_jit(join_vectors), out, self.x.ravel())


class ColumnsOnFirstAxis(ExpressionJoin):
    name = "join-columns-first"
    title = "Join of four expressions, (1e6, 1) f32, first axis"
    kernel, part, axis = "join_rows", (10**6, 1), 0


class ColumnsOnLastAxis(ExpressionJoin):
    name = "join-columns-last"
    title = "Join of four expressions, (1e6, 1) f32, last axis"
    kernel, part, axis = "join_columns", (10**6, 1), 1


class SquaresOnFirstAxis(ExpressionJoin):
    name = "join-squares-first"
    title = "Join of four expressions, 1000 x 1000 f32, first axis"
    kernel, part, axis = "join_rows", (1000, 1000), 0


class SquaresOnLastAxis(ExpressionJoin):
    name = "join-squares-last"
    title = "Join of four expressions, 1000 x 1000 f32, last axis"
    kernel, part, axis = "join_columns", (1000, 1000), 1


class ByteColumns(FormulaRow):
    name = "join-bytes"
    title = "Join of four u8 columns, (1e6, 1)"
    target = 1
    kernel = "join_bytes"

    def __init__(self) -> None:
        self.sizes = (10**6,)
        self.columns: list[Array] = [
            aligned(self.random.integers(0, 256, (*self.sizes, 1)), np.uint8) for _ in range(4)
        ]
        self.out = empty((*self.sizes, 4), np.uint8)
        self.inputs = tuple(self.columns)

    def formula(self, xp: Any, *inputs: Any) -> Any:
        return xp.concatenate(inputs, axis=1)

    def treadle(self) -> Call:
        return joiner("join_stored", self.out, self.columns, 1)


class Transpose(FormulaRow):
    name = "transpose"
    title = "Transposed copy, 4096 x 4096 f32"
    target = 1.5
    kernel = "transpose"

    def __init__(self) -> None:
        self.sizes = (4096,)
        self.x = self.uniform(self.sizes * 2)
        self.out = empty(self.x.shape, np.float32)
        self.inputs = (self.x,)

    def formula(self, xp: Any, *inputs: Any) -> Any:
        return inputs[0].T

    def numpy(self) -> Call:
        return partial(np.copyto, self.out, self.x.T)

    def torch(self) -> Call:
        out, x = peers.tensors(self.arguments())
        return partial(out.copy_, x.T)

    def treadle(self) -> Call:
        transpose = binding.function("tdl_transpose", c_void_p, c_void_p)
        return binding.assigner(self.out, partial(transpose, binding.wrap(self.x)))

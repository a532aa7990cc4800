"""Treadle's Python package: the cost of a call, and NumPy-style code."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from bench import settings
from bench.binding import Array
from bench.peers import Call
from bench.row import Row, aligned
from bench.rows.axpy import Axpy


def package() -> ModuleType:
    sys.path.insert(0, str(settings.BUILD / "python"))
    import treadle

    return treadle


def repeated(call: Call, count: int) -> Call:
    def calls() -> Any:
        for _ in range(count - 1):
            call()
        return call()

    return calls


class PythonLaunch(Axpy):
    name = "python-launch"
    title = "A warm launch on 16 elements from Python, each library on its own arrays"
    target = 1.5
    in_mean = False
    launches = 1000
    rivals: tuple[str, ...] = ("treadle", "torch", "numba", "jax", "taichi", "warp")

    def __init__(self) -> None:
        super().__init__(size=16)

    def source(self, suffix: str) -> Path:
        return super().source(suffix).with_stem("axpy")

    def contenders(self) -> dict[str, Callable[[], Call | None]]:
        return {name: getattr(self, name) for name in self.rivals}

    def bytes_moved(self) -> None:
        return None

    def time_turn(self, call: Call) -> float:
        return super().time_turn(repeated(call, self.launches)) / self.launches

    def treadle(self) -> Call:
        tdl = package()
        arguments = [
            tdl.from_dlpack(x) if isinstance(x, np.ndarray) else x for x in self.arguments()
        ]
        return partial(tdl.load(self.source(".tdl")).axpy, *arguments)


class PythonLaunchOnNumPy(PythonLaunch):
    name = "python-launch-numpy"
    title = "The same launch on NumPy's arrays"
    target = 1
    rivals = ("treadle", "numba", "taichi")

    def treadle(self) -> Call:
        return partial(package().load(self.source(".tdl")).axpy, *self.arguments())


class StencilLoop(Row):
    name = "python-stencil-large"
    title = "A NumPy-style stencil loop with slice assignments, 2048 x 2048 f64, beside NumPy"
    target = 3
    in_mean = False
    side = 2048
    steps = 2

    def __init__(self) -> None:
        self.start = self.random.random((self.side, self.side))
        self.out = aligned(self.start)

    def advance(self, u: Any) -> Any:
        for _ in range(self.steps):
            u[1:-1, 1:-1] = 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])
        return u

    def answer(self) -> Array:
        return np.asarray(self.advance(self.start.copy()))

    def bytes_moved(self) -> int | None:
        return 2 * self.steps * self.start.nbytes

    def treadle(self) -> Call:
        return partial(self.advance, package().asarray(self.start))

    def numpy(self) -> Call:
        return partial(self.advance, aligned(self.start))


class SmallStencilLoop(StencilLoop):
    name = "python-stencil-small"
    title = "The same loop on 64 x 64"
    target = 1
    side = 64
    steps = 100

    def bytes_moved(self) -> None:
        return None

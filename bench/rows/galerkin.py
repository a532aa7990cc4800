"""One right-hand side of the Euler equations of examples/galerkin, on a mesh with mortars."""

from pathlib import Path

import numpy as np
from numpy.polynomial import Polynomial

from bench import binding, native
from bench.binding import Array
from bench.peers import Call
from bench.row import Row, aligned, empty

SOURCE = Path(__file__).resolve().parents[2] / "examples/galerkin/euler.tdl"
NODES = np.array([-1, -(5**-0.5), 5**-0.5, 1])
WEIGHTS = np.array([1, 5, 5, 1]) / 6


def operators() -> Array:
    """The five matrices of galerkin.c."""
    basis = [Polynomial.fit(NODES, unit, 3).convert() for unit in np.eye(4)]
    derivative = np.array([-p.deriv()(NODES) * WEIGHTS for p in basis]) / WEIGHTS[:, None]
    mass = np.array([[(p * q).integ(lbnd=-1)(1) for q in basis] for p in basis])
    to_half = [np.array([p((NODES + side) / 2) for p in basis]).T for side in (-1, 1)]
    from_half = [np.linalg.solve(mass, half.T @ mass) / 2 for half in to_half]
    return aligned([derivative, *to_half, *from_half])


def mesh(cells: int) -> tuple[Array, Array, Array]:
    """The tables of scheme.tdl for [0, 2]^2, with the elements of the right half split in four."""
    large = np.arange(cells * cells // 2).reshape(cells // 2, cells)
    small = large.size + np.arange(2 * cells * cells).reshape(cells, 2 * cells)
    elements, interfaces = [], []
    for numbers, side, left in ((large, 2 / cells, 0), (small, 1 / cells, 1)):
        for i, j in np.ndindex(numbers.shape):
            elements.append((left + (i + 0.5) * side, (j + 0.5) * side, side))
        interfaces += [(a, b, 0) for a, b in zip(numbers[:-1].flat, numbers[1:].flat, strict=True)]
        north = np.roll(numbers, -1, axis=1)
        interfaces += [(a, b, 1) for a, b in zip(numbers.flat, north.flat, strict=True)]
    mortars = [
        (large[side - 1, j], small[-side, 2 * j], small[-side, 2 * j + 1], 0, side)
        for side in (0, 1)
        for j in range(cells)
    ]
    return aligned(elements), aligned(np.array(interfaces), np.int32), aligned(mortars, np.int32)


class Galerkin(Row):
    name = "galerkin"
    title = "Galerkin right-hand side, Euler, 10240 elements"
    target = 2
    kernel = "rates"
    relative_tolerance = 1e-9
    absolute_tolerance = 1e-9

    def __init__(self, cells: int = 64) -> None:
        tables = mesh(cells)
        self.sizes = tuple(len(table) for table in tables)
        self.out = empty((self.sizes[0], 4, 4, 4), np.float64)
        u = aligned([2, 2, 2, 4] + 0.1 * self.random.random(self.out.shape))
        self.inputs = (u, *tables, 0.25)
        traces = (empty((self.sizes[k], 2 * k, 4, 4), np.float64) for k in (1, 2))
        self.workspace = (operators(), empty(self.out.shape, np.float64), *traces)

    def bytes_moved(self) -> None:
        return None

    def answer(self) -> Array:
        self.c()()
        return self.out.copy()

    def check(self, call: Call) -> None:
        _ = self.expected  # Computing it overwrites `out`.
        super().check(call)

    def treadle(self) -> Call:
        return binding.launcher(binding.load_kernel(SOURCE, self.kernel), self.arguments())

    def c(self, *flags: str) -> Call:
        library = native.c_library(self.source(".c"), *flags)
        arguments = (*self.arguments(), *self.workspace, *self.sizes)
        return native.caller(library, self.kernel, arguments)

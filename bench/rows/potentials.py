"""The arithmetic kernels of the AcceleratedKernels.jl benchmarks, on interleaved xyz points."""

from functools import cached_property, partial
from typing import Any

import numpy as np

from bench import peers
from bench.binding import Array
from bench.peers import Call
from bench.row import FormulaRow, empty

SIZE = 10_000_000


def squared_length(p: Any) -> Any:
    """By columns, which every array library does faster than a sum along the short axis."""
    return p[:, 0] * p[:, 0] + p[:, 1] * p[:, 1] + p[:, 2] * p[:, 2]


class Potential(FormulaRow):
    target = 1.5
    relative_tolerance = 1e-3
    absolute_tolerance = 1e-5
    sizes = (SIZE,)

    @cached_property
    def well_conditioned(self) -> Array:
        """The points away from the function's jump, where rounding cannot change the answer."""
        raise NotImplementedError

    def wrong_elements(self, result: Array) -> Array:
        return np.asarray(super().wrong_elements(result) & self.well_conditioned)


class RadialBasis(Potential):
    name = "radial-basis"
    title = "Radial basis function of 1e7 points, f32"
    kernel = "radial_basis"

    def __init__(self) -> None:
        self.out = empty(SIZE, np.float32)
        self.inputs = (self.uniform((SIZE, 3)),)

    def formula(self, xp: Any, *inputs: Any) -> Any:
        return xp.exp(-1 / (1 - xp.sqrt(squared_length(inputs[0]))))

    @cached_property
    def well_conditioned(self) -> Array:
        return np.asarray(abs(squared_length(self.inputs[0]) - 1) > 0.1)

    def numba(self) -> Call:
        from numba import prange

        def radial_basis(out: Any, p: Any) -> None:
            one = np.float32(1)
            for i in prange(out.size):
                x, y, z = p[i, 0], p[i, 1], p[i, 2]
                out[i] = np.exp(-one / (one - np.sqrt(x * x + y * y + z * z)))

        return partial(peers.numba_jit(radial_basis), *self.arguments())

    def taichi(self) -> Call:
        import taichi as ti

        array: Any = ti.types.ndarray()
        points: Any = ti.types.ndarray(ti.math.vec3)

        @ti.kernel
        def radial_basis(out: array, p: points):
            for i in out:
                out[i] = ti.exp(-1 / (1 - p[i].norm()))

        return peers.taichi_call(radial_basis, self.arguments())

    def warp(self) -> Call:
        import warp as wp

        def radial_basis(out: wp.array[float], p: wp.array2d[float]) -> None:
            i = wp.tid()
            out[i] = wp.exp(-1.0 / (1.0 - wp.length(wp.vec3(p[i, 0], p[i, 1], p[i, 2]))))

        return peers.warp_call(radial_basis, SIZE, self.arguments())


class LennardJonesGauss(Potential):
    name = "lennard-jones-gauss"
    title = "Lennard-Jones-Gauss potential of 1e7 pairs of points, f32"
    kernel = "lennard_jones_gauss"

    def __init__(self) -> None:
        self.out = empty(SIZE, np.float32)
        self.inputs = (self.uniform((SIZE, 3), 0, 10), self.uniform((SIZE, 3), 0, 10))

    def formula(self, xp: Any, *inputs: Any) -> Any:
        square = squared_length(inputs[0] - inputs[1])
        r, sixth = xp.sqrt(square), 1 / (square * square * square)
        near = 4 * (sixth * sixth - sixth) + 0.5 * xp.exp(-0.5 * (r - 1.5) ** 2)
        return xp.where(r < 3, near, 0)

    @cached_property
    def well_conditioned(self) -> Array:
        return np.asarray(abs(squared_length(self.inputs[0] - self.inputs[1]) - 9) > 1e-3)

    def numba(self) -> Call:
        from numba import prange

        zero, half, one, centre, four = map(np.float32, (0, 0.5, 1, 1.5, 4))

        def energies(out: Any, a: Any, b: Any) -> None:
            for i in prange(out.size):
                x, y, z = a[i, 0] - b[i, 0], a[i, 1] - b[i, 1], a[i, 2] - b[i, 2]
                square = x * x + y * y + z * z
                energy = zero
                if square < 9:
                    offset, sixth = np.sqrt(square) - centre, one / (square * square * square)
                    energy = four * (sixth * sixth - sixth) + half * np.exp(-half * offset * offset)
                out[i] = energy

        return partial(peers.numba_jit(energies), *self.arguments())

    def taichi(self) -> Call:
        import taichi as ti

        array: Any = ti.types.ndarray()
        points: Any = ti.types.ndarray(ti.math.vec3)

        @ti.kernel
        def energies(out: array, a: points, b: points):
            for i in out:
                r = (a[i] - b[i]).norm()
                energy = 0.0
                if r < 3:
                    sixth = 1 / r**6
                    energy = 4 * (sixth * sixth - sixth) + 0.5 * ti.exp(-0.5 * (r - 1.5) ** 2)
                out[i] = energy

        return peers.taichi_call(energies, self.arguments())

    def warp(self) -> Call:
        import warp as wp

        def energies(out: wp.array[float], a: wp.array2d[float], b: wp.array2d[float]) -> None:
            i = wp.tid()
            square = wp.length_sq(wp.vec3(a[i, 0] - b[i, 0], a[i, 1] - b[i, 1], a[i, 2] - b[i, 2]))
            energy = wp.float32(0)
            if square < 9.0:
                offset, sixth = wp.sqrt(square) - 1.5, 1.0 / (square * square * square)
                energy = 4.0 * (sixth * sixth - sixth) + 0.5 * wp.exp(-0.5 * offset * offset)
            out[i] = energy

        return peers.warp_call(energies, SIZE, self.arguments())

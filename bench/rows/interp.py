"""Linear interpolation in a table of 300 sines. Treadle runs examples/interp.tdl."""

from collections.abc import Callable
from ctypes import c_size_t, c_void_p
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bench import binding, peers, settings
from bench.binding import Array
from bench.peers import Call
from bench.row import FormulaRow, aligned, empty


class Interpolation(FormulaRow):
    name = "interp-ordered"
    title = "Interpolation of 2.5e6 f64 queries in rising runs"
    target = 1.5
    kernel = "interp"
    relative_tolerance = 0
    absolute_tolerance = 1e-12
    shuffled = False

    def __init__(self, repeats: int = 500) -> None:
        self.x = aligned(np.tile(np.linspace(0, 3.14, 5000), repeats))
        if self.shuffled:
            self.random.shuffle(self.x)
        self.knots = aligned(np.linspace(0.01, 3.15, 300))
        self.values = aligned(np.sin(self.knots))
        self.out = empty(self.x.size, np.float64)
        self.inputs = (self.x, self.knots, self.values)
        self.sizes = (self.x.size, self.knots.size)

    def source(self, suffix: str) -> Path:
        return settings.ROOT / "examples/interp.tdl" if suffix == ".tdl" else super().source(suffix)

    def answer(self) -> Array:
        return np.asarray(np.interp(self.x, self.knots, self.values, 0, 0))

    def formula(self, xp: Any, *inputs: Any) -> Any:
        """Several times as fast as jax.numpy.interp, which searches for the knot."""
        x, knots, values = inputs
        lo, hi, m = knots[0], knots[-1], knots.shape[0]
        k = xp.clip(xp.asarray((x - lo) * ((m - 1) / (hi - lo)), dtype=xp.int32), 0, m - 2)
        knot, value = knots[k], values[k]
        inside = value + (values[k + 1] - value) * (x - knot) / (knots[k + 1] - knot)
        return xp.where((x < lo) | (x > hi), 0, inside)

    def numpy(self) -> Call:
        return super().numpy() if self.shuffled else self.answer

    def numba(self) -> Call:
        from numba import prange

        def interp(y: Any, x: Any, knots: Any, values: Any) -> None:
            lo, hi, m = knots[0], knots[-1], knots.size
            scale = (m - 1) / (hi - lo)
            for i in prange(x.size):
                v = x[i]
                k = min(max(int((v - lo) * scale), 0), m - 2)
                slope = (values[k + 1] - values[k]) / (knots[k + 1] - knots[k])
                inside = values[k] + slope * (v - knots[k])
                y[i] = 0 if v < lo or v > hi else inside

        return partial(peers.numba_jit(interp), *self.arguments())

    def taichi(self) -> Call:
        import taichi as ti

        array: Any = ti.types.ndarray()

        @ti.kernel
        def interp(y: array, x: array, knots: array, values: array):
            m = knots.shape[0]
            lo, hi = knots[0], knots[m - 1]
            scale = (m - 1) / (hi - lo)
            for i in x:
                v = x[i]
                k = ti.min(ti.max(int((v - lo) * scale), 0), m - 2)
                slope = (values[k + 1] - values[k]) / (knots[k + 1] - knots[k])
                y[i] = ti.select(v < lo or v > hi, 0, values[k] + slope * (v - knots[k]))

        return peers.taichi_call(interp, self.arguments())

    def warp(self) -> Call:
        import warp as wp

        array: Any = wp.array[wp.float64]

        def interp(y: array, x: array, knots: array, values: array) -> None:
            i = wp.tid()
            m = knots.shape[0]
            v, lo, hi = x[i], knots[0], knots[m - 1]
            k = wp.clamp(int((v - lo) * (wp.float64(m - 1) / (hi - lo))), 0, m - 2)
            slope = (values[k + 1] - values[k]) / (knots[k + 1] - knots[k])
            y[i] = wp.where(v < lo or v > hi, wp.float64(0), values[k] + slope * (v - knots[k]))

        return peers.warp_call(interp, self.x.size, self.arguments())

    def pocl(self) -> Call:
        arguments = (*self.arguments(), *self.sizes)
        group_size = 160 if self.x.size % 160 == 0 else 200
        grid = ([self.x.size // group_size], [group_size])
        return peers.pocl_call(self.source(".cl"), self.kernel, arguments, *grid)


class ShuffledInterpolation(Interpolation):
    name = "interp-shuffled"
    title = "Interpolation of 2.5e6 f64 queries in random order"
    shuffled = True


class RawInterpolation(ShuffledInterpolation):
    name = "interp-raw"
    title = "The shuffled interpolation as a raw kernel, beside Treadle's own foreach"
    target = 0.95
    in_mean = False

    def contenders(self) -> dict[str, Callable[[], Call | None]]:
        return {"treadle": self.other_form, "foreach form": self.treadle}

    def other_form(self) -> Call:
        kernel = binding.load_kernel(self.source(".tdl"), "interp_raw")
        return binding.launcher(kernel, self.arguments(), [-(-self.x.size // 256)], [256])


class MappedInterpolation(RawInterpolation):
    name = "interp-map"
    title = "The shuffled interpolation as a mapped function, beside Treadle's own foreach"

    def other_form(self) -> Call:
        interp_at = binding.load_function(self.source(".tdl"), "interp_at")
        values = (binding.Value * 5)(*map(binding.value, (*self.inputs, 0.0, 0.0)))
        tdl_map = binding.function("tdl_mapv", c_void_p, c_void_p, c_void_p, c_size_t)
        return binding.assigner(self.out, partial(tdl_map, interp_at, values, len(values)))

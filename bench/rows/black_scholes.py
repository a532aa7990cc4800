"""Black-Scholes option prices: a square root, a logarithm and three exponentials an element."""

from functools import partial
from typing import Any

import numpy as np

from bench import peers
from bench.peers import Call
from bench.row import FormulaRow, empty

SIZE = 4_000_000

# Abramowitz and Stegun's formula 26.2.17 for the normal distribution.
P, DENSITY = 0.2316419, 0.3989422804
B1, B2, B3, B4, B5 = 0.31938153, -0.356563782, 1.781477937, -1.821255978, 1.330274429


class BlackScholes(FormulaRow):
    name = "black-scholes"
    title = "Black-Scholes call prices, 4e6 f32"
    target = 1.5
    kernel = "black_scholes"
    absolute_tolerance = 1e-4

    def __init__(self) -> None:
        self.out = empty(SIZE, np.float32)
        ranges = ((5, 30), (1, 100), (0.25, 10))
        self.inputs = (*(self.uniform(SIZE, low, high) for low, high in ranges), 0.02, 0.3)
        self.sizes = (SIZE,)

    def formula(self, xp: Any, *inputs: Any) -> Any:
        def normal_below(d: Any) -> Any:
            k = 1 / (1 + P * xp.abs(d))
            series = k * (B1 + k * (B2 + k * (B3 + k * (B4 + k * B5))))
            tail = DENSITY * xp.exp(-0.5 * d * d) * series
            return xp.where(d > 0, 1 - tail, tail)

        spot, strike, years, rate, volatility = inputs
        width = volatility * xp.sqrt(years)
        d = (xp.log(spot / strike) + rate * years) / width + 0.5 * width
        return spot * normal_below(d) - strike * xp.exp(-rate * years) * normal_below(d - width)

    def numba(self) -> Call:
        from numba import prange

        # Numba would take Python's own numbers as f64.
        one, half, p, density = map(np.float32, (1, 0.5, P, DENSITY))
        b1, b2, b3, b4, b5 = map(np.float32, (B1, B2, B3, B4, B5))

        def prices(out: Any, spot: Any, strike: Any, years: Any, r: float, v: float) -> None:
            def normal_below(d: Any) -> Any:
                k = one / (one + p * abs(d))
                series = k * (b1 + k * (b2 + k * (b3 + k * (b4 + k * b5))))
                tail = density * np.exp(-half * d * d) * series
                return one - tail if d > 0 else tail

            rate, volatility = np.float32(r), np.float32(v)
            for i in prange(out.size):
                width = volatility * np.sqrt(years[i])
                d = (np.log(spot[i] / strike[i]) + rate * years[i]) / width + half * width
                discounted = strike[i] * np.exp(-rate * years[i])
                out[i] = spot[i] * normal_below(d) - discounted * normal_below(d - width)

        return partial(peers.numba_jit(prices), *self.arguments())

    def taichi(self) -> Call:
        import taichi as ti

        array: Any = ti.types.ndarray()

        @ti.func
        def normal_below(d: float) -> float:
            k = 1 / (1 + P * ti.abs(d))
            series = k * (B1 + k * (B2 + k * (B3 + k * (B4 + k * B5))))
            tail = DENSITY * ti.exp(-0.5 * d * d) * series
            return ti.select(d > 0, 1 - tail, tail)

        @ti.kernel
        def prices(out: array, spot: array, strike: array, years: array, rate: float, v: float):
            for i in out:
                width = v * ti.sqrt(years[i])
                d = (ti.log(spot[i] / strike[i]) + rate * years[i]) / width + 0.5 * width
                discounted = strike[i] * ti.exp(-rate * years[i])
                out[i] = spot[i] * normal_below(d) - discounted * normal_below(d - width)

        return peers.taichi_call(prices, self.arguments())

    def warp(self) -> Call:
        import warp as wp

        array: Any = wp.array[float]

        @wp.func
        def normal_below(d: float) -> float:
            k = 1.0 / (1.0 + P * wp.abs(d))
            series = k * (B1 + k * (B2 + k * (B3 + k * (B4 + k * B5))))
            tail = DENSITY * wp.exp(-0.5 * d * d) * series
            return wp.where(d > 0.0, 1.0 - tail, tail)

        def prices(out: array, spot: array, strike: array, years: array, rate: float, v: float):
            i = wp.tid()
            width = v * wp.sqrt(years[i])
            d = (wp.log(spot[i] / strike[i]) + rate * years[i]) / width + 0.5 * width
            discounted = strike[i] * wp.exp(-rate * years[i])
            out[i] = spot[i] * normal_below(d) - discounted * normal_below(d - width)

        return peers.warp_call(prices, SIZE, self.arguments())

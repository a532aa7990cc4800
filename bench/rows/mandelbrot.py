"""The Mandelbrot set: arithmetic under divergent control flow."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from bench import peers
from bench.binding import Array
from bench.peers import Call
from bench.row import Row, empty

SIDE = 1024
LIMIT = 256
FUSED_STEPS = 16


def advance(x: Any, y: Any, counts: Any, cx: Any, cy: Any) -> tuple[Any, Any, Any]:
    """One step of every point, for the array libraries. An escaped point never comes back."""
    return x * x - y * y + cx, 2 * x * y + cy, counts + (x * x + y * y <= 4)


class Mandelbrot(Row):
    name = "mandelbrot"
    title = "Mandelbrot set, 1024 x 1024 points, 256 steps, f32"
    target = 5
    kernel = "mandelbrot"

    def __init__(self) -> None:
        self.out = empty((SIDE, SIDE), np.int32)
        self.inputs = (LIMIT,)
        self.sizes = (SIDE, SIDE)
        offsets = np.arange(SIDE, dtype=np.float32) * (3 / SIDE)
        self.cx, self.cy = np.meshgrid(offsets - 2, offsets - 1.5)

    def bytes_moved(self) -> None:
        return None

    def answer(self) -> Array:
        """Drops each point as it escapes, which is also NumPy's fastest way."""
        counts = np.full(SIDE * SIDE, LIMIT, np.int32)
        points, cx, cy = np.arange(counts.size), self.cx.ravel(), self.cy.ravel()
        x, y = np.zeros_like(cx), np.zeros_like(cy)
        for step in range(LIMIT):
            xx, yy = x * x, y * y
            x, y = xx - yy + cx, 2 * x * y + cy
            stays = xx + yy <= 4
            counts[points[~stays]] = step
            points, cx, cy, x, y = (part[stays] for part in (points, cx, cy, x, y))
        return counts.reshape(SIDE, SIDE)

    def wrong_elements(self, result: Array) -> Array:
        """Orbits near the edge are chaotic, so a fused multiply-add changes a few counts."""
        differs = super().wrong_elements(result)
        return differs if differs.mean() > 0.005 else np.zeros_like(differs)

    def numpy(self) -> Call:
        return self.answer

    def jax(self) -> Call:
        import jax
        import jax.numpy as jnp

        def count(cx: Any, cy: Any) -> Any:
            start = (jnp.zeros_like(cx), jnp.zeros_like(cy), jnp.zeros(cx.shape, jnp.int32))
            step = partial(advance, cx=cx, cy=cy)
            return jax.lax.fori_loop(0, LIMIT, lambda _, state: step(*state), start)[2]

        return peers.jax_call(count, self.out, (self.cx, self.cy))

    def with_torch(self, prepare: Callable[[Any], Any]) -> Call:
        import torch

        cx, cy = peers.tensors((self.cx, self.cy))

        def several_steps(x: Any, y: Any, counts: Any) -> tuple[Any, Any, Any]:
            for _ in range(FUSED_STEPS):
                x, y, counts = advance(x, y, counts, cx, cy)
            return x, y, counts

        steps = prepare(several_steps)

        def call() -> Any:
            state = torch.zeros_like(cx), torch.zeros_like(cy), torch.zeros_like(cx).int()
            for _ in range(LIMIT // FUSED_STEPS):
                state = steps(*state)
            return state[2]

        return call

    def torch(self) -> Call:
        return self.with_torch(lambda function: function)

    def torch_compile(self) -> Call:
        import torch

        return self.with_torch(torch.compile)

    def numba(self) -> Call:
        from numba import prange

        def mandelbrot(counts: Any, limit: int) -> None:
            h, w = counts.shape
            for turn in prange(h):
                i = turn * 389 % h  # Spreads the slow middle rows over the threads.
                for j in range(w):
                    cx, cy = np.float32(-2 + j * (3 / w)), np.float32(-1.5 + i * (3 / h))
                    x, y, steps = np.float32(0), np.float32(0), 0
                    while steps < limit and x * x + y * y <= np.float32(4):
                        x, y, steps = x * x - y * y + cx, (x + x) * y + cy, steps + 1
                    counts[i, j] = steps

        return partial(peers.numba_jit(mandelbrot), *self.arguments())

    def taichi(self) -> Call:
        import taichi as ti

        array: Any = ti.types.ndarray()

        @ti.kernel
        def mandelbrot(counts: array, limit: int):
            ti.loop_config(block_dim=SIDE)
            for i, j in ti.ndrange(SIDE, SIDE):
                cx, cy = -2 + j * (3 / SIDE), -1.5 + i * (3 / SIDE)
                x, y, steps = 0.0, 0.0, 0
                while steps < limit and x * x + y * y <= 4:
                    x, y, steps = x * x - y * y + cx, 2 * x * y + cy, steps + 1
                counts[i, j] = steps

        return peers.taichi_call(mandelbrot, self.arguments())

    def warp(self) -> Call:
        import warp as wp

        def mandelbrot(counts: wp.array2d[int], limit: int) -> None:
            i, j = wp.tid()
            cx = -2.0 + float(j) * (3.0 / float(SIDE))
            cy = -1.5 + float(i) * (3.0 / float(SIDE))
            x, y, steps = wp.float32(0), wp.float32(0), wp.int32(0)
            while steps < limit and x * x + y * y <= 4.0:
                following = x * x - y * y + cx
                y = 2.0 * x * y + cy
                x = following
                steps += 1
            counts[i, j] = steps

        return peers.warp_call(mandelbrot, self.sizes, self.arguments())

"""Kernels written for groups and barriers, beside the same kernels on PoCL."""

import numpy as np

from bench import binding, peers
from bench.binding import Array
from bench.peers import Call
from bench.row import Row, empty


class RawRow(Row):
    target = 4
    groups: tuple[int, ...]
    group_size: tuple[int, ...]

    def treadle(self) -> Call:
        kernel = binding.load_kernel(self.source(".tdl"), self.kernel)
        return binding.launcher(kernel, self.arguments(), self.groups, self.group_size)

    def pocl(self) -> Call:
        arguments, grid = (*self.arguments(), *self.sizes), (self.groups, self.group_size)
        return peers.pocl_call(self.source(".cl"), self.kernel, arguments, *grid)


class TreeSum(RawRow):
    name = "raw-reduction"
    title = "Tree reduction in groups of 256, 2e7 f32"
    kernel = "tree_sum"

    def __init__(self) -> None:
        self.x = self.uniform(20_000_000)
        self.groups, self.group_size = (self.x.size // 256,), (256,)
        self.out = empty(self.groups, np.float32)
        self.inputs = (self.x,)
        self.sizes = (self.x.size,)

    def answer(self) -> Array:
        return np.asarray(self.x.reshape(-1, 256).sum(axis=1, dtype=np.float64))


class TiledProduct(RawRow):
    name = "raw-product"
    title = "Matrix product in 16 x 16 tiles, 512 x 512 x 512 f32"
    kernel = "tiled_product"

    def __init__(self) -> None:
        side = 512
        self.a, self.b = self.uniform((side, side)), self.uniform((side, side))
        self.groups, self.group_size = (side // 16, side // 16), (16, 16)
        self.out = empty((side, side), np.float32)
        self.inputs = (self.a, self.b)
        self.sizes = (side,)

    def bytes_moved(self) -> None:
        return None

    def answer(self) -> Array:
        return np.asarray(self.a.astype(np.float64) @ self.b)

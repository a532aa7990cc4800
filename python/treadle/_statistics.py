"""Reductions, which fuse with what feeds them, and running sums and products.

`axis` is one axis, several, or None for all. With `keepdims`, reduced axes stay, with extent 1.
"""

from collections.abc import Sequence
from typing import Any

from treadle import _core
from treadle._array import Array
from treadle._manipulation import only_axis

Axes = int | Sequence[int] | None

# The values of tdl_aggregation.
_SUM, _PROD, _MIN, _MAX, _ARGMIN, _ARGMAX, _MEAN, _VAR, _STD, _ANY, _ALL, _NONZERO = range(1, 13)


def sum(x: Array, /, *, axis: Axes = None, dtype: Any = None, keepdims: bool = False) -> Array:
    """The sum, as accurate as a pairwise one. Integers add up in 64 bits, or in `dtype`."""
    return _core.aggregate(_SUM, x, axis, keepdims, dtype, 0)


def prod(x: Array, /, *, axis: Axes = None, dtype: Any = None, keepdims: bool = False) -> Array:
    """The product. Integers multiply in 64 bits unless `dtype` is given."""
    return _core.aggregate(_PROD, x, axis, keepdims, dtype, 0)


def min(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """The least element, or NaN if there is one."""
    return _core.aggregate(_MIN, x, axis, keepdims, None, 0)


def max(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """The greatest element, or NaN if there is one."""
    return _core.aggregate(_MAX, x, axis, keepdims, None, 0)


def argmin(x: Array, /, *, axis: int | None = None, keepdims: bool = False) -> Array:
    """The index of the first least element; without an axis, in the flattened array."""
    return _core.aggregate(_ARGMIN, x, axis, keepdims, None, 0)


def argmax(x: Array, /, *, axis: int | None = None, keepdims: bool = False) -> Array:
    """The index of the first greatest element; without an axis, in the flattened array."""
    return _core.aggregate(_ARGMAX, x, axis, keepdims, None, 0)


def mean(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """The arithmetic mean."""
    return _core.aggregate(_MEAN, x, axis, keepdims, None, 0)


def var(
    x: Array, /, *, axis: Axes = None, correction: float = 0.0, keepdims: bool = False
) -> Array:
    """The variance, dividing by the count less `correction`."""
    return _core.aggregate(_VAR, x, axis, keepdims, None, correction)


def std(
    x: Array, /, *, axis: Axes = None, correction: float = 0.0, keepdims: bool = False
) -> Array:
    """The standard deviation: the square root of `var`."""
    return _core.aggregate(_STD, x, axis, keepdims, None, correction)


def any(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """Whether some element is not zero."""
    return _core.aggregate(_ANY, x, axis, keepdims, None, 0)


def all(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """Whether no element is zero."""
    return _core.aggregate(_ALL, x, axis, keepdims, None, 0)


def count_nonzero(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """How many elements are not zero."""
    return _core.aggregate(_NONZERO, x, axis, keepdims, None, 0)


def cumulative_sum(
    x: Array, /, *, axis: int | None = None, dtype: Any = None, include_initial: bool = False
) -> Array:
    """The running sum along an axis. With `include_initial`, it starts with an extra 0."""
    return _core.cumulative(_SUM, x, only_axis(x, axis), dtype, include_initial)


def cumulative_prod(
    x: Array, /, *, axis: int | None = None, dtype: Any = None, include_initial: bool = False
) -> Array:
    """The running product along an axis. With `include_initial`, it starts with an extra 1."""
    return _core.cumulative(_PROD, x, only_axis(x, axis), dtype, include_initial)

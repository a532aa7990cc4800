"""Data types, and the functions that ask about them."""

import builtins
import math
from typing import Any, NamedTuple

from treadle import _core


class DType:
    """The type of an array's elements. There is one instance of each, such as treadle.float32."""

    __slots__ = ("itemsize", "kind", "name")

    def __init__(self, name: str, kind: str, itemsize: int) -> None:
        self.name = name
        self.kind = kind  # As in NumPy: b, i, u, f or c.
        self.itemsize = itemsize

    def __repr__(self) -> str:
        return f"treadle.{self.name}"

    def __str__(self) -> str:
        return self.name

    def __reduce__(self) -> tuple[Any, ...]:
        return to_dtype, (self.name,)


bool = DType("bool", "b", 1)
int8, int16, int32, int64 = (DType(f"int{8 * size}", "i", size) for size in (1, 2, 4, 8))
uint8, uint16, uint32, uint64 = (DType(f"uint{8 * size}", "u", size) for size in (1, 2, 4, 8))
float16, float32, float64 = (DType(f"float{8 * size}", "f", size) for size in (2, 4, 8))
bfloat16 = DType("bfloat16", "f", 2)
complex64, complex128 = (DType(f"complex{8 * size}", "c", size) for size in (8, 16))

# In the order of tdl_dtype.
DTYPES = (
    *(bool, int8, int16, int32, int64, uint8, uint16, uint32, uint64),
    *(float16, bfloat16, float32, float64, complex64, complex128),
)
OF_PYTHON_TYPE: dict[type, DType] = {
    builtins.bool: bool,
    int: int64,
    float: float64,
    complex: complex128,
}
KINDS = {
    "bool": "b",
    "signed integer": "i",
    "unsigned integer": "u",
    "integral": "iu",
    "real floating": "f",
    "complex floating": "c",
    "numeric": "iufc",
}

_NAMED = {f"{dtype.kind}{8 * dtype.itemsize}": dtype for dtype in DTYPES[1:]}
_NAMED |= {"f16": float16, "bf16": bfloat16} | {dtype.name: dtype for dtype in DTYPES}


def to_dtype(given: object) -> DType:
    """Also takes a name ("float32" or "f32"), a Python type, or another library's data type."""
    if isinstance(given, DType):
        return given
    if isinstance(given, type) and given in OF_PYTHON_TYPE:
        return OF_PYTHON_TYPE[given]
    name = given.__name__ if isinstance(given, type) else getattr(given, "name", given)
    found = _NAMED.get(str(name).removeprefix("torch."))
    if found is None:
        raise TypeError(f"{given!r} is not one of Treadle's data types")
    return found


def _dtype_of(given: object) -> DType:
    return given.dtype if isinstance(given, _core.Array) else to_dtype(given)


def result_type(*arrays_and_dtypes: object) -> DType:
    """The data type that arrays, data types and Python numbers promote to."""
    return _core.result_type(*arrays_and_dtypes)


def can_cast(from_: object, to: DType, /) -> builtins.bool:
    """Whether promotion can take a data type, or an array's, to `to`."""
    return result_type(_dtype_of(from_), to) is to_dtype(to)


def isdtype(dtype: DType, kind: DType | str | tuple[DType | str, ...]) -> builtins.bool:
    """Whether `dtype` is, or is of, `kind`: a data type, a word such as "integral", or a tuple."""
    if isinstance(kind, tuple):
        return any(isdtype(dtype, one) for one in kind)
    if not isinstance(kind, str):
        return to_dtype(dtype) is to_dtype(kind)
    if kind not in KINDS:
        raise ValueError(f"kind must be one of {', '.join(map(repr, KINDS))}, not {kind!r}")
    return to_dtype(dtype).kind in KINDS[kind]


class FloatInfo(NamedTuple):
    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    dtype: DType


class IntegerInfo(NamedTuple):
    bits: int
    max: int
    min: int
    dtype: DType


# The bits of the fraction, and the largest exponent.
_FLOAT_FORMATS = {float16: (10, 15), bfloat16: (7, 127), float32: (23, 127), float64: (52, 1023)}


def finfo(type: object, /) -> FloatInfo:
    """The limits of a floating-point data type, or of an array's."""
    dtype = _dtype_of(type)
    dtype = {complex64: float32, complex128: float64}.get(dtype, dtype)
    if dtype not in _FLOAT_FORMATS:
        raise ValueError(f"finfo takes a floating-point type, not {dtype}")
    fraction, exponent = _FLOAT_FORMATS[dtype]
    eps = 2.0**-fraction
    largest = math.ldexp(2 - eps, exponent)
    return FloatInfo(8 * dtype.itemsize, eps, largest, -largest, 2.0 ** (1 - exponent), dtype)


def iinfo(type: object, /) -> IntegerInfo:
    """The limits of an integer data type, or of an array's."""
    dtype = _dtype_of(type)
    if dtype.kind not in "iu":
        raise ValueError(f"iinfo takes an integer type, not {dtype}")
    bits = 8 * dtype.itemsize
    least = -(1 << (bits - 1)) if dtype.kind == "i" else 0
    return IntegerInfo(bits, least + (1 << bits) - 1, least, dtype)

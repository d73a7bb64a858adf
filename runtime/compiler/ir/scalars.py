"""The IR's types. Integers have no sign: operations do, and values are held unsigned."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

# A value for many lanes at once: a NumPy scalar, or an array that broadcasts to their shape.
Lanewise: TypeAlias = Any


@dataclass(frozen=True, eq=False, repr=False)
class Scalar:
    name: str
    dtype: np.dtype[Any]
    size: int  # bytes in memory

    @property
    def bits(self) -> int:
        return 8 * self.size

    @property
    def is_float(self) -> bool:
        return self.dtype.kind == "f"

    @property
    def is_integer(self) -> bool:
        return self.dtype.kind == "u"

    def __repr__(self) -> str:
        return self.name


BOOL = Scalar("bool", np.dtype(np.bool_), 4)
I8, I16, I32, I64 = (Scalar(f"i{8 * n}", np.dtype(f"u{n}"), n) for n in (1, 2, 4, 8))
F16, F32, F64 = (Scalar(f"f{8 * n}", np.dtype(f"f{n}"), n) for n in (2, 4, 8))

INTEGERS = {scalar.bits: scalar for scalar in (I8, I16, I32, I64)}
FLOATS = {scalar.bits: scalar for scalar in (F16, F32, F64)}

_SIGNED = {n: np.dtype(f"i{n}") for n in (1, 2, 4, 8)}


def signed(value: Lanewise) -> Lanewise:
    """The same bits as two's complement."""
    dtype = _SIGNED[value.itemsize]
    return value.view(dtype) if value.ndim else dtype.type(value)

"""The specification's "Precision of Individual Operations", as arithmetic on error bounds.

Where a precision is "inherited from" a formula, evaluating that formula on `Bound`s gives the true
result and the error that a driver is allowed.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from vkscope.cts_subset import expect
from vkscope.cts_subset.cases.operands import Array
from vkscope.cts_subset.cases.shader import Shader


def ulp(size: Any, dtype: np.dtype[Any]) -> Array:
    """Infinite beyond the type's range; never less than what flushing a denormal loses."""
    info = np.finfo(dtype)
    spacing = np.ldexp(np.longdouble(info.eps), np.frexp(size)[1] - 1)
    return np.where(size < info.tiny, info.tiny, np.where(size < info.max, spacing, np.inf))


@dataclass(frozen=True)
class Bound:
    value: Array
    error: Array
    dtype: np.dtype[Any]

    @staticmethod
    def exactly(values: Array) -> "Bound":
        return Bound(values.astype(np.longdouble), np.zeros(values.shape), values.dtype)

    def by_width(self, half: Any, otherwise: Any) -> Any:
        return half if self.dtype == np.float16 else otherwise

    def apply(
        self, function: Callable[..., Any], *others: Any, ulps: Any = None, absolute: Any = 0
    ) -> "Bound":
        """A function that is monotonic within the bounds; correctly rounded unless `ulps` says."""
        operands = [self] + [
            other if isinstance(other, Bound) else Bound.exactly(np.array(other))
            for other in others
        ]
        value = function(*(operand.value for operand in operands))
        corners = product(
            *((each.value - each.error, each.value + each.error) for each in operands)
        )
        spread = np.max([abs(function(*corner) - value) for corner in corners], axis=0)
        # Double precision need only be as good as single.
        dtype = self.dtype if ulps is None else self.by_width(self.dtype, np.dtype(np.float32))
        rounding = (1 if ulps is None else ulps) * ulp(abs(value) + spread, dtype)
        return Bound(value, spread + rounding + absolute, self.dtype)

    def __add__(self, other: Any) -> "Bound":
        return self.apply(np.add, other)

    def __sub__(self, other: Any) -> "Bound":
        return self.apply(np.subtract, other)

    def __mul__(self, other: Any) -> "Bound":
        return self.apply(np.multiply, other)

    def __truediv__(self, other: Any) -> "Bound":
        return self.apply(np.divide, other, ulps=2.5)

    def __neg__(self) -> "Bound":
        return replace(self, value=-self.value)

    def __getitem__(self, index: Any) -> "Bound":
        return Bound(self.value[index], self.error[index], self.dtype)

    def sum(self, axis: int = -1) -> "Bound":
        """Added up in any order."""
        rounding = ulp((abs(self.value) + self.error).sum(axis), self.dtype)
        error = self.error.sum(axis) + (self.value.shape[axis] - 1) * rounding
        return Bound(self.value.sum(axis), error, self.dtype)


def exp(x: Bound, function: Callable[..., Any] = np.exp) -> Bound:
    return x.apply(function, ulps=x.by_width(1, 3) + 2 * abs(x.value))


def log(x: Bound, function: Callable[..., Any] = np.log) -> Bound:
    near_one = (x.value >= 0.5) & (x.value <= 2)
    return x.apply(function, ulps=3 * ~near_one, absolute=near_one * x.by_width(2**-7, 2**-21))


def sine(x: Bound, function: Callable[..., Any] = np.sin) -> Bound:
    return x.apply(function, ulps=0, absolute=x.by_width(2**-7, 2**-11))


def arctangent(y: Bound, x: Any = 1.0) -> Bound:
    return y.apply(np.arctan2, x, ulps=y.by_width(5, 4096))


def inverse_root(x: Bound) -> Bound:
    return x.apply(lambda value: 1 / np.sqrt(value), ulps=2)


def root(x: Bound) -> Bound:
    return inverse_root(x).apply(np.reciprocal, ulps=2.5)


def dot(x: Bound, y: Bound) -> Bound:
    return (x * y).sum()


def approximate(
    shader: Shader, instruction: str, formula: Callable[..., Bound], *operands: Array
) -> None:
    """Check an instruction wherever its formula's error has a bound."""
    with np.errstate(all="ignore"):
        bound = formula(*map(Bound.exactly, operands))
        nearest = bound.value.astype(bound.dtype)
        within = bound.error + abs(nearest - bound.value)
    bounded = np.isfinite(within)
    expect.that(bounded.mean() > 0.3, f"the operands of {instruction} leave little to compare")
    shader.check(instruction, *operands, gives=nearest, within=within, where=bounded)

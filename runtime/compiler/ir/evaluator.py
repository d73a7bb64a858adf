"""The calculator that works on NumPy arrays."""

import math
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.evaluation import Evaluate
from vkscope.runtime.compiler.ir.numbers import Calculator, Deferred, Number, Numbers, content
from vkscope.runtime.compiler.ir.scalars import (
    BOOL,
    FLOATS,
    I32,
    INTEGERS,
    Lanewise,
    Scalar,
    signed,
)

_content = lru_cache(maxsize=1024)(content)


@cache
def scalar_of(dtype: np.dtype[Any]) -> Scalar:
    if dtype.kind == "b":
        return BOOL
    return (FLOATS if dtype.kind == "f" else INTEGERS)[8 * dtype.itemsize]


@cache
def _evaluator(name: str, result: Scalar) -> Evaluate:
    return op.named(name).evaluator(result)


class Evaluator(Calculator):
    """Computes at once, on NumPy scalars and arrays that broadcast. Callers silence warnings."""

    def number(self, lanes: Lanewise) -> Number:
        scalar = scalar_of(lanes.dtype)
        lanes = lanes if lanes.ndim else lanes[()]
        return Number(
            self, scalar, lanes if lanes.dtype is scalar.dtype else lanes.view(scalar.dtype)
        )

    def constant(self, scalar: Scalar, number: float) -> Number:
        # The cache would take a negative zero for the other.
        return Number(
            self, scalar, _content(scalar, number) if number else scalar.dtype.type(number)
        )

    def known(self, number: Number) -> Lanewise:
        lanes = number.held
        if not lanes.ndim:
            return lanes
        if number.type is BOOL and np.count_nonzero(lanes) in (0, lanes.size):
            return np.bool_(lanes.size and lanes.item(0))
        return None

    def compute(self, name: str, operands: Numbers, result: Scalar) -> Number:
        evaluate = _evaluator(name, result)
        if len(operands) == 2:  # Most are, and this is a draw's inner loop.
            return Number(self, result, evaluate(operands[0].held, operands[1].held))
        return Number(self, result, evaluate(*[each.held for each in operands]))

    def clamp(self, value: Number, low: Number, high: Number) -> Number:
        if value.held.ndim and not value.type.is_float:
            clipped = signed(value.held).clip(signed(low.held), signed(high.held))
            return Number(self, value.type, clipped.view(value.type.dtype))
        if value.held.ndim and not (low.held.ndim or high.held.ndim) and high.held > 0:
            # Clipping is much faster than selecting, and differs only in NaNs and zeros' signs.
            clipped = value.held.clip(low.held, high.held)
            if low.held == 0:
                clipped += low.held
            if not math.isnan(clipped.min(initial=0)):
                return Number(self, value.type, clipped)
        return super().clamp(value, low, high)

    def look_up(self, table: NDArray[Any], index: Number) -> Number:
        return self.number(table.take(index.held, mode="clip"))

    def either(self, condition: Number, chosen: Deferred, otherwise: Deferred) -> Numbers:
        if (known := self.known(condition)) is not None:
            return chosen() if known else otherwise()
        return [condition.select(a, b) for a, b in zip(chosen(), otherwise(), strict=True)]

    def where_needed(self, is_needed: Number, compute: Deferred, idle: Numbers) -> Numbers:
        return compute() if is_needed.held.any() else idle

    def repeat(
        self, count: Number, values: Numbers, step: Callable[[Number, Numbers], Numbers]
    ) -> Numbers:
        for number in range(count.held.max()):
            index = self.constant(I32, number)
            pairs = zip(step(index, values), values, strict=True)
            values = [(index < count).select(new, old) for new, old in pairs]
        return values

    def call(
        self, function: Callable[..., Sequence[Lanewise]], operands: Numbers, types: list[Scalar]
    ) -> Numbers:
        results = call_flat(function, [each.held for each in operands])
        return [self.number(each) for each in results]


def call_flat(
    function: Callable[..., Sequence[Lanewise]], operands: Sequence[Lanewise]
) -> list[Lanewise]:
    arrays = np.broadcast_arrays(*operands)
    results = function(*[each.ravel() for each in arrays])
    return [each.reshape(arrays[0].shape)[()] for each in results]


EVALUATOR = Evaluator()

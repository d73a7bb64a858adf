"""Whole-number division that rounds up."""

from typing import Any, TypeVar, cast

Whole = TypeVar("Whole")  # an integer, or an array of them


def divide_up(number: Whole, divisor: Any) -> Whole:
    return cast(Whole, (number + divisor - 1) // divisor)


def round_up(size: int, unit: int) -> int:
    return divide_up(size, unit) * unit

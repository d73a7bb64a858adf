"""The form of the IR.

A program is one flat list, in which markers nest, so that no pass recurses:

    block L … end_block -> results    lanes leave a block only by an exit, and meet at its end
    exit L (values)                   the values become the results of the enclosing block L
    if (condition) … end_if           lanes whose condition equals `detail` enter, and must exit
    loop (initial) -> carried … end_loop (next)       repeats until every lane has exited

`if`/`else`, `switch`, `break`, `continue` and `return` are all made of these. A value is visible
only inside the construct that defines it, so exits are the only way out for data as well as lanes.
Nothing but a closing marker follows an exit or a loop.
"""

from __future__ import annotations

import itertools
from dataclasses import dataclass, field
from typing import TypeAlias, TypeVar

from vkscope.runtime.compiler.ir import details, stages
from vkscope.runtime.compiler.ir.distribution import Product
from vkscope.runtime.compiler.ir.operations import Operation
from vkscope.runtime.compiler.ir.scalars import Lanewise, Scalar
from vkscope.runtime.compiler.spirv import instruction as spirv

Origin: TypeAlias = spirv.Instruction
_serials = itertools.count(1)


def next_serial() -> int:
    """Greater than the serial of every value so far."""
    return next(_serials)


class Value:
    __slots__ = ("constant", "serial", "type")

    def __init__(self, scalar: Scalar, constant: Lanewise = None) -> None:
        self.type = scalar
        self.constant = constant  # a NumPy scalar. No instruction defines a constant.
        self.serial = next(_serials)


class Label:
    """Names a block, for its exits."""

    __slots__ = ()


# An `if` has a bool, UNDEFINED the id of its origin, and BUFFER_SIZE a region.
Detail: TypeAlias = (
    details.Detail | stages.Detail | Product | details.Region | Label | bool | int | None
)
_Kind = TypeVar("_Kind", bound=Detail)


@dataclass(slots=True, eq=False)
class Instruction:
    operation: Operation
    operands: tuple[Value, ...] = ()
    results: tuple[Value, ...] = ()
    detail: Detail = None
    origin: Origin | None = None

    def detail_as(self, kind: type[_Kind]) -> _Kind:
        assert isinstance(self.detail, kind), f"{self.operation} has {self.detail!r}"
        return self.detail

    @property
    def label(self) -> Label:
        """Of a block, its end, or an exit."""
        return self.detail_as(Label)

    @property
    def access(self) -> details.Access:
        """Of a load, a store or an atomic."""
        detail = self.detail
        return (
            detail.access if isinstance(detail, details.Atomic) else self.detail_as(details.Access)
        )


class Constants:
    """Keeps one value for each constant, so that equal constants are identical."""

    def __init__(self) -> None:
        self._by_bits: dict[tuple[Scalar, bytes], Value] = {}
        self._integers: dict[tuple[Scalar, int], Value] = {}

    def holding(self, scalar: Scalar, content: Lanewise) -> Value:
        key = (scalar, content.tobytes())
        if key not in self._by_bits:
            self._by_bits[key] = Value(scalar, content)
        return self._by_bits[key]

    def number(self, scalar: Scalar, number: float) -> Value:
        """An integer wraps to the type's width."""
        if isinstance(number, float):
            return self.holding(scalar, scalar.dtype.type(number))
        key = (scalar, number)
        if key not in self._integers:
            wrapped = number % (1 << scalar.bits) if scalar.is_integer else number
            self._integers[key] = self.holding(scalar, scalar.dtype.type(wrapped))
        return self._integers[key]


@dataclass
class Program:
    instructions: list[Instruction] = field(default_factory=list)
    constants: Constants = field(default_factory=Constants)

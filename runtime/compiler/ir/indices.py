"""What can be known about 32-bit indices: how large they get, and which differ by a constant.

A loop's counter counts as no larger than its test lets through, so these facts hold where an index
is used for an access, and not in the test itself.
"""

from collections import Counter
from collections.abc import Hashable, Mapping
from typing import NamedTuple

from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.counting import Count
from vkscope.runtime.compiler.ir.details import Input
from vkscope.runtime.compiler.ir.program import Instruction, Program, Value
from vkscope.runtime.compiler.ir.scalars import I32

_WRAP = 1 << 32
_MOST_TERMS = 12


class Sum(NamedTuple):
    """Unknowns, each times its factor, plus a constant, all with wrapping."""

    terms: frozenset[tuple[Hashable, int]]
    constant: int = 0

    def scaled(self, factor: int) -> "Sum":
        terms = ((unknown, own * factor % _WRAP) for unknown, own in self.terms)
        return Sum(frozenset(term for term in terms if term[1]), self.constant * factor % _WRAP)

    def plus(self, other: "Sum") -> "Sum":
        factors = Counter(dict(self.terms))
        factors.update(dict(other.terms))
        return Sum(frozenset(factors.items()), self.constant + other.constant).scaled(1)


class Indices:
    def __init__(self, program: Program, counts: Mapping[Instruction, Count], width: int) -> None:
        """No local invocation index reaches `width`."""
        self._bounds: dict[Hashable, int] = {
            count.counter: max(count.values, default=0) for count in counts.values()
        }
        self._sums: dict[Value, Sum] = {}
        self._quotients: dict[tuple[Sum, int], Value] = {}
        for instruction in program.instructions:
            if instruction.detail is Input.LOCAL_INDEX:
                self._bounds[instruction.results[0]] = width - 1
            elif instruction.operation.signature and instruction.results[0].type is I32:
                (result,) = instruction.results
                self._bounds[result] = min(self._bound(instruction), _WRAP - 1)
                if (found := self._sum(instruction)) and len(found.terms) <= _MOST_TERMS:
                    self._sums[result] = found

    def bound(self, value: Value) -> int:
        """It is never above this."""
        if value.constant is not None:
            return int(value.constant)
        return self._bounds.get(value, (1 << value.type.bits) - 1)

    def sum(self, value: Value) -> Sum:
        if value.constant is not None:
            return Sum(frozenset(), int(value.constant))
        return self._sums.get(value) or Sum(frozenset({(value, 1)}))

    def _bound(self, instruction: Instruction) -> int:
        operation, operands = instruction.operation, instruction.operands
        if not operands[-1].type.is_integer:
            return _WRAP
        first, last = self.bound(operands[0]), self.bound(operands[-1])
        is_known = operands[-1].constant is not None
        match operation:
            case op.IADD:
                return first + last
            case op.IMUL:
                return first * last
            case op.AND | op.UMIN:
                return min(first, last)
            case op.OR | op.XOR:
                return (1 << max(first, last).bit_length()) - 1
            case op.UMAX | op.UCONVERT:
                return max(first, last)
            case op.SELECT:
                return max(self.bound(operands[1]), last)
            case op.SHL if last < 32:
                return first << last
            case op.USHR:
                return first >> last % 32 if is_known else first
            case op.UDIV if is_known and last:
                return first // last
            case op.UREM if is_known and last:
                return min(first, last - 1)
        return _WRAP

    def _sum(self, instruction: Instruction) -> Sum | None:
        operation, operands = instruction.operation, instruction.operands
        if operation not in (op.IADD, op.ISUB, op.IMUL, op.SHL, op.USHR):
            return None
        first, last = map(self.sum, operands)
        if operation is op.IADD:
            return first.plus(last)
        if operation is op.ISUB:
            return first.plus(last.scaled(-1))
        if last.terms:
            return None
        if operation is op.IMUL:
            return first.scaled(last.constant)
        if operation is op.SHL:
            return first.scaled(1 << last.constant % 32)
        return self._quotient(first, 1 << last.constant % 32)

    def _quotient(self, dividend: Sum, divisor: int) -> Sum | None:
        """Where the dividend cannot wrap, whole divisors in its constant go straight through."""
        largest = sum(self._bounds.get(x, _WRAP) * factor for x, factor in dividend.terms)
        if largest + dividend.constant >= _WRAP:
            return None
        whole, rest = divmod(dividend.constant, divisor)
        unknown = self._quotients.setdefault((Sum(dividend.terms, rest), divisor), Value(I32))
        self._bounds[unknown] = (largest + rest) // divisor
        return Sum(frozenset({(unknown, 1)}), whole)

"""What a varying integer is likely to be: a base, and for each lane an offset and a row.

Rows lie a *pitch* apart that only the running shader knows. A guess supposes that bases and pitches
are aligned, that divisors are large and that no lane is clamped. It is tested before it is used, so
a wrong one costs only time.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.details import Space
from vkscope.runtime.compiler.ir.program import Instruction, Label, Value
from vkscope.runtime.engines.native.shapes import Shape

BOUNDS = (op.UMIN, op.UMAX, op.SMIN, op.SMAX)
RESIZES = (op.UCONVERT, op.SCONVERT)
_QUOTIENTS, _REMAINDERS = (op.UDIV, op.SDIV), (op.UREM, op.SREM, op.SMOD)
MOST_OFFSET, MOST_ROW = 1 << 24, 1 << 7
_SMALL_MASK = 1 << 12  # which a pitch is likely to be a multiple of


class Guess(NamedTuple):
    """Both are signed, and the first lane's row is 0."""

    offsets: tuple[int, ...]
    rows: tuple[int, ...]

    @property
    def is_uniform(self) -> bool:
        return not (any(self.offsets) or any(self.rows))

    def mapped(self, change: Callable[[int], int]) -> "Guess":
        return Guess(tuple(map(change, self.offsets)), self.rows)


def signed(number: int, bits: int) -> int:
    half = 1 << bits - 1
    return (number + half) % (2 * half) - half


class Guesses:
    def __init__(
        self, instructions: Sequence[Instruction], shape: Callable[[Value], Shape], lanes: int
    ) -> None:
        self._shape, self._none = shape, (0,) * lanes
        self._uniform = Guess(self._none, self._none)
        self._guesses: dict[Value, Guess | None] = {}
        results = {x.label: x.results for x in instructions if x.operation is op.END_BLOCK}
        for instruction in instructions:
            self._add(instruction, results)

    def of(self, value: Value) -> Guess | None:
        """For a value that does not vary, it is certain."""
        if (offsets := self._shape(value).offsets) is None:
            return self._guesses.get(value)
        bits = value.type.bits
        return Guess(tuple(signed(each, bits) for each in offsets) or self._none, self._none)

    def usual(self, first: Value, second: Value) -> Value:
        """Of two that a lane chooses between. What is constant or uniform is the exception."""
        guess = self.of(first)
        is_plain = guess is not None and guess.is_uniform and self.of(second) != guess
        return second if is_plain or first.constant is not None else first

    def _add(self, instruction: Instruction, blocks: Mapping[Label, tuple[Value, ...]]) -> None:
        operation, operands = instruction.operation, instruction.operands
        results = blocks[instruction.label] if operation is op.EXIT else instruction.results
        if not any(each.type.is_integer and self._shape(each).is_varying for each in results):
            return
        if operation.signature:
            guess = self._computed(instruction)
            is_modest = guess and max(map(abs, guess.offsets)) < MOST_OFFSET
            self._guesses[results[0]] = guess if is_modest else None
        elif operation in (op.LOOP, op.EXIT):
            for result, operand in zip(results, operands, strict=True):
                earlier = self._guesses.get(result, self._uniform)
                if earlier and (earlier.is_uniform or not self.of(operand)):
                    self._guesses[result] = self.of(operand)
        elif operation in (op.LOAD, op.LOAD_INVARIANT):
            is_private = instruction.access.region.space is Space.PRIVATE
            if not is_private and all(self.of(each) == self._uniform for each in operands):
                self._guesses.update(dict.fromkeys(results, self._uniform))

    def _computed(self, instruction: Instruction) -> Guess | None:
        operation, operands = instruction.operation, instruction.operands[-2:]
        first, last = self.of(operands[0]), self.of(operands[-1])
        if not (first and last and all(each.type.is_integer for each in operands)):
            return None
        if operation is op.SELECT or operation in BOUNDS:
            return self.of(self.usual(*operands))
        if operation in RESIZES or (first.is_uniform and last.is_uniform):
            return first
        if operation in (op.IADD, op.ISUB, op.OR):
            return _sum(first, last, -1 if operation is op.ISUB else 1)
        if operation is op.IMUL and first.is_uniform:
            first, last, operands = last, first, operands[::-1]
        if not last.is_uniform:
            return None
        if operands[1].constant is None:
            return self._with_unknown(operation, first)
        return self._with_constant(operation, first, int(operands[1].constant), operands[0])

    def _with_unknown(self, operation: op.Operation, guess: Guess) -> Guess | None:
        offsets = guess.offsets
        if any(guess.rows):
            return None
        if operation is op.IMUL and not offsets[0] and max(map(abs, offsets)) < MOST_ROW:
            return Guess(self._none, offsets)
        if min(offsets) < 0:
            return None
        if operation in _QUOTIENTS:
            return self._uniform
        return guess if operation in _REMAINDERS else None

    def _with_constant(
        self, operation: op.Operation, guess: Guess, constant: int, operand: Value
    ) -> Guess | None:
        bits = operand.type.bits
        if operation is op.IMUL:
            return guess.mapped(lambda offset: signed(offset * constant, bits))
        if operation is op.SHL:
            return guess.mapped(lambda offset: signed(offset << constant % bits, bits))
        if min(*guess.offsets, *guess.rows) < 0:
            return None
        if operation in (op.USHR, op.SSHR):
            return guess.mapped(lambda offset: offset >> constant % bits)
        if operation is op.AND:
            rows = self._none if constant < _SMALL_MASK else guess.rows
            return Guess(guess.offsets, rows).mapped(lambda offset: offset & constant)
        return self._with_unknown(operation, guess) if constant > 2 * max(guess.offsets) else None


def _sum(first: Guess, last: Guess, sign: int) -> Guess | None:
    if any(first.rows) and any(last.rows):
        return None
    offsets, rows = (
        tuple(a + sign * b for a, b in zip(*pair, strict=True))
        for pair in zip(first, last, strict=True)
    )
    return Guess(offsets, rows)

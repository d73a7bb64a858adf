"""Tests a guess as the shader runs, and finds its base and pitch.

Where it can, it follows an index back through the arithmetic that made it, with scalars alone, and
requires that no step carries, wraps or clamps between lanes. The vector of indices is then needed
only if that fails. Anything else is compared with its guess lane by lane.
"""

from typing import NamedTuple

from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.program import Instruction, Value
from vkscope.runtime.compiler.ir.scalars import I32, I64
from vkscope.runtime.engines.native import arithmetic
from vkscope.runtime.engines.native.code import Require, Term
from vkscope.runtime.engines.native.gang import Gang
from vkscope.runtime.engines.native.guesses import BOUNDS, MOST_OFFSET, RESIZES, Guess

_MOST_STEPS = 24  # that one access follows back
# With these bits clear in a base and a pitch, no lane reaches the sign bit.
_LARGE_BASE, _LARGE_PITCH = -1 << 30, -1 << 22
_ORDERINGS = {op.LT: "ult", op.LE: "ule", op.SLT: "slt", op.SLE: "sle"}
_CONVERSES = {"ult": "ule", "ule": "ult", "slt": "sle", "sle": "slt"}  # not a < b is b <= a


class Form(NamedTuple):
    """Each active lane holds `base`, plus its offset, plus its row times `pitch`."""

    base: Term
    pitch: Term | None = None


class Speculation:
    def __init__(self, gang: Gang, require: Require) -> None:
        self._gang, self._require = gang, require
        self._forms: dict[Value, Form] = {}
        self._steps = _MOST_STEPS

    def _guess(self, value: Value) -> Guess:
        guess = self._gang.structure.guesses.of(value)
        assert guess
        return guess

    def _source(self, value: Value) -> Instruction | None:
        """The arithmetic that made it, if its operands are still at hand."""
        source = self._gang.structure.definitions.get(value)
        self._steps -= 1
        is_near = self._steps > 0 and self._gang.is_of_this_epoch(value)
        return source if source and source.operation.signature and is_near else None

    def form(self, value: Value) -> Form:
        """It must have a guess."""
        if not self._gang.shape(value).is_varying:
            return Form(self._gang.held(value))
        if value not in self._forms:
            source = self._source(value)
            self._forms[value] = (source and self._derived(source)) or self._compared(value)
        return self._forms[value]

    def _compared(self, value: Value) -> Form:
        gang, (offsets, rows) = self._gang, self._guess(value)
        lanes = gang.vector(value)
        cell = lanes.type.wide(0)
        lanes -= gang.code.numbers(cell, offsets)
        form = Form(expected := lanes.lane(0))
        if any(rows):
            nearest = min(range(gang.lanes), key=lambda lane: abs(rows[lane]) or MOST_OFFSET)
            pitch = (lanes.lane(nearest) - form.base).binary("sdiv", abs(rows[nearest]))
            form = Form(form.base, pitch := pitch if rows[nearest] > 0 else -pitch)
            expected = form.base + gang.code.numbers(cell, rows) * pitch
        self._require(gang.all_active(lanes.equals(expected)))
        return form

    def _derived(self, source: Instruction) -> Form | None:
        operation, operands = source.operation, source.operands
        guesses = [self._guess(each) for each in operands[-2:]]
        if operation is op.SELECT:
            usual = self._gang.structure.guesses.usual(*operands[1:])
            if guesses[0] == guesses[1] and all(x.constant is None for x in operands[1:]):
                return None  # Neither is the exception.
            self._require_that(operands[0], usual is operands[1])
            return self.form(usual)
        if all(each.is_uniform for each in guesses):
            return Form(arithmetic.perform(source, [self.form(each).base for each in operands]))
        if operation in (op.IADD, op.ISUB, op.IMUL) or (
            operation is op.SHL and operands[1].constant is not None
        ):
            return self._linear(source)
        if operands[0].type is not I32:
            return None
        if operation in BOUNDS:
            return self._unclamped(source)
        if min(*guesses[0].offsets, *guesses[0].rows) < 0 or max(guesses[0].offsets) >= MOST_OFFSET:
            return None
        return self._without_carry(source, guesses[0])

    def _linear(self, source: Instruction) -> Form:
        first, last = map(self.form, source.operands)
        base = arithmetic.perform(source, [first.base, last.base])
        if source.operation in (op.IADD, op.ISUB):
            return Form(base, first.pitch or last.pitch)
        if first.pitch or last.pitch:  # The other is a constant.
            scaled = [first.pitch or first.base, last.pitch or last.base]
            return Form(base, arithmetic.perform(source, scaled))
        if not any(self._guess(source.results[0]).rows):
            return Form(base)
        return Form(base, first.base if self._guess(source.operands[0]).is_uniform else last.base)

    def _without_carry(self, source: Instruction, guess: Guess) -> Form | None:
        operation, operands = source.operation, source.operands
        constant = operands[-1].constant
        if operation in (op.USHR, op.SSHR):
            return self._aligned(source, guess, (1 << int(constant) % 32) - 1, is_shift=True)
        if operation is op.AND and (int(constant) + 1).bit_count() == 1:
            keeps_rows = any(self._guess(source.results[0]).rows)
            return (
                None if keeps_rows else self._aligned(source, guess, int(constant), is_shift=False)
            )
        if any(guess.rows):
            return None
        if operation in RESIZES and source.results[0].type is I64:
            least, _ = self._extremes(operands[0])
            return Form(least.resized(64) - min(guess.offsets))
        if operation in (op.UDIV, op.UREM):
            dividend, divisor = (self.form(each).base for each in operands)
            self._require((dividend & _LARGE_BASE).equals(0) & divisor.differs(0))
            remainder = dividend % divisor
            self._require(remainder + max(guess.offsets) < divisor)
            return Form(remainder if operation is op.UREM else dividend // divisor)
        return None

    def _aligned(self, source: Instruction, guess: Guess, mask: int, is_shift: bool) -> Form:
        """No lane's low bits, those of `mask`, carry into the others."""
        base, pitch = self.form(source.operands[0])
        room = mask - max(each & mask for each in guess.offsets)
        if is_shift and mask & _LARGE_BASE:
            self._require((base & _LARGE_BASE).equals(0))
        self._require(base & (mask | _LARGE_BASE if is_shift else mask) <= room)
        if pitch:
            self._require((pitch & (mask | _LARGE_PITCH if is_shift else mask)).equals(0))
        if not is_shift:
            return Form(base & mask)
        return Form(base >> mask.bit_length(), pitch and pitch >> mask.bit_length())

    def _has_extremes(self, value: Value) -> bool:
        guess = self._gang.structure.guesses.of(value) if value.type is I32 else None
        if not guess or min(guess.rows) < 0:
            return False
        return max(map(abs, guess.offsets)) < MOST_OFFSET

    def _extremes(self, value: Value) -> tuple[Term, Term]:
        """The least and greatest that a lane can hold, whether taken as signed or not."""
        guess, (base, pitch) = self._guess(value), self.form(value)
        if guess.is_uniform:
            return base, base
        least, greatest = base + min(guess.offsets), base + max(guess.offsets)
        self._require((least & _LARGE_BASE).equals(0))
        if pitch:
            self._require((pitch & _LARGE_PITCH).equals(0))
            greatest += pitch * max(guess.rows)
        return least, greatest

    def _require_order(self, low: Value, relation: str, high: Value) -> None:
        greatest, least = self._extremes(low)[1], self._extremes(high)[0]
        self._require(greatest.binary(f"icmp {relation}", least))

    def _unclamped(self, source: Instruction) -> Form | None:
        if not all(map(self._has_extremes, source.operands)):
            return None
        first, last = source.operands
        usual = self._gang.structure.guesses.usual(first, last)
        bound = last if usual is first else first
        if not self._guess(bound).is_uniform:
            return None
        low, high = (usual, bound) if source.operation in (op.UMIN, op.SMIN) else (bound, usual)
        self._require_order(low, "ule" if source.operation in (op.UMIN, op.UMAX) else "sle", high)
        return self.form(usual)

    def _require_that(self, condition: Value, holds: bool) -> None:
        gang = self._gang
        source = self._source(condition) if gang.shape(condition).is_varying else None
        operation, operands = (source.operation, source.operands) if source else (None, ())
        if operation is op.NOT:
            self._require_that(operands[0], not holds)
        elif operation is (op.AND if holds else op.OR):
            for each in operands:
                self._require_that(each, holds)
        elif operation in _ORDERINGS and self._is_against_uniform(operands):
            relation = _ORDERINGS[operation]
            if holds:
                self._require_order(operands[0], relation, operands[1])
            else:
                self._require_order(operands[1], _CONVERSES[relation], operands[0])
        else:
            term = gang.term(condition) if holds else ~gang.term(condition)
            self._require(gang.all_active(term) if term.type.lanes else term)

    def _is_against_uniform(self, operands: tuple[Value, ...]) -> bool:
        has_extremes = all(map(self._has_extremes, operands))
        return has_extremes and any(self._guess(each).is_uniform for each in operands)

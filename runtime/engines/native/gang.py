"""One gang as the generated code sees it: its values, its active lanes and its frame.

An *epoch* is a stretch of the program that no barrier interrupts. A value that is used in a later
epoch than its own is kept in the frame, or computed again if it follows from the invocation's
coordinates: that is as cheap, and LLVM then still knows its range.
"""

from collections.abc import Sequence

from vkscope.runtime.base.rounding import round_up
from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.program import Instruction, Value
from vkscope.runtime.engines.native import arithmetic
from vkscope.runtime.engines.native.arithmetic import held_as
from vkscope.runtime.engines.native.code import POINTER, WORD, Function, Slot, Term, Type
from vkscope.runtime.engines.native.places import Use, Window
from vkscope.runtime.engines.native.structure import Structure

_MOST_RECOMPUTED = 12  # instructions for one value


class Gang:
    def __init__(self, code: Function, structure: Structure) -> None:
        self.code, self.structure, self.lanes = code, structure, structure.lanes
        self.shape = structure.shape
        self.mask_type = Type(f"i{self.lanes}")
        self.active: Slot | None = None  # None where all lanes are known to be
        self.frame, self.frame_size = Term(code, POINTER, "%frame"), 0
        self.index = Term(code, WORD, "%index")  # of its first invocation
        self._terms: dict[Value, Term] = {}  # of this epoch
        # Of this epoch too: elements of descriptor arrays that have been looked up.
        self.windows: dict[tuple[Value, Use], Window] = {}
        self._inputs: dict[Value, Term] = {}
        self._homes: dict[Value, Slot] = {}
        self._kept: set[Value] = set()
        if structure.whole.has_barrier:
            self._find_kept()

    def starts_epoch(self, instruction: Instruction) -> bool:
        if instruction.operation is op.LOOP:
            return self.structure.constructs[instruction].has_barrier
        return self.structure.suspends(instruction)

    def _find_kept(self) -> None:
        effort: dict[Value, int] = {}
        fresh: set[Value] = set()
        for instruction in self.structure.instructions:
            variables = [each for each in instruction.operands if each.constant is None]
            self._kept.update(x for x in variables if x not in fresh and x not in effort)
            if self.starts_epoch(instruction):
                fresh = set()
                if instruction.operation is op.SUBGROUP_SHUFFLE:  # It needs its lane afterwards.
                    self._kept.update({instruction.operands[0]} - effort.keys())
            fresh.update(instruction.results)
            if instruction.operation is op.INPUT:
                effort.update(dict.fromkeys(instruction.results, 0))
            elif instruction.operation.signature and instruction.operation.cheap:
                total = 1 + sum(effort.get(each, _MOST_RECOMPUTED) for each in variables)
                if total <= _MOST_RECOMPUTED and not self.shape(instruction.results[0]).is_varying:
                    effort[instruction.results[0]] = total

    def end_epoch(self) -> None:
        self._terms, self.windows = {}, {}

    def is_of_this_epoch(self, value: Value) -> bool:
        return value in self._terms

    def variable(self, of: Type, in_frame: bool) -> Slot:
        if not in_frame:
            return self.code.slot(of)
        alignment = min(of.size, 64)
        offset = round_up(self.frame_size, alignment)
        self.frame_size = offset + of.size
        return Slot(of, self.frame, offset)

    def variable_for(self, value: Value, in_frame: bool) -> Slot:
        of = held_as(value.type).wide(self.lanes * self.shape(value).is_varying)
        return self.variable(of, in_frame)

    def define(self, values: Sequence[Value], terms: Sequence[Term]) -> None:
        for value, term in zip(values, terms, strict=False):
            self._terms[value] = term
            if value in self._kept:
                self._homes[value] = self.variable(term.type, in_frame=True)
                self._homes[value].set(term)

    def define_inputs(self, values: Sequence[Value], terms: Sequence[Term]) -> None:
        self._inputs.update(zip(values, terms, strict=True))

    def define_from(self, values: Sequence[Value], slots: Sequence[Slot]) -> None:
        """The slots must not change while the values are in scope."""
        for value, slot in zip(values, slots, strict=True):
            if slot.base is self.frame:
                self._homes[value] = slot
            else:
                self.define([value], [slot.get()])

    def held(self, value: Value) -> Term:
        """A vector if the value is varying, and otherwise its base."""
        if value.constant is not None:
            bits = int.from_bytes(value.constant.tobytes(), "little")
            return self.code.pattern(held_as(value.type), bits)
        if term := self._terms.get(value) or self._inputs.get(value):
            return term
        if home := self._homes.get(value):
            return home.get()
        return self.compute(self.structure.definitions[value])

    def term(self, value: Value) -> Term:
        """A scalar if the value is uniform, and otherwise a vector."""
        held, offsets = self.held(value), self.shape(value).offsets
        return held + self.code.numbers(held.type, offsets) if offsets else held

    def vector(self, value: Value) -> Term:
        return self.term(value).spread(self.lanes)

    def passed(self, value: Value, to: Slot) -> Term:
        return self.vector(value) if to.type.lanes else self.held(value)

    def compute(self, instruction: Instruction) -> Term:
        fetch = self.term if self.shape(instruction.results[0]).is_varying else self.held
        result = arithmetic.perform(instruction, [fetch(each) for each in instruction.operands])
        return result.spread(self.lanes) if fetch == self.term else result

    def mask(self) -> Term:
        return self.active.get() if self.active else self.code.constant(self.mask_type, -1)

    def where_active(self, chosen: Term, otherwise: Term | float) -> Term:
        return self.mask().unpacked().select(chosen, otherwise)

    def all_active(self, condition: Term) -> Term:
        return (self.mask() & ~condition.spread(self.lanes).packed()).equals(0)

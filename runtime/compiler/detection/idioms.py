"""Finds the arithmetic that only carries a value along, which tags of whole scalars would blame."""

from collections.abc import Hashable, Sequence
from itertools import takewhile

from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.details import Space
from vkscope.runtime.compiler.ir.program import Instruction, Program, Value

_SHIFTS = op.SHL, op.USHR
_CHOICE = [op.EXIT, op.END_IF, op.EXIT, op.END_BLOCK]  # after its IF


class _Copies:
    """Groups the values and the variables' scalars that are copied to one another."""

    def __init__(self, instructions: Sequence[Instruction]) -> None:
        self._earlier: dict[Hashable, Hashable] = {}
        for each in instructions:
            if each.operation in (op.LOAD, op.STORE) and each.access.region.space is Space.PRIVATE:
                access = each.access
                values = each.results or each.operands[access.address_operands :]
                for field, value in zip(access.fields, values, strict=True):
                    if value.constant is None:
                        self.join((access.region, access.offset + field), value)

    def first(self, member: Hashable) -> Hashable:
        """The one that stands for its group."""
        while member in self._earlier:
            earlier = self._earlier[member]
            self._earlier[member] = self._earlier.get(earlier, earlier)
            member = earlier
        return member

    def join(self, one: Hashable, other: Hashable) -> None:
        if (one := self.first(one)) != (other := self.first(other)):
            self._earlier[other] = one

    def is_in_place(self, shift: Instruction) -> bool:
        return self.first(shift.operands[0]) == self.first(shift.results[0])


class Idioms:
    """Of a freshly lowered program."""

    def __init__(self, program: Program) -> None:
        self._instructions = program.instructions
        self._definitions = {value: each for each in self._instructions for value in each.results}
        self._stores = [each for each in self._instructions if each.operation is op.STORE]

    def _source(self, value: Value, *operations: op.Operation) -> Instruction | None:
        definition = self._definitions.get(value)
        return definition if definition and definition.operation in operations else None

    def _is_old_value(self, value: Value, store: Instruction) -> bool:
        load = self._source(value, op.LOAD)
        return bool(load and load.access == store.access and value.type.is_integer)

    def _merged_into(self, store: Instruction) -> tuple[Value, ...]:
        merge = self._source(store.operands[-1], op.OR)
        return merge.operands if merge else ()

    def clearings(self) -> dict[Instruction, Value]:
        """The ANDs that make room for a field, each with the word, which need have had no value.

        They are those of OpBitFieldInsert, and of `word = word & mask | field`.
        """
        found = {}
        for each in self._instructions:
            is_insertion = each.origin and each.origin.opname == "OpBitFieldInsert"
            is_merge = is_insertion and each.operation is op.OR
            if is_merge and (clearing := self._source(each.operands[0], op.AND)):
                found[clearing] = clearing.operands[0]
        for store in self._stores:
            for side in self._merged_into(store):
                clearing = self._source(side, op.AND)
                for word in clearing.operands if clearing else ():
                    if clearing and self._is_old_value(word, store):
                        found[clearing] = word
        return found

    def refills(self) -> set[Instruction]:
        """The shifts of `cache |= word << n`, where there is also a `cache <<= n`.

        A reader of a bit stream fetches whole words, past its end, and uses only some of the bits.
        """
        shifts = [x for x in self._instructions if x.operation in _SHIFTS]
        by_variable = {x.results[0]: x for x in shifts if x.operands[1].constant is None}
        merges = [
            (by_variable[word], cache, each.results[0])
            for each in self._instructions
            if each.operation is op.OR
            for word, cache in (each.operands, each.operands[::-1])
            if word in by_variable
        ]
        if not merges:
            return set()
        copies = _Copies(self._instructions)
        for _, cache, merged in merges:
            if cache not in by_variable or copies.is_in_place(by_variable[cache]):
                copies.join(cache, merged)
        caches = {copies.first(x.results[0]) for x in shifts if copies.is_in_place(x)}
        return {
            shift
            for shift, _, merged in merges
            if copies.first(merged) in caches and not copies.is_in_place(shift)
        }

    def choices(self) -> dict[Instruction, list[Instruction]]:
        """The branches that only choose a value, as a select would, with the stores of that."""
        found, code = {}, self._instructions
        for start, branch in enumerate(code):
            if branch.operation is op.IF:
                rest = (code[each] for each in range(start + 1, len(code)))
                if stores := _stores_of_choice(list(takewhile(_may_be_in_a_choice, rest))):
                    found[branch] = stores
        return found

    def conversions_of_bools(self) -> set[Instruction]:
        """A bool in a buffer is an integer, so even a copy of one is compared and then selected."""
        return {each for each in self._instructions if self._reads_bool(each) or _writes_bool(each)}

    def _reads_bool(self, test: Instruction) -> bool:
        if test.operation is not op.NE or test.operands[1].constant != 0:
            return False
        load = self._source(test.operands[0], op.LOAD, op.LOAD_INVARIANT)
        return bool(load and load.access.region.space not in (Space.PRIVATE, Space.SHARED))


def _writes_bool(choice: Instruction) -> bool:
    is_choice = choice.operation is op.SELECT and choice.results[0].type.is_integer
    return is_choice and [each.constant for each in choice.operands[1:]] == [1, 0]


def _may_be_in_a_choice(instruction: Instruction) -> bool:
    operation = instruction.operation
    if operation not in (op.LOAD, op.STORE):
        return bool(operation.signature) or operation in _CHOICE
    access = instruction.access
    # It is a phi, or a variable with no name, as a compiler makes for `?:`.
    is_temporary = not access.region.variable_id or access.region.name.startswith("%")
    is_allowed = operation is op.LOAD or (is_temporary and not access.strides)
    return is_allowed and access.region.space is Space.PRIVATE


def _stores_of_choice(code: Sequence[Instruction]) -> list[Instruction]:
    """`code` follows an IF. There are none unless both sides store the same, and then meet."""
    control = [n for n, each in enumerate(code) if each.operation in _CHOICE][: len(_CHOICE)]
    if [code[each].operation for each in control] != _CHOICE:
        return []
    first_exit, middle, second_exit, end = control
    if not code[first_exit].label is code[second_exit].label is code[end].label:
        return []
    first, second = (
        [each for each in side if each.operation is op.STORE]
        for side in (code[:middle], code[middle:end])
    )
    return first + second if [x.access for x in first] == [x.access for x in second] else []

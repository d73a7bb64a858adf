"""The main pass: one walk that rebuilds a program.

It promotes private variables to values, folds constants and branches, merges equal instructions,
dissolves blocks that have one way out, turns small branches into selects, and unrolls the loops
that it is told to. These feed one another, which is why they share a walk.
"""

from collections.abc import Container
from dataclasses import dataclass, field, replace
from typing import Any

from vkscope.runtime.base.watchdog import poll_preparation
from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.details import Access, Space
from vkscope.runtime.compiler.ir.identities import cheaper_form, known_result
from vkscope.runtime.compiler.ir.low_bits import LowBits
from vkscope.runtime.compiler.ir.operations import Effect, Operation
from vkscope.runtime.compiler.ir.program import (
    Detail,
    Instruction,
    Label,
    Origin,
    Program,
    Value,
    next_serial,
)
from vkscope.runtime.compiler.ir.promotion import (
    Allowance,
    Cell,
    Scoped,
    Survey,
    TooCostlyError,
    cells,
)
from vkscope.runtime.compiler.ir.scalars import Scalar

# Parting lanes and joining them again costs about as much as this many cheap operations.
_MAX_SPECULATED = 12
_TEST = [op.IF, op.EXIT, op.END_IF, op.EXIT]


@dataclass
class _Construct:
    opener: Instruction | None  # None once it has dissolved into its parent
    start: int  # of the opener, in the output
    first_serial: int
    variables_mark: int
    available_mark: int
    history_read: int  # how much of the variables' history `outliving` covers
    outliving: dict[Cell, None] = field(default_factory=dict)  # set inside it, and read after it
    exits: list[tuple[Instruction, dict[Cell, Value]]] = field(default_factory=list)
    carried: list[Cell] = field(default_factory=list)
    unrolls: int | None = None  # where the loop that this is one pass of stands in the input


def simplify(program: Program) -> Program:
    """For a freshly lowered program."""
    return _simplify(program, (), is_fresh=True)


def simplify_again(program: Program, unrolled: Container[Instruction] = ()) -> Program:
    """The loops in `unrolled` must be counted ones."""
    return _simplify(program, unrolled, is_fresh=False)


def _simplify(program: Program, unrolled: Container[Instruction], *, is_fresh: bool) -> Program:
    try:
        return _Simplifier(program, unrolled, Allowance(program), is_fresh=is_fresh).run()
    except TooCostlyError:
        return _Simplifier(program, unrolled, None, is_fresh=is_fresh).run()


def _without_constant_indices(
    access: Access, operands: tuple[Value, ...]
) -> tuple[Access, tuple[Value, ...]]:
    indices = list(zip(operands[1:], access.strides, strict=False))
    kept = [(index, stride) for index, stride in indices if index.constant is None]
    if len(kept) == len(indices):
        return access, operands
    known = sum(int(x.constant) * stride for x, stride in indices if x.constant is not None)
    offset, strides = (access.offset + known) % (1 << 64), tuple(stride for _, stride in kept)
    remaining = (operands[0], *[index for index, _ in kept], *operands[access.address_operands :])
    return replace(access, offset=offset, strides=strides), remaining


class _Simplifier:
    def __init__(
        self,
        program: Program,
        unrolled: Container[Instruction],
        allowance: Allowance | None,
        *,
        is_fresh: bool,
    ) -> None:
        self._input, self._unrolled = program.instructions, unrolled
        self._constants = program.constants
        self._allowance, self._survey = allowance, Survey(program, is_fresh, allowance)
        self._tables = self._survey.tables() if is_fresh else {}
        self._low_bits = LowBits()
        self._output: list[Instruction] = []
        self._replaced: dict[Value, Value] = {}
        self._variables: Scoped[Cell, Value] = Scoped()
        self._available: Scoped[tuple[Any, ...], tuple[Value, ...]] = Scoped()
        self._open: list[_Construct] = []
        self._blocks: dict[Label, _Construct] = {}
        self._reachable = True
        self._skipped = 0  # constructs open in unreachable code
        self._position = -1

    def run(self) -> Program:
        replaced = self._replaced
        while self._position + 1 < len(self._input):
            poll_preparation()
            self._position += 1
            instruction = self._input[self._position]
            operation = instruction.operation
            if self._skipped or not (self._reachable or operation in op.CLOSERS):
                if operation in op.OPENERS:
                    self._skipped += 1
                elif operation in op.CLOSERS:
                    self._skipped -= 1
                continue
            operands = tuple([replaced.get(operand, operand) for operand in instruction.operands])
            if operation.signature:
                (result,) = instruction.results
                replaced[result] = self._compute(
                    operation, operands, result.type, instruction.origin
                )
            elif operation.effect is Effect.CONTROL:
                self._control(instruction, operands)
            else:
                results = self._other(instruction, operands)
                replaced.update(zip(instruction.results, results, strict=True))
        return Program(self._output, self._constants)

    def _compute(
        self, operation: Operation, operands: tuple[Value, ...], to: Scalar, origin: Origin | None
    ) -> Value:
        operation, operands = cheaper_form(operation, operands, self._constants)
        if operation is op.AND:
            operands = self._low_bits.masked(*operands)
        if known := known_result(operation, operands, to, self._constants):
            return known
        (result,) = self._emit(operation, operands, (to,), None, origin)
        self._low_bits.note(operation, operands, result)
        return result

    def _emit(
        self,
        operation: Operation,
        operands: tuple[Value, ...],
        types: tuple[Scalar, ...],
        detail: Detail,
        origin: Origin | None,
    ) -> tuple[Value, ...]:
        key = (operation, operands, types, detail) if operation.effect is Effect.PURE else None
        if key and (earlier := self._available.get(key)):
            return earlier
        results = tuple(map(Value, types))
        self._output.append(Instruction(operation, operands, results, detail, origin))
        if key:
            self._available.set(key, results)
        return results

    def _other(self, instruction: Instruction, operands: tuple[Value, ...]) -> tuple[Value, ...]:
        operation, detail = instruction.operation, instruction.detail
        if isinstance(detail, Access) and detail.strides:
            detail, operands = _without_constant_indices(detail, operands)
        if isinstance(detail, Access) and detail.region.space is Space.PRIVATE:
            if detail.region not in self._survey.in_memory:
                if operation is op.LOAD:
                    return tuple(map(self._read, cells(detail, instruction.results[0].type)))
                for cell, value in zip(cells(detail, operands[1].type), operands[1:], strict=True):
                    self._variables.set(cell, value)
                return ()
            if table := self._tables.get(detail.region):
                if operation is op.STORE:
                    return ()
                operation, detail = op.LOAD_INVARIANT, replace(detail, region=table)
        types = tuple([result.type for result in instruction.results])
        return self._emit(operation, operands, types, detail, instruction.origin)

    def _read(self, cell: Cell) -> Value:
        return self._variables.get(cell) or self._constants.number(cell[2], 0)

    def _control(self, instruction: Instruction, operands: tuple[Value, ...]) -> None:
        operation = instruction.operation
        if operation is op.BLOCK:
            self._blocks[instruction.label] = self._begin(replace(instruction, detail=Label()))
        elif operation is op.IF:
            self._begin_if(instruction, operands[0])
        elif operation is op.LOOP:
            self._begin_loop(instruction, operands)
        elif operation is op.EXIT:
            self._exit(instruction, operands)
        elif operation is op.END_BLOCK:
            self._end_block(instruction, self._open.pop())
            for number, result in enumerate(instruction.results):
                self._replaced[result] = self._read((instruction.label, number, result.type))
        elif (construct := self._open.pop()).opener:
            next_values = (*operands, *map(self._read, construct.carried))
            self._output.append(
                replace(instruction, operands=next_values if self._reachable else ())
            )
            self._leave(construct)
            self._reachable = operation is op.END_IF
        elif construct.unrolls is not None and self._reachable:
            self._position = construct.unrolls
            self._begin_loop(self._input[self._position], operands)

    def _begin(self, opener: Instruction | None) -> _Construct:
        marks = self._variables.mark(), self._available.mark(), len(self._variables.history)
        self._open.append(_Construct(opener, len(self._output), next_serial(), *marks))
        if opener:
            self._output.append(opener)
        return self._open[-1]

    def _leave(self, construct: _Construct) -> None:
        self._variables.restore(construct.variables_mark)
        self._available.restore(construct.available_mark)

    def _begin_if(self, instruction: Instruction, condition: Value) -> None:
        if condition.constant is None:
            self._begin(replace(instruction, operands=(condition,)))
        elif bool(condition.constant) is instruction.detail:
            self._begin(None)
        else:
            self._skipped = 1

    def _begin_loop(self, instruction: Instruction, initial: tuple[Value, ...]) -> None:
        if instruction in self._unrolled:
            self._begin(None).unrolls = self._position
            self._replaced.update(zip(instruction.results, initial, strict=True))
            return
        in_memory = self._survey.in_memory
        carried = [cell for cell in self._survey.carried[instruction] if cell[0] not in in_memory]
        loop = replace(instruction, operands=(*initial, *map(self._read, carried)))
        self._begin(loop).carried = carried
        loop.results = tuple(Value(each.type) for each in loop.operands)
        self._replaced.update(zip(instruction.results, loop.results, strict=False))
        for cell, value in zip(carried, loop.results[len(initial) :], strict=True):
            self._variables.set(cell, value)

    def _exit(self, instruction: Instruction, values: tuple[Value, ...]) -> None:
        block = self._blocks[instruction.label]
        assert block.opener
        for number, value in enumerate(values):
            self._variables.set((instruction.label, number, value.type), value)
        last_read, history = self._survey.last_read, self._variables.history
        unread, after = history[block.history_read :], last_read[instruction.label]
        block.outliving.update({cell: None for cell in unread if last_read[cell[0]] >= after})
        block.history_read = len(history)
        if self._allowance:
            self._allowance.spend(len(unread) // 4 + len(block.outliving))
        changed = {cell: self._read(cell) for cell in block.outliving}
        self._output.append(replace(instruction, operands=(), detail=block.opener.label))
        block.exits.append((self._output[-1], changed))
        self._reachable = False

    def _end_block(self, instruction: Instruction, block: _Construct) -> None:
        exits = [each for each, _ in block.exits]
        self._reachable = bool(exits)
        if not exits or exits == self._output[-1:]:
            del self._output[len(self._output) - len(exits) :]
            del self._output[block.start]
            return
        self._leave(block)
        if len(exits) == 1 and self._invert_test(block):
            return
        merged: dict[Cell, tuple[Value, ...]] = {}
        if self._allowance:
            self._allowance.spend(len(exits) * len(block.outliving) // 2)
        for cell in block.outliving:
            before = self._read(cell)
            values = tuple(changed.get(cell, before) for _, changed in block.exits)
            outside = values[0].constant is not None or values[0].serial < block.first_serial
            if outside and len(set(values)) == 1:
                self._variables.set(cell, values[0])
            else:
                merged[cell] = values
        if not self._speculate(block, merged):
            results = {values: Value(values[0].type) for values in dict.fromkeys(merged.values())}
            for number, each in enumerate(exits):
                each.operands = tuple(values[number] for values in results)
            label = exits[0].label
            self._output.append(replace(instruction, results=tuple(results.values()), detail=label))
            for cell, values in merged.items():
                self._variables.set(cell, results[values])

    def _invert_test(self, block: _Construct) -> bool:
        """Dissolves a block that ends by asking whether the lanes stay, and else sends them off."""
        ((stay, changed),), tail = block.exits, self._output[-4:]
        if [each.operation for each in tail] != _TEST or tail[1] is not stay:
            return False
        branch, _, end, leave = tail
        self._output[-4:] = [replace(branch, detail=not branch.detail), leave, end]
        del self._output[block.start]
        for cell, value in changed.items():
            self._variables.set(cell, value)
        return True

    def _speculate(self, block: _Construct, merged: dict[Cell, tuple[Value, ...]]) -> bool:
        """Runs both sides of a small, pure if/else for all lanes, and selects their results."""
        if len(block.exits) != 2 or len(self._output) - block.start > _MAX_SPECULATED + 5:
            return False
        inside = self._output[block.start + 1 :]
        others = [each for each in inside if not each.operation.cheap]
        if [each.operation for each in others] != _TEST:
            return False
        branch = others[0]
        self._output[block.start :] = [each for each in inside if each.operation.cheap]
        for cell, values in merged.items():
            operands = (*branch.operands, *(values if branch.detail else values[::-1]))
            self._variables.set(cell, self._compute(op.SELECT, operands, cell[2], branch.origin))
        return True

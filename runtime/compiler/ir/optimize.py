"""The optimiser: `simplify`, dead code removal, unrolling, and loop-invariant code motion."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace

from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.details import Access, Input
from vkscope.runtime.compiler.ir.operations import Effect
from vkscope.runtime.compiler.ir.program import Instruction, Label, Program, Value
from vkscope.runtime.compiler.ir.simplify import simplify, simplify_again
from vkscope.runtime.compiler.ir.unrolling import loops_to_unroll


def _destinations(instructions: list[Instruction]) -> dict[Instruction, tuple[Value, ...]]:
    """For each instruction that passes its operands on, the values that they become."""
    destinations: dict[Instruction, tuple[Value, ...]] = {}
    exits: dict[Label, list[Instruction]] = defaultdict(list)
    loops = []
    for instruction in instructions:
        operation = instruction.operation
        if operation is op.EXIT:
            exits[instruction.label].append(instruction)
        elif operation is op.END_BLOCK:
            destinations.update(dict.fromkeys(exits[instruction.label], instruction.results))
        elif operation is op.LOOP:
            loops.append(instruction)
            destinations[instruction] = instruction.results
        elif operation is op.END_LOOP:
            destinations[instruction] = loops.pop().results[: len(instruction.operands)]
    return destinations


def _needed(
    instructions: list[Instruction], destinations: dict[Instruction, tuple[Value, ...]]
) -> set[Value]:
    sources: dict[Value, list[Value]] = defaultdict(list)
    pending: list[Value] = []
    for instruction in instructions:
        if instruction in destinations:
            for value, source in zip(destinations[instruction], instruction.operands, strict=True):
                sources[value].append(source)
        elif instruction.operation.effect in (Effect.WRITES, Effect.CONTROL):
            pending += instruction.operands
        else:
            for result in instruction.results:
                sources[result] += instruction.operands
    needed = set()
    while pending:
        if (value := pending.pop()) not in needed:
            needed.add(value)
            pending += sources.get(value, ())
    return needed


def prune(program: Program) -> Program:
    instructions = program.instructions
    destinations = _destinations(instructions)
    needed = _needed(instructions, destinations)

    def feeding(values: Sequence[Value], results: Sequence[Value]) -> tuple[Value, ...]:
        return tuple(value for value, to in zip(values, results, strict=True) if to in needed)

    kept = []
    for instruction in instructions:
        effect, results = instruction.operation.effect, instruction.results
        if effect is Effect.CONTROL:
            operands = instruction.operands
            if instruction in destinations:
                operands = feeding(operands, destinations[instruction])
            kept.append(replace(instruction, operands=operands, results=feeding(results, results)))
        elif needed.issuperset(results):
            kept.append(instruction)
        elif needed.isdisjoint(results):
            if effect is Effect.WRITES:
                kept.append(replace(instruction, results=()))
        elif isinstance(access := instruction.detail, Access):
            fields = tuple(f for f, to in zip(access.fields, results, strict=True) if to in needed)
            narrower = replace(access, fields=fields)
            kept.append(replace(instruction, results=feeding(results, results), detail=narrower))
        else:
            kept.append(instruction)
    return Program(kept, program.constants)


def unroll(program: Program) -> Program:
    if not (loops := loops_to_unroll(program)):
        return program
    # The first walk makes indices constant, and the second promotes the arrays that they index.
    return prune(simplify_again(simplify_again(program, loops)))


def hoist(program: Program) -> Program:
    """Moves a pure instruction out of the loops that it does not depend on.

    It leaves an `if` only if it is the same for a whole workgroup, and so costs little.
    """
    levels: list[list[Instruction]] = [[]]  # the code so far, outside and in each open loop
    moved: list[dict[Hashable, tuple[Value, ...]]] = []  # to just before each open loop
    level_of: dict[Value, int] = {}
    replaced: dict[Value, Value] = {}
    uniform: set[Value] = set()
    floors = [0]  # for each open `if`, the level that it stands at
    for instruction in program.instructions:
        operation, results = instruction.operation, instruction.results
        operands = tuple([replaced.get(each, each) for each in instruction.operands])
        if operands != instruction.operands:
            instruction = replace(instruction, operands=operands)
        if operation is op.LOOP:
            levels.append([])
            moved.append({})
        level = len(levels) - 1
        if operation is op.INPUT and instruction.detail is not Input.LOCAL_INDEX:
            uniform.update(results)
        elif operation.effect is Effect.PURE:
            is_uniform = all(each.constant is not None or each in uniform for each in operands)
            uniform.update(results if is_uniform else ())
            floor = 0 if is_uniform else floors[-1]
            level = max([floor, *[level_of.get(each, 0) for each in operands]])
        if level < len(moved):
            key = (operation, operands, instruction.detail, *[each.type for each in results])
            if (earlier := moved[level].setdefault(key, results)) is not results:
                replaced.update(zip(results, earlier, strict=True))
                continue
        levels[level].append(instruction)
        if level:
            level_of.update(dict.fromkeys(results, level))
        if operation is op.IF:
            floors.append(level)
        elif operation is op.END_IF:
            floors.pop()
        elif operation is op.END_LOOP:
            loop = levels.pop()
            levels[-1] += loop
            moved.pop()
    return Program(levels[0], program.constants)


OPTIMIZER = {"simplify": simplify, "prune": prune, "unroll": unroll, "hoist": hoist}

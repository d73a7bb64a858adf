"""Finds the loops that lockstep execution would hang or make quadratic.

A *polling* loop ends on what it reads from memory that other workgroups write. If the writer is a
lane parked at the loop's end, it never ends, so such a shader runs one workgroup at a time.

A *retry* loop is the lock-free exception: it reads a value, and repeats until a compare-exchange
finds that same value. One lane always gets through, but under contention only one.

A *lock* is taken by one atomic and given back by another. Of workgroups that try it in lockstep
only one would ever hold it, which hides what goes wrong between owners. So they too take turns.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.details import Access, Atomic, Exchange, ImageAccess, Region, Space
from vkscope.runtime.compiler.ir.program import Instruction, Label, Program, Value

_BETWEEN_WORKGROUPS = (Space.DESCRIPTOR, Space.DEVICE_ADDRESS)
_FREE_STEPS, _WALKS = 200_000, 16  # Past these, a loop is taken to poll, which is only slower.


@dataclass
class Contention:
    polling: set[Instruction] = field(default_factory=set)
    retrying: set[Instruction] = field(default_factory=set)
    has_lock: bool = False


def find_contention(program: Program) -> Contention:
    found = Contention()
    starts: list[int] = []
    latest_read = -1
    lock_free: set[Instruction] = set()
    steps = iter(range(_FREE_STEPS + _WALKS * len(program.instructions)))
    for position, instruction in enumerate(program.instructions):
        if instruction.operation is op.LOOP:
            starts.append(position)
        elif instruction.operation is op.END_LOOP:
            if (start := starts.pop()) < latest_read:
                loop = program.instructions[start : position + 1]
                if not _spend(steps, len(loop)):
                    found.polling.add(loop[0])
                elif _retries(loop):
                    found.retrying.add(loop[0])
                    lock_free.update(loop)
                elif _ends_on_what_it_reads(loop, steps):
                    found.polling.add(loop[0])
        elif _sees_other_workgroups(instruction) or _compares_and_exchanges(instruction):
            latest_read = position
    found.has_lock = _has_lock(program, lock_free)
    return found


def _has_lock(program: Program, lock_free: set[Instruction]) -> bool:
    """Whether an atomic whose result is used has a later one on the same member or array."""
    updates = [
        each
        for each in program.instructions
        if isinstance(each.detail, Atomic)
        and each.detail.update is not Exchange.NEVER
        and each.access.region.space in _BETWEEN_WORKGROUPS
        and each not in lock_free
    ]
    if len(updates) < 2:
        return False
    used = {value for each in program.instructions for value in each.operands}
    taken: set[Access] = set()
    for each in updates:
        if each.access in taken:
            return True
        if not used.isdisjoint(each.results):
            taken.add(each.access)
    return False


def _spend(steps: Iterator[int], count: int) -> bool:
    """Whether that many were left."""
    return next(islice(steps, count, None), None) is not None


def _sees_other_workgroups(instruction: Instruction) -> bool:
    detail = instruction.detail
    if not instruction.results or detail is None:
        return False
    if isinstance(detail, Atomic):
        return detail.access.region.space in _BETWEEN_WORKGROUPS
    if isinstance(detail, Access):
        return detail.coherent and detail.region.space in _BETWEEN_WORKGROUPS
    return isinstance(detail, ImageAccess) and (detail.coherent or detail.update is not None)


def _compares_and_exchanges(instruction: Instruction) -> bool:
    detail = instruction.detail
    return isinstance(detail, Atomic | ImageAccess) and detail.update is Exchange.IF_EQUAL


def _retries(loop: list[Instruction]) -> bool:
    """Whether every iteration tries an exchange against a fresh value, and its success ends it."""
    exchanges = list(filter(_compares_and_exchanges, loop))
    if len(exchanges) != 1 or any(each.operation in op.CROSS_LANE for each in loop):
        return False
    (exchange,) = exchanges
    if loop.index(exchange) not in _outermost(loop):
        return False
    definitions = {result: each for each in loop for result in each.results}
    from_last_time = dict(zip(loop[0].results, loop[-1].operands, strict=False))

    def origin(value: Value, carried: bool = False) -> Value:
        value = from_last_time.get(value, value) if carried else value
        while (source := definitions.get(value)) and source.operation is op.BITCAST:
            value = source.operands[0]
        return value

    comparator = origin(exchange.operands[-1])

    def means_success(condition: Value, holds: bool) -> bool:
        while (test := definitions.get(condition)) and test.operation is op.NOT:
            condition, holds = test.operands[0], not holds
        test = definitions.get(origin(condition, carried=True))
        if not test or test.operation is not (op.EQ if holds else op.NE):
            return False
        late = loop.index(test) < loop.index(exchange)
        return {origin(origin(x), late) for x in test.operands} == {*exchange.results, comparator}

    source = definitions.get(origin(comparator, carried=True))
    return (
        source is not None
        and source.operation in (op.LOAD, op.ATOMIC, op.IMAGE_READ, op.IMAGE_ATOMIC)
        and not (isinstance(source.detail, Access) and source.detail.region.space is Space.PRIVATE)
        and any(means_success(*way) for way in _ways_out(loop))
    )


def _outermost(loop: list[Instruction]) -> Iterator[int]:
    depth = 0
    for position, instruction in enumerate(loop[1:-1], 1):
        if not depth:
            yield position
        if instruction.operation in op.OPENERS:
            depth += 1
        elif instruction.operation in op.CLOSERS:
            depth -= 1


def _ways_out(loop: list[Instruction]) -> Iterator[tuple[Value, bool]]:
    """Conditions that each iteration tests, with the outcome on which a lane must leave."""
    exits = Counter(each.detail for each in loop if each.operation is op.EXIT)
    for position in _outermost(loop):
        match loop[position : position + 3]:
            case [branch, *_] if branch.operation is op.IF:
                yield branch.operands[0], branch.detail_as(bool)
            case [block, branch, stay] if block.operation is op.BLOCK and branch.operation is op.IF:
                if stay.detail is block.detail and exits[block.detail] == 1:
                    yield branch.operands[0], not branch.detail


def _ends_on_what_it_reads(loop: list[Instruction], steps: Iterator[int]) -> bool:
    """Follows such reads through data, memory and control, to an exit from the loop."""
    inner = {each.detail for each in loop if each.operation is op.BLOCK}
    tainted: set[Value | Region | Label] = set()
    known = -1
    while known < len(tainted):
        if not _spend(steps, len(loop)):
            return True
        known = len(tainted)
        constructs: list[Instruction] = []
        # The constructs that only some lanes are still in, by a tainted choice.
        thinned: set[Instruction] = set()
        for instruction in loop:
            operation, detail = instruction.operation, instruction.detail
            depends = not tainted.isdisjoint(instruction.operands)
            if operation in op.OPENERS:
                constructs.append(instruction)
            if operation is op.IF and depends:
                thinned.add(instruction)
            elif operation is op.EXIT and thinned and detail not in inner:
                return True
            elif operation is op.EXIT and (thinned or depends):
                tainted.add(instruction.label)
                if thinned:
                    first = next(n for n, each in enumerate(constructs) if each.detail is detail)
                    thinned.update(constructs[first:])
            elif operation in op.CLOSERS:
                opener = constructs.pop()
                thinned.discard(opener)
                if depends or detail in tainted:
                    tainted.update(instruction.results)
                    passed = zip(opener.results, instruction.operands, strict=False)
                    tainted.update(carried for carried, value in passed if value in tainted)
            elif operation is op.STORE and (thinned or depends):
                tainted.add(instruction.access.region)
            elif (
                depends
                or _sees_other_workgroups(instruction)
                or (operation is op.LOAD and instruction.access.region in tainted)
            ):
                tainted.update(instruction.results)
    return False

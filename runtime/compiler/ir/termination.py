"""Finds the state that decides whether a loop ends. If that repeats, the loop never does.

It is a backward slice from the loop's exits, through data, memory and control. So a count of the
turns, or a tool's clock, does not hide that nothing which matters has changed.
"""

from collections.abc import Hashable, Sequence

from vkscope.runtime.base.frozen import frozen
from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.details import Region, Space
from vkscope.runtime.compiler.ir.program import Instruction, Label, Origin

_DEVICE = "device memory"  # Any two bindings may overlap.
_READS, _WRITES = (op.LOAD, op.ATOMIC), (op.STORE, op.ATOMIC)
_KNOWN = frozenset({*_READS, *op.CROSS_LANE, op.LOAD_INVARIANT, op.BUFFER_SIZE, op.INPUT})


@frozen
class DecidingState:
    carried: Sequence[int]  # which of the loop's values
    regions: frozenset[Region]  # that the loop may change
    awaited: Origin | None  # the first of its coherent or atomic reads of device memory


def _memory(region: Region) -> Hashable:
    is_bound = region.space is Space.DESCRIPTOR and region.variable_id
    return _DEVICE if is_bound or region.space is Space.DEVICE_ADDRESS else region


def deciding_state(loop: Sequence[Instruction]) -> DecidingState | None:
    """Of the instructions from a LOOP to its end. None if something unknown has a say."""
    needed: set[Hashable] = set()
    known = -1
    while known < len(needed):
        known = len(needed)
        _walk(loop, needed)
    steps = [each for each in loop if each in needed and each.operation.effect != op.Effect.CONTROL]
    if any(x.results and not (x.operation.signature or x.operation in _KNOWN) for x in steps):
        return None
    return DecidingState(
        [n for n, value in enumerate(loop[0].results) if value in needed],
        frozenset(each.access.region for each in steps if each.operation in _WRITES),
        next((each.origin for each in steps if _can_await(each)), None),
    )


def _can_await(step: Instruction) -> bool:
    if step.operation not in _READS or _memory(step.access.region) is not _DEVICE:
        return False
    return step.operation is op.ATOMIC or step.access.coherent


def _walk(loop: Sequence[Instruction], needed: set[Hashable]) -> None:
    """Backwards. A construct is needed, as its closer, if it holds anything that is."""
    closers: list[Instruction] = []
    ends: dict[Label, Instruction] = {}
    for instruction in reversed(loop):
        operation, operands = instruction.operation, instruction.operands
        is_needed = not needed.isdisjoint(instruction.results)
        if operation in op.CLOSERS:
            closers.append(instruction)
            if operation is op.END_BLOCK:
                ends[instruction.label] = instruction
        elif operation in op.OPENERS:
            closer = closers.pop()
            if operation is op.IF and closer in needed:
                needed.update(operands)
            for value, *sources in zip(
                instruction.results, operands, closer.operands, strict=False
            ):
                if value in needed:
                    needed.update(sources, [closer])
        elif operation is op.EXIT:
            end = ends.get(instruction.label)
            is_needed = end is None or end in needed
            passed = zip(end.results if end else (), operands, strict=False)
            needed.update([value for result, value in passed if result in needed])
        elif is_needed or (operation in _WRITES and _memory(instruction.access.region) in needed):
            is_needed = True
            needed.update(operands, [instruction])
            if operation in _READS:
                needed.add(_memory(instruction.access.region))
        if is_needed:
            needed.update(closers)

"""Follows the constructs that only some invocations are in, for `uniformity` and `variation`."""

from collections.abc import Hashable, Iterator, Sequence

from vkscope.runtime.base.watchdog import poll_preparation
from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.program import Instruction, Label


def walk_until_settled(
    instructions: Sequence[Instruction], varying: set[Hashable]
) -> Iterator[tuple[Instruction, Instruction | None]]:
    """Each instruction that is not control flow, and the innermost parted construct around it.

    The caller adds to `varying`, and this adds the loops whose invocations may not all come round.
    It starts again for as long as that grows.
    """
    known = -1
    while known < len(varying):
        poll_preparation()
        known = len(varying)
        yield from _walk(instructions, varying)


def _walk(
    instructions: Sequence[Instruction], varying: set[Hashable]
) -> Iterator[tuple[Instruction, Instruction | None]]:
    constructs: list[Instruction] = []
    depths: dict[Label, int] = {}
    parted: list[int] = []  # the depths of the open constructs that are, from the outermost
    for instruction in instructions:
        operation = instruction.operation
        if operation in op.OPENERS:
            if operation is op.BLOCK:
                depths[instruction.label] = len(constructs)
            if instruction in varying or not varying.isdisjoint(instruction.operands):
                parted.append(len(constructs))
            constructs.append(instruction)
        elif operation in op.CLOSERS:
            constructs.pop()
            if parted and parted[-1] == len(constructs):
                parted.pop()
        elif operation is op.EXIT:
            depth = depths[instruction.label]
            if parted and parted[-1] >= depth:  # Some leave these constructs, and others stay.
                parted = [x for x in parted if x < depth] + list(range(depth, len(constructs)))
                varying.update(each for each in constructs[depth:] if each.operation is op.LOOP)
        else:
            yield instruction, constructs[parted[-1]] if parted else None

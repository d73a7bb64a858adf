"""Checks the invariants that `program` states. A failure is the driver's fault, not a shader's."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.program import Detail, Instruction, Program, Value
from vkscope.runtime.compiler.ir.scalars import BOOL, Scalar

_OPENER_OF = {op.END_BLOCK: op.BLOCK, op.END_LOOP: op.LOOP, op.END_IF: op.IF}


class VerificationError(Exception):
    pass


@dataclass
class _Construct:
    opener: Instruction
    defined: list[Value] = field(default_factory=list)
    exits: list[Instruction] = field(default_factory=list)


def _types(values: Sequence[Value]) -> list[Scalar]:
    return [value.type for value in values]


def verify(program: Program) -> None:
    visible: set[Value] = set()
    seen: set[Value] = set()
    constructs = [_Construct(Instruction(op.BLOCK))]
    blocks: dict[Detail, _Construct] = {}  # the open ones, by label
    reachable = True

    def require(holds: bool, rule: str) -> None:
        if not holds:
            raise VerificationError(f"instruction {position} ({operation}): {rule}")

    for position, instruction in enumerate(program.instructions):  # noqa: B007
        operation, operands = instruction.operation, instruction.operands
        require(reachable or operation in op.CLOSERS, "unreachable")
        require(all(v in visible or v.constant is not None for v in operands), "not in scope")
        if operation.signature:
            result = instruction.results[0].type
            require(operation.signature(_types(operands), result) is result, "wrong types")
        elif operation in op.OPENERS:
            expected = [BOOL] if operation is op.IF else _types(instruction.results)
            require(_types(operands) == expected, "wrong types")
            constructs.append(_Construct(instruction))
            if operation is op.BLOCK:
                blocks[instruction.detail] = constructs[-1]
        elif operation is op.EXIT:
            require(instruction.detail in blocks, "not inside its block")
            blocks[instruction.detail].exits.append(instruction)
            reachable = False
        elif operation in op.CLOSERS:
            closed = constructs.pop()
            require(bool(constructs) and closed.opener.operation is _OPENER_OF[operation], "stray")
            blocks.pop(closed.opener.detail, None)
            if operation is op.END_LOOP:
                carried = _types(closed.opener.results)
                require(not reachable or _types(operands) == carried, "wrong types")
            else:
                require(not reachable, "lanes fall off the end")
            results = _types(instruction.results)
            require(all(_types(e.operands) == results for e in closed.exits), "wrong exit types")
            visible.difference_update(closed.defined)
            reachable = operation is op.END_IF or bool(closed.exits)
        require(seen.isdisjoint(instruction.results), "defined twice")
        seen.update(instruction.results)
        visible.update(instruction.results)
        constructs[-1].defined += instruction.results
    if len(constructs) > 1:
        raise VerificationError("a construct is never closed")

"""From SPIR-V's structured control flow graph to blocks, loops and exits, inlining calls.

A merge block or continue target becomes the end of an IR block, so lanes reconverge exactly where
SPIR-V declares. A phi becomes a private variable, which the optimiser promotes again.

The methods are generators that yield the work nested in them: SPIR-V nests deeper than Python
recurses, and the recursion limit is the host's.
"""

from __future__ import annotations

from collections.abc import Container, Generator, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeAlias

from vkscope.runtime.capabilities.limits import MAX_NESTING
from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.builder import OperandError
from vkscope.runtime.compiler.ir.program import Label, Value
from vkscope.runtime.compiler.ir.scalars import BOOL
from vkscope.runtime.compiler.lowering import fragment, memory
from vkscope.runtime.compiler.lowering.arithmetic import fold
from vkscope.runtime.compiler.lowering.context import Context, Item
from vkscope.runtime.compiler.lowering.forecast import Forecast
from vkscope.runtime.compiler.lowering.instructions import lower_instruction
from vkscope.runtime.compiler.lowering.results import Result
from vkscope.runtime.compiler.lowering.validation import cases_of, successors
from vkscope.runtime.compiler.spirv.instruction import BeyondLimitError, Instruction
from vkscope.runtime.compiler.spirv.module import Block, Function

OPNAMES = frozenset(
    {"OpBranch", "OpBranchConditional", "OpSwitch", "OpReturn", "OpReturnValue", "OpUnreachable"}
    | {"OpPhi", "OpFunctionCall"}
)

_OPERANDS_IN_AN_OPERATION = 8  # what reading a long instruction counts as, each time it is inlined

Work: TypeAlias = Iterator["Work"]


def lower_entry_point(context: Context, functions: Sequence[Function]) -> None:
    """Each function precedes its callers, so the entry point is last."""
    stack = [_Call(context, Forecast(context, functions), functions[-1], 0).inline((), None)]
    while stack:
        if (nested := next(stack[-1], None)) is None:
            stack.pop()
        else:
            stack.append(nested)


class _Call:
    """One inlining of a function."""

    def __init__(
        self, context: Context, forecast: Forecast, function: Function, depth: int
    ) -> None:
        self._context, self._build, self._forecast = context, context.builder, forecast
        self._function, self._depth = function, depth
        # The labels that a branch exits to. None marks the back edge, which just ends the loop.
        self._targets: dict[int, Label | None] = {}
        self._lowered: set[int] = set()
        self._returned = Label()
        self._result = Result(context, context.type(function.definition.type_id))
        self._phis = {
            phi: memory.new_variable(context, "phi", context.type(phi.type_id))
            for block in function.blocks.values()
            for phi in block.phis
        }
        self._incoming: dict[Instruction, dict[int, int]] = {}  # a phi's values, by block

    def inline(self, arguments: Sequence[Item], call: Instruction | None) -> Work:
        for parameter, argument in zip(self._function.parameters, arguments, strict=True):
            self._context.define(parameter, argument)
        with self._build.block() as self._returned:
            yield self._path(next(iter(self._function.blocks)))
        if call and self._build.reachable:
            self._build.origin = call
            self._context.define(call, self._result.load())

    def _block(self, label: int) -> Block:
        return self._function.blocks[label]

    @contextmanager
    def _targeting(self, label: int, target: Label | None) -> Iterator[None]:
        targets = self._targets
        outer = {label: targets[label]} if label in targets else {}
        targets[label] = target
        yield
        del targets[label]
        targets.update(outer)

    @contextmanager
    def _until(self, label: int) -> Iterator[None]:
        with self._build.block() as end, self._targeting(label, end):
            yield

    def _path(self, label: int | None) -> Work:
        """Lowers from a block on, until every lane has branched to a target."""
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise BeyondLimitError(f"control flow nests beyond the limit of {MAX_NESTING}")
        while label is not None and self._build.reachable:
            if label in self._targets:
                if target := self._targets[label]:
                    self._build.exit(target)
                break
            if label in self._lowered:
                raise OperandError(f"the branch to %{label} is not structured")
            self._lowered.add(label)
            block = self._block(label)
            if block.merge and block.merge.opname == "OpLoopMerge":
                label, continue_label = block.merge.operands[:2]
                yield from self._loop(block, label, continue_label)
                continue
            yield from self._body(block)
            if block.merge and self._build.reachable:
                label = block.merge.operands[0]
                with self._until(label):
                    yield self._path((yield from self._terminator(block)))
            else:
                label = yield from self._terminator(block)
        self._depth -= 1

    def _loop(self, header: Block, merge_label: int, continue_label: int) -> Work:
        with self._until(merge_label), self._build.loop():
            with self._until(continue_label):
                yield from self._body(header)
                yield self._path((yield from self._terminator(header)))
            if continue_label != header.label:
                with self._targeting(header.label, None):
                    yield self._path(continue_label)
            self._build.origin = header.merge

    def _body(self, block: Block) -> Work:
        context = self._context
        for phi in block.phis:
            self._begin(phi)
            context.define(phi, memory.load(context, self._phis[phi]))
            context.probes.after(context, phi)
        for instruction in block.body:
            if instruction.opname == "OpFunctionCall":
                self._begin(instruction)
                function_id, *arguments = instruction.operands
                callee = context.module.functions[function_id]
                call = _Call(context, self._forecast, callee, self._depth)
                yield call.inline([context.item(each) for each in arguments], instruction)
                if not self._build.reachable:
                    return
                context.probes.after(context, instruction)
            elif fragment.is_skipped_by_helpers(context, instruction):
                with fragment.without_helpers(context):
                    self._execute(instruction)
            else:
                self._execute(instruction)
        if block.merge:
            self._begin(block.merge)
            context.probes.after(context, block.merge)

    def _execute(self, instruction: Instruction) -> None:
        self._begin(instruction)
        self._forecast.lower(instruction)
        self._context.probes.after(self._context, instruction)

    def _begin(self, instruction: Instruction) -> None:
        self._build.origin = instruction
        if len(instruction.operands) >= _OPERANDS_IN_AN_OPERATION:
            self._build.spend(len(instruction.operands) // _OPERANDS_IN_AN_OPERATION)
        self._context.probes.before(self._context, instruction)

    def _edge(self, source: Block, label: int) -> int:
        for phi in self._block(label).phis:
            if phi not in self._incoming:
                self._build.spend(len(phi.operands) // _OPERANDS_IN_AN_OPERATION)
                self._incoming[phi] = dict(zip(phi.operands[1::2], phi.operands[::2], strict=True))
            if source.label not in (incoming := self._incoming[phi]):
                raise OperandError(f"{phi} has no value for block %{source.label}")
            scalars = self._context.scalars(incoming[source.label])
            memory.store(self._context, self._phis[phi], scalars)
        return label

    def _terminator(self, block: Block) -> Generator[Work, None, int | None]:
        """Returns the label at which the lanes that are left go on."""
        if not self._build.reachable:
            return None
        self._begin(terminator := block.terminator)
        match terminator.opname:
            case "OpBranch":
                return self._edge(block, terminator.operands[0])
            case "OpBranchConditional":
                return (yield from self._conditional(block, *terminator.operands[:3]))
            case "OpSwitch":
                return (yield from self._switch(block))
            case opname if opname in fragment.TERMINATORS:
                lower_instruction(self._context, terminator)
                return None
            case "OpReturnValue":
                self._result.store(terminator.operands[0])
        self._build.exit(self._returned)
        return None

    def _conditional(
        self, block: Block, condition_id: int, if_true: int, if_false: int
    ) -> Generator[Work, None, int]:
        condition = self._context.scalar(condition_id)
        if condition.type is not BOOL:
            raise OperandError("the condition is not a Boolean")
        if condition.constant is not None or if_true == if_false:
            return self._edge(block, if_true if condition.constant else if_false)

        def staying(label: int) -> int:
            """The back edge must end the loop's body; an exit is best made at once."""
            return 1 if label not in self._targets else 0 if self._targets[label] else 2

        expected = staying(if_true) <= staying(if_false)
        aside, onward = (if_true, if_false) if expected else (if_false, if_true)
        with self._build.when(condition, expected):
            yield self._path(self._edge(block, aside))
        self._build.origin = block.terminator
        return self._edge(block, onward)

    def _falls_into(self, case: int, cases: Container[int]) -> int | None:
        pending, seen = [case], {case}
        while pending and case not in self._targets:
            block = self._block(pending.pop())
            self._build.spend(len(block.terminator.operands) // _OPERANDS_IN_AN_OPERATION)
            for label in successors(self._context, block.terminator):
                if label not in seen and label not in self._targets:
                    if label in cases:
                        return label
                    seen.add(label)
                    pending.append(label)
        return None

    def _switch(self, block: Block) -> Generator[Work, None, int]:
        """One `if` for each case, in the order that they fall through; the last needs none."""
        build, (selector_id, default) = self._build, block.terminator.operands[:2]
        selector, literals = (
            self._context.scalar(selector_id),
            cases_of(self._context, block.terminator),
        )
        if selector.constant is not None:
            return self._edge(block, literals.get(int(selector.constant), default))
        matches: dict[int, list[Value]] = {}
        for literal, label in literals.items():
            if label != default:
                matches.setdefault(label, []).append(build(op.EQ, selector, literal))
        chosen = {label: fold(build, op.OR, each) for label, each in matches.items()}
        chosen[default] = build(
            op.NOT, fold(build, op.OR, [build.constant(BOOL, 0), *chosen.values()])
        )
        following = {self._edge(block, label): self._falls_into(label, chosen) for label in chosen}
        *cases, last = _in_falling_order(following)
        for case in cases:
            if (next_case := following[case]) is None:
                with build.when(chosen[case]):
                    yield self._path(case)
                continue
            with self._until(next_case), build.when(chosen[case]):
                yield self._path(case)
            # Of the lanes that chose this case, only those that fell through are still here.
            chosen[next_case] = build(op.OR, chosen[next_case], chosen[case])
        return last


def _in_falling_order(following: dict[int, int | None]) -> list[int]:
    order: list[int] = []
    entered = set(following.values())
    for first in following:
        case = None if first in entered else first
        while case is not None and len(order) <= len(following):
            order.append(case)
            case = following[case]
    if sorted(order) != sorted(following):
        raise OperandError("the cases do not fall through in one order")
    return order

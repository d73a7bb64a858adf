"""Refuses a shader that is on course for the limit on scalar operations, long before it gets there.

No table says what an instruction costs. Instead, once a shader has proved large, each kind is taken
to cost the least that one of that kind has cost since. Kinds are counted with calls inlined.
"""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property

from vkscope.runtime.compiler.ir.builder import require_operations_within_limit
from vkscope.runtime.compiler.lowering.context import Context, Pointer
from vkscope.runtime.compiler.lowering.instructions import EXTENDED, lower_instruction
from vkscope.runtime.compiler.lowering.validation import LEADING_IDS, cases_of, successors
from vkscope.runtime.compiler.spirv.instruction import Instruction
from vkscope.runtime.compiler.spirv.module import Block, Function

OPERATIONS_BETWEEN_FORECASTS = 25_000


def _ids(instruction: Instruction) -> Sequence[int]:
    is_extended = instruction.opname in EXTENDED
    return instruction.operands[slice(2, None) if is_extended else LEADING_IDS[instruction.opname]]


def _varying(function: Function) -> set[int]:
    """Values that lowering cannot know, since they come from memory."""
    varying: set[int] = set()
    for each in function.instructions():
        if each.opname in ("OpLoad", "OpPhi", "OpFunctionCall") or varying.intersection(_ids(each)):
            varying.add(each.result_id)
    return varying


class Forecast:
    def __init__(self, context: Context, functions: Sequence[Function]) -> None:
        """Each function precedes its callers."""
        self._context, self._functions = context, functions
        self._constants = {x for x, item in context.items.items() if not isinstance(item, Pointer)}
        self._least_costs: dict[Hashable, int] = {}
        self._next_forecast = 2 * OPERATIONS_BETWEEN_FORECASTS

    def lower(self, instruction: Instruction) -> None:
        build = self._context.builder
        before = build.spent
        lower_instruction(self._context, instruction)
        if before < OPERATIONS_BETWEEN_FORECASTS:
            return
        kind, cost, costs = self._kind(instruction), build.spent - before, self._least_costs
        costs[kind] = min(cost, costs.get(kind, cost))
        if build.spent >= self._next_forecast:
            self._next_forecast = build.spent + max(OPERATIONS_BETWEEN_FORECASTS, len(costs))
            require_operations_within_limit(sum(self._counts[x] * costs[x] for x in costs))

    def _kind(self, instruction: Instruction) -> Hashable:
        number = instruction.operands[:2] if instruction.opname in EXTENDED else ()
        types = map(self._context.module.type_ids.get, _ids(instruction))
        return instruction.opname, number, instruction.type_id, *types

    @cached_property
    def _counts(self) -> Counter[Hashable]:
        counts: Counter[Hashable] = Counter()
        inlinings = Counter([self._functions[-1].definition.result_id])
        for function in reversed(self._functions):
            times = inlinings[function.definition.result_id]
            for block in self._live_blocks(function):
                for instruction in block.body:
                    if instruction.opname == "OpFunctionCall":
                        inlinings[instruction.operands[0]] += times
                    else:
                        counts[self._kind(instruction)] += times
        return counts

    def _live_blocks(self, function: Function) -> Iterator[Block]:
        """Those that are sure to be lowered."""
        varying = _varying(function)
        pending = [next(iter(function.blocks))]
        seen = set(pending)
        while pending:
            yield (block := function.blocks[pending.pop()])
            labels = self._sure_successors(block, varying)
            pending += set(labels) - seen
            seen.update(labels)

    def _sure_successors(self, block: Block, varying: set[int]) -> Sequence[int]:
        context, terminator = self._context, block.terminator
        labels = successors(context, terminator)
        if len(labels) < 2 or (selector := terminator.operands[0]) in varying:
            return labels
        if selector not in self._constants:  # It may yet fold to one.
            return block.merge.operands[:1] if block.merge else ()
        value = context.integer(selector)
        if terminator.opname == "OpSwitch":
            return [cases_of(context, terminator).get(value, labels[0])]
        return labels[:1] if value else labels[1:]

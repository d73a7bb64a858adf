"""Follows each NaN and infinity from the operation that made it, to where it reaches memory.

Its tags travel as those of `definedness` do, after which it runs. A finite float has none, so an
infinity that `exp` or `min` absorbs is never reported. Nor is one that a constant or device memory
brought in: the shader did not make it.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce

from vkscope.runtime.compiler.detection.accesses import DEVICE_SPACES
from vkscope.runtime.compiler.detection.plan import Check, Event, Facts, Plan, Site
from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.definedness import Tracker
from vkscope.runtime.compiler.ir.details import Atomic, Channel, Region, Report
from vkscope.runtime.compiler.ir.expansion import condition
from vkscope.runtime.compiler.ir.program import Instruction, Program, Value
from vkscope.runtime.compiler.ir.scalars import BOOL, I32
from vkscope.runtime.compiler.ir.stages import HELPER, Stage, StageInput

# A tag is odd. It holds the maker's position, which is 0 for none, and this bit for a NaN.
_NAN, _GIVEN = 1 << 31, 1
# With these, integers carry a float's bits, as when two halves are packed or a bfloat16 is rounded.
_PACKING = frozenset({op.BITCAST, op.UCONVERT, op.SHL, op.OR, op.IADD, op.USHR})


def maker_of(tag: int) -> tuple[int, bool]:
    """The position of an instruction, and whether it made a NaN."""
    return (tag % _NAN >> 1) - 1, tag >= _NAN


def track_not_finite(program: Program, plan: Plan, facts: Facts) -> Program:
    tracker = _Tracker(program, plan, facts)
    for instruction in program.instructions:
        tracker.add(instruction)
    return Program(tracker.output, program.constants)


class _Tracker(Tracker):
    def __init__(self, program: Program, plan: Plan, facts: Facts) -> None:
        super().__init__(program, (), facts.subgroup_size)
        self._plan, self._has_helpers = plan, facts.stage is Stage.FRAGMENT
        self._test = partial(self._compute, to=BOOL)

    def _initial_tag(self, region: Region) -> Value:
        return self._zero

    def _result_tags(self, instruction: Instruction, tags: list[Value]) -> Sequence[Value]:
        operation, results = instruction.operation, instruction.results
        if self._reaches_memory(instruction):
            self._report(tags)
            return ()
        if operation is op.ATOMIC:
            return self._update(instruction, tags)
        if operation is op.SELECT and self._origin and self._origin.opname == "OpFConvert":
            return [self._worst(tags)]  # It puts one NaN for another.
        if operation is op.SELECT:
            return [self._compute(op.SELECT, instruction.operands[0], *tags[1:])]
        if operation in (op.LOAD, op.STORE, op.SUBGROUP_SHUFFLE):
            return super()._result_tags(instruction, tags)
        if not (results and results[0].type.is_float):
            return [self._worst(tags)] if operation in _PACKING else ()
        if operation is op.BITCAST:
            return [self._settled(results[0], tags[0], tags[0])]
        ranks = [self._rank(*pair) for pair in zip(instruction.operands, tags, strict=True)]
        worst = [self._worst(ranks)] if operation.signature else None
        own = self._own_tag_of(instruction)
        return [
            self._made(result, rank, own)
            for result, rank in zip(
                results, worst or super()._result_tags(instruction, ranks), strict=False
            )
        ]

    def _reaches_memory(self, instruction: Instruction) -> bool:
        if instruction.operation in (op.STORE, op.ATOMIC):
            return instruction.access.region.space in DEVICE_SPACES
        return instruction.operation is op.STAGE_OUTPUT

    def _update(self, instruction: Instruction, tags: list[Value]) -> Sequence[Value]:
        """Invocations add to shared memory at once, and none may wipe out another's tag."""
        detail, count = instruction.detail_as(Atomic), instruction.access.address_operands
        region, given = detail.access.region, tags[count:]
        is_sum = isinstance(detail.update, op.Combiner) and instruction.operands[-1].type.is_float
        if not (is_sum and given and region.variable_id) or region.aliased:
            return super()._result_tags(instruction, tags)
        shadow = self._shadow(detail.access, instruction.operands[-1].type)
        update = replace(detail, access=shadow, update=op.MAXIMUM)
        return self._emit(op.ATOMIC, [*instruction.operands[:count], *given], [I32], update)

    def _report(self, tags: list[Value]) -> None:
        """A NaN that was given outranks an infinity that was made, so it is set aside first."""
        made = [self._compute(op.SELECT, self._was_made(x), x, self._zero) for x in tags]
        if (worst := self._worst(made)) is not self._zero and self._origin:
            if self._has_helpers:
                (is_helper,) = self._emit(op.STAGE_INPUT, (), [BOOL], StageInput(HELPER))
                worst = self._compute(op.SELECT, is_helper, self._zero, worst)
            number = self._plan.add(Site(Event.NOT_FINITE, self._origin.position))
            operands = self._test(op.NE, worst, self._zero), worst
            self._emit(op.REPORT, operands, (), Report(Channel.DETECTION, number))

    def _was_made(self, tag: Value) -> Value:
        return self._test(
            op.LT, self._number(_GIVEN), self._compute(op.AND, tag, self._number(~_NAN))
        )

    def _settled(self, value: Value, if_nan: Value, if_infinite: Value) -> Value:
        magnitude = self._compute(op.FABS, value, to=value.type)
        is_infinite = self._test(op.EQ, magnitude, self._constants.number(value.type, math.inf))
        otherwise = self._compute(op.SELECT, is_infinite, if_infinite, self._zero)
        return self._compute(op.SELECT, self._test(op.NE, value, value), if_nan, otherwise)

    def _rank(self, value: Value, tag: Value) -> Value:
        """Its tag, which is then 0 only if it is finite."""
        if not value.type.is_float:
            return self._zero
        given = self._settled(value, self._number(_NAN | _GIVEN), self._number(_GIVEN))
        return self._compute(op.UMAX, tag, given)

    def _made(self, result: Value, worst: Value, own: Value) -> Value:
        """`worst` is the greatest rank among its operands."""
        nan = self._number(_NAN)
        had_nan, had_any = self._test(op.LE, nan, worst), self._test(op.NE, worst, self._zero)
        return self._settled(
            result,
            self._compute(op.SELECT, had_nan, worst, self._compute(op.OR, own, nan)),
            self._compute(op.SELECT, had_any, worst, own),
        )

    def _own_tag_of(self, instruction: Instruction) -> Value:
        """An undefined result is reported as that."""
        own = self._number(2 * (self._origin.position + 1) + 1 if self._origin else _GIVEN)
        cases = instruction.operation.undefined
        if not cases or Check.UNDEFINED not in self._plan.variant.checks:
            return own
        tests = [condition(x, instruction, self._constants, self._compute) for x in cases]
        is_undefined = reduce(partial(self._test, op.OR), tests)
        return self._compute(op.SELECT, is_undefined, self._number(_GIVEN), own)

"""Gives every value a *tag* that says whether it is defined, and if not, why.

A tag is 0 for a defined value. Otherwise it is twice the result id of the origin (a variable,
an OpUndef or an instruction with an undefined result), plus one once the value has been computed
with. Where two meet, the greater wins.

Tags are ordinary values, and a variable's tags are in an ordinary variable, so the optimiser
removes those that are always 0 or that no probe reads. What is loaded from the device's memory is
defined, unless a probe says otherwise. The input is a freshly lowered program.
"""

from collections.abc import Container, Sequence
from dataclasses import replace
from functools import partial, reduce

from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.details import Access, Atomic, Exchange, Region, Scan, Space
from vkscope.runtime.compiler.ir.expansion import condition
from vkscope.runtime.compiler.ir.identities import cheaper_form, known_result
from vkscope.runtime.compiler.ir.operations import Operation, Propagation
from vkscope.runtime.compiler.ir.program import Detail, Instruction, Origin, Program, Value
from vkscope.runtime.compiler.ir.scalars import BOOL, I32, Scalar

_ID_BITS = 29  # tags above those of ids are for tools


def origin_tag(result_id: int) -> int:
    return result_id % (1 << _ID_BITS) << 1


def track_definedness(program: Program, watched: Container[Origin], subgroup_size: int) -> Program:
    """Only the `watched` instructions make their undefined results known."""
    tracker = Tracker(program, watched, subgroup_size)
    for instruction in program.instructions:
        tracker.add(instruction)
    return Program(tracker.output, program.constants)


class Tracker:
    """A subclass may give the tags another meaning."""

    def __init__(self, program: Program, watched: Container[Origin], subgroup_size: int) -> None:
        self.output: list[Instruction] = []
        self._constants, self._watched = program.constants, watched
        self._zero, self._subgroup_size = self._number(0), self._number(subgroup_size)
        self._tags: dict[Value, Value] = {}
        self._replaced: dict[Value, Value] = {}
        self._shadows: dict[tuple[Region, Scalar | None], Region] = {}
        self._origin: Origin | None = None

    def add(self, instruction: Instruction) -> None:
        self._origin, operation = instruction.origin, instruction.operation
        results = instruction.results
        tags = [self._tags.get(each, self._zero) for each in instruction.operands]
        operands = tuple([self._replaced.get(each, each) for each in instruction.operands])
        if operation is op.UNDEFINED:
            self._replaced.update({each: self._constants.number(each.type, 0) for each in results})
            self._tags.update(
                dict.fromkeys(results, self._number(origin_tag(instruction.detail_as(int))))
            )
        elif operation is op.GET_TAG:
            self._replaced[results[0]] = self._worst(tags)
        elif operation is op.SET_TAG:
            self._replaced[results[0]], self._tags[results[0]] = operands
        else:
            self.output.append(instruction := replace(instruction, operands=operands))
            self._tags.update(zip(results, self._result_tags(instruction, tags), strict=False))

    def _number(self, number: int) -> Value:
        return self._constants.number(I32, number)

    def _emit(
        self,
        operation: Operation,
        operands: Sequence[Value],
        types: Sequence[Scalar],
        detail: Detail,
    ) -> tuple[Value, ...]:
        results = tuple(map(Value, types))
        self.output.append(Instruction(operation, tuple(operands), results, detail, self._origin))
        return results

    def _compute(self, operation: Operation, *operands: Value, to: Scalar = I32) -> Value:
        operation, operands = cheaper_form(operation, operands, self._constants)
        known = known_result(operation, operands, to, self._constants)
        return known or self._emit(operation, operands, [to], None)[0]

    def _worst(self, tags: Sequence[Value]) -> Value:
        return reduce(partial(self._compute, op.UMAX), tags, self._zero)

    def _computed(self, tags: Sequence[Value]) -> Value:
        worst = self._worst(tags)
        return self._compute(op.OR, worst, self._compute(op.UMIN, worst, self._number(1)))

    def _own_tag(self) -> Value | None:
        """For an undefined result of the present instruction, if that is watched."""
        if self._origin is None or self._origin not in self._watched:
            return None
        return self._number(origin_tag(self._origin.result_id) | 1)

    def _result_tags(self, instruction: Instruction, tags: list[Value]) -> Sequence[Value]:
        operation = instruction.operation
        if operation.signature:
            return [self._arithmetic(instruction, tags)]
        if operation in (op.LOAD, op.STORE, op.ATOMIC):
            return self._memory(instruction, tags)
        if operation is op.SUBGROUP_SHUFFLE:
            return self._shuffle(instruction.operands[0], tags[0], tags[1:])
        if operation is op.SUBGROUP_SCAN and tags[0] is not self._zero:
            detail = replace(instruction.detail_as(Scan), combiner=op.MAXIMUM)
            return [self._computed(self._emit(operation, tags, [I32], detail))]
        if operation is op.MATRIX_MULTIPLY_ADD:
            worst = self._emit(
                operation, tags, [I32] * len(instruction.results), instruction.detail
            )
            return [self._computed([each]) for each in worst]
        # A ballot is left defined: its bits are lanes' own, and a tag covers a whole word.
        return ()

    def _arithmetic(self, instruction: Instruction, tags: list[Value]) -> Value:
        operation, operands = instruction.operation, instruction.operands
        propagation = operation.propagation
        if propagation is Propagation.COPIES:
            return tags[0]
        if propagation is Propagation.CHOOSES:
            chosen = self._compute(op.SELECT, operands[0], *tags[1:])
            return self._worst([self._computed(tags[:1]), chosen])
        tag = self._computed(tags)
        if tag is not self._zero and propagation is not Propagation.COMPUTES:
            deciding = 0 if propagation is Propagation.UNLESS_ZERO else -1
            for operand, its_tag in zip(operands, tags, strict=True):
                constant = self._constants.number(operand.type, deciding)
                decides = self._compute(op.EQ, operand, constant, to=BOOL)
                tag = self._compute(op.SELECT, decides, self._compute(op.UMIN, tag, its_tag), tag)
            tag = self._computed([tag])
        if operation.undefined and (own := self._own_tag()):
            tests = [
                condition(x, instruction, self._constants, self._compute)
                for x in operation.undefined
            ]
            undefined = reduce(partial(self._compute, op.OR, to=BOOL), tests)
            # An operand that was undefined already is the first cause.
            fresh = self._compute(op.SELECT, undefined, own, self._zero)
            was_defined = self._compute(op.EQ, tag, self._zero, to=BOOL)
            tag = self._compute(op.SELECT, was_defined, fresh, tag)
        return tag

    def _shuffle(self, lane: Value, lane_tag: Value, tags: list[Value]) -> list[Value]:
        """An inactive lane reads as zero, so XOR before and after gives it the shuffle's tag."""
        own = self._own_tag() or self._zero
        masked = [self._compute(op.XOR, tag, own) for tag in tags]
        moved = self._emit(op.SUBGROUP_SHUFFLE, [lane, *masked], [I32] * len(tags), None)
        # The engines wrap a lane that is outside the subgroup.
        inside = self._compute(op.LT, lane, self._subgroup_size, to=BOOL)
        found = [self._compute(op.SELECT, inside, each, self._zero) for each in moved]
        return [self._worst([self._compute(op.XOR, each, own), lane_tag]) for each in found]

    def _memory(self, instruction: Instruction, tags: list[Value]) -> Sequence[Value]:
        operation, detail, access = instruction.operation, instruction.detail, instruction.access
        region, count = access.region, access.address_operands
        if region.space not in (Space.PRIVATE, Space.SHARED):
            return ()
        if region.space is Space.SHARED and not region.variable_id:  # a check's own
            return ()
        address, stored = instruction.operands[:count], tags[count:]
        scalar = (instruction.results or instruction.operands)[-1].type
        shadow = self._shadow(access, scalar)
        # Memory starts as zeros, which XOR turns into the variable's own tag.
        initial = self._initial_tag(region)
        loaded = []
        if operation is not op.STORE:
            raw = self._emit(op.LOAD, address, [I32] * len(shadow.fields), shadow)
            loaded = [self._compute(op.XOR, each, initial) for each in raw]
        if isinstance(detail, Atomic) and stored and detail.update is not Exchange.ALWAYS:
            stored = [self._computed(loaded + stored)]
        if stored:
            # Aliased types may read any byte of this one.
            spread = range(scalar.size if region.aliased else 1)
            fields = tuple(field + I32.size * byte for field in shadow.fields for byte in spread)
            raw_stored = [self._compute(op.XOR, tag, initial) for tag in stored]
            values = [each for each in raw_stored for _ in spread]
            self._emit(op.STORE, [*address, *values], (), replace(shadow, fields=fields))
        return loaded

    def _initial_tag(self, region: Region) -> Value:
        return self._number(origin_tag(region.variable_id) if region.starts_undefined else 0)

    def _shadow(self, access: Access, scalar: Scalar) -> Access:
        """The same access to the tags: one for each scalar, or for each byte that may alias."""
        region = access.region
        unit = 1 if region.aliased else scalar.size

        def scaled(size: int) -> int:
            return size // unit * I32.size

        key = region, None if region.aliased else scalar
        if key not in self._shadows:
            size, depth = scaled(region.size), region.loop_depth
            self._shadows[key] = Region(
                f"tags of {region.name}", region.space, size, loop_depth=depth
            )
        strides, fields = (tuple(map(scaled, each)) for each in (access.strides, access.fields))
        return Access(self._shadows[key], scaled(access.offset), strides, fields)

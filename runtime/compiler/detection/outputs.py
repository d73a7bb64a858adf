"""Undefined values that leave a vertex or a fragment shader."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from vkscope.runtime.compiler.detection.plan import Event, Site
from vkscope.runtime.compiler.detection.writer import Writer
from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.details import Region
from vkscope.runtime.compiler.ir.program import Instruction, Origin, Value
from vkscope.runtime.compiler.ir.scalars import BOOL
from vkscope.runtime.compiler.ir.stages import HELPER, Stage, StageInput, StageOutput

_Scalar = tuple[Region, int | None]  # its offset, if that is a constant


class Outputs:
    """They are handed over after the shader's last line, so the store before that is blamed."""

    def __init__(self, writer: Writer, stage: Stage) -> None:
        self._writer, self._stage = writer, stage
        self._stored_by: dict[_Scalar, Origin] = {}
        self._loaded_from: dict[Value, _Scalar] = {}

    def follow(self, instruction: Instruction) -> None:
        if self._stage is Stage.COMPUTE or instruction.operation not in (op.LOAD, op.STORE):
            return
        access, origin = instruction.access, instruction.origin
        scalars = [
            (access.region, None if access.strides else access.offset + each)
            for each in access.fields
        ]
        if instruction.operation is op.LOAD:
            self._loaded_from.update(zip(instruction.results, scalars, strict=True))
        elif origin:
            self._stored_by |= dict.fromkeys(scalars, origin)

    def hand_over(self, output: Instruction) -> None:
        """A varying is not held against a vertex shader, since the fragment's may not use it."""
        writer, slots = self._writer, output.detail_as(StageOutput).slots
        # In runs, since the rasteriser takes the slots in their order.
        pairs = zip(output.operands, slots, strict=True)
        for store, run in groupby(pairs, lambda pair: self._store_of(pair[0])):
            writer.origin = store
            values, own_slots = zip(*run, strict=True)
            part = StageOutput(own_slots)
            writer.append(replace(output, operands=values, detail=part, origin=store))
            is_varying = self._stage is Stage.VERTEX and isinstance(part.slots[0].place, int)
            if store and writer.has_tags and not is_varying:
                self._check(values)

    def _store_of(self, value: Value) -> Origin | None:
        if not (scalar := self._loaded_from.get(value)):
            return None
        return self._stored_by.get(scalar) or self._stored_by.get((scalar[0], None))

    def _check(self, values: Sequence[Value]) -> None:
        """A value that is only copied may be a component that nobody wants."""
        writer = self._writer
        tags = [writer.tag_of(each) for each in writer.numbers(values)]
        worst = writer.greatest([(each & 1).differs(0).select(each, writer.zero) for each in tags])
        if self._stage is Stage.FRAGMENT:
            (is_helper,) = writer.emit(op.STAGE_INPUT, (), [BOOL], StageInput(HELPER))
            worst = is_helper.select(writer.zero, worst)
        writer.report_use(worst, Site(Event.OUTPUT, writer.position))

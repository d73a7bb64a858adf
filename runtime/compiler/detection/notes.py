"""What lowering would otherwise leave no trace of."""

from functools import partial

from vkscope.runtime.compiler.detection import cooperation, folding
from vkscope.runtime.compiler.detection.pointers import PointerNotes
from vkscope.runtime.compiler.detection.values import COMPONENT_NOTE, SWITCH_NOTE, UNREACHABLE_NOTE
from vkscope.runtime.compiler.lowering import matrices
from vkscope.runtime.compiler.lowering.context import Context, Probes, ProbesBeside
from vkscope.runtime.compiler.spirv.instruction import Instruction


class Notes(ProbesBeside):
    def __init__(self, inner: Probes, *, has_tags: bool) -> None:
        super().__init__(inner)
        self._has_tags, self._pointers = has_tags, PointerNotes()
        if has_tags:
            self.track_definedness()

    def before(self, context: Context, instruction: Instruction) -> None:
        super().before(context, instruction)
        build, opname, operands = context.builder, instruction.opname, instruction.operands
        if opname in ("OpVectorExtractDynamic", "OpVectorInsertDynamic"):
            length = len(context.scalars(operands[0]))
            build.emit(COMPONENT_NOTE, context.scalars(operands[-1]), detail=length)
        elif opname == "OpSwitch":
            build.emit(SWITCH_NOTE, context.scalars(operands[0]))
        elif opname == "OpUnreachable" and self._has_tags:
            build.emit(UNREACHABLE_NOTE)
        elif opname in matrices.COOPERATIVE and self._has_tags:
            cooperation.note(context, instruction)
        if self._has_tags:
            self._pointers.before(context, instruction)
            build.keeps = partial(folding.is_undefined, context.module, instruction)

    def defined(self, context: Context, result_id: int) -> None:
        super().defined(context, result_id)
        self._pointers.defined(context, result_id)

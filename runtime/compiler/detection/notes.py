"""What lowering would otherwise leave no trace of."""

from functools import partial

from vkscope.runtime.compiler.detection import folding
from vkscope.runtime.compiler.detection.pointers import PointerNotes
from vkscope.runtime.compiler.detection.values import COMPONENT_NOTE, SWITCH_NOTE, UNREACHABLE_NOTE
from vkscope.runtime.compiler.lowering.context import Context, Item, Probes
from vkscope.runtime.compiler.spirv.instruction import Instruction


class Notes(Probes):
    """Besides what `inner` asks."""

    def __init__(self, inner: Probes, *, has_tags: bool) -> None:
        self._inner, self._has_tags = inner, has_tags
        self._pointers = PointerNotes()
        inner.tracks_definedness |= has_tags
        self.exposes_memory, self.tracks_definedness = (
            inner.exposes_memory,
            inner.tracks_definedness,
        )

    def before(self, context: Context, instruction: Instruction) -> None:
        self._inner.before(context, instruction)
        build, opname, operands = context.builder, instruction.opname, instruction.operands
        if opname in ("OpVectorExtractDynamic", "OpVectorInsertDynamic"):
            length = len(context.scalars(operands[0]))
            build.emit(COMPONENT_NOTE, context.scalars(operands[-1]), detail=length)
        elif opname == "OpSwitch":
            build.emit(SWITCH_NOTE, context.scalars(operands[0]))
        elif opname == "OpUnreachable" and self._has_tags:
            build.emit(UNREACHABLE_NOTE)
        if self._has_tags:
            self._pointers.before(context, instruction)
            build.keeps = partial(folding.is_undefined, context.module, instruction)

    def after(self, context: Context, instruction: Instruction) -> None:
        self._inner.after(context, instruction)

    def defined(self, context: Context, result_id: int) -> None:
        self._inner.defined(context, result_id)
        self._pointers.defined(context, result_id)

    def current(self, context: Context, result_id: int) -> Item:
        return self._inner.current(context, result_id)

"""What lowering would otherwise leave no trace of."""

from vkscope.runtime.compiler.detection.values import COMPONENT_NOTE, SWITCH_NOTE, UNREACHABLE_NOTE
from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.lowering.context import Context, Item, Probes
from vkscope.runtime.compiler.spirv.instruction import Instruction

_DIVISIONS = {
    "OpUDiv": op.UDIV,
    "OpUMod": op.UREM,
    "OpSDiv": op.SDIV,
    "OpSRem": op.SREM,
    "OpSMod": op.SMOD,
}


class Notes(Probes):
    """Besides what `inner` asks."""

    def __init__(self, inner: Probes, *, has_tags: bool) -> None:
        self._inner, self._has_tags = inner, has_tags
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
        elif opname in _DIVISIONS:
            for pair in zip(*map(context.scalars, operands), strict=True):
                if all(each.constant is not None for each in pair):  # It is about to be folded.
                    build.emit(_DIVISIONS[opname], pair, [pair[0].type])

    def after(self, context: Context, instruction: Instruction) -> None:
        self._inner.after(context, instruction)

    def defined(self, context: Context, result_id: int) -> None:
        self._inner.defined(context, result_id)

    def current(self, context: Context, result_id: int) -> Item:
        return self._inner.current(context, result_id)

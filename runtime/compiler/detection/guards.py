"""The first pass over naga's code, which sees through its guards. What they compute stays."""

from dataclasses import replace

from vkscope.runtime.compiler.detection.notes import Notes
from vkscope.runtime.compiler.detection.plan import Event, Plan, Site
from vkscope.runtime.compiler.detection.values import COMPONENT_NOTE
from vkscope.runtime.compiler.detection.writer import Writer
from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.operations import Effect, Operation
from vkscope.runtime.compiler.ir.program import Instruction, Origin, Program
from vkscope.runtime.compiler.ir.undefined import DIVISION_BY_ZERO
from vkscope.runtime.compiler.lowering.context import Context, Probes
from vkscope.runtime.compiler.spirv import instruction as spirv
from vkscope.runtime.compiler.spirv.guards import DIVISIONS, Guards

_CALL_NOTE = Operation("divider_note", effect=Effect.WRITES)
# Not at once, since `select(0u, a / b, b != 0u)` is sound WGSL.
_HIDDEN_DIVISION = replace(
    DIVISION_BY_ZERO,
    advice="test the divisor, or select() another value: naga's guard divides by 1 in its place",
    at_once=False,
)


class GuardNotes(Notes):
    """Also marks the start and the end of each call of a divider. Only the call has a line."""

    def __init__(self, inner: Probes, guards: Guards, *, has_tags: bool) -> None:
        super().__init__(inner, has_tags=has_tags)
        self._dividers = guards.dividers if has_tags else frozenset()

    def before(self, context: Context, instruction: spirv.Instruction) -> None:
        super().before(context, instruction)
        if instruction.opname == "OpFunctionCall" and instruction.operands[0] in self._dividers:
            context.builder.emit(_CALL_NOTE)

    def after(self, context: Context, instruction: spirv.Instruction) -> None:
        if instruction.opname in DIVISIONS and self._dividers:
            context.builder.emit(_CALL_NOTE)
        super().after(context, instruction)


def see_through_guards(program: Program, plan: Plan, guards: Guards) -> Program:
    writer = Writer(program, plan)
    call: Origin | None = None  # of the divider that is under way
    for instruction in program.instructions:
        writer.origin, operation = instruction.origin, instruction.operation
        opname = instruction.origin.opname if instruction.origin else ""
        if operation is _CALL_NOTE:
            call = instruction.origin if opname == "OpFunctionCall" else None
        elif call and opname == "OpSelect" and operation is op.SELECT:
            _divisor(writer, instruction, call)
        elif call and opname in DIVISIONS:
            writer.append(replace(instruction, origin=call))
        elif operation is COMPONENT_NOTE and (clamp := plan.clamps.get(instruction.operands[0])):
            writer.append(replace(instruction, operands=clamp[:1]))
        else:
            if operation is op.UMIN and instruction.origin in guards.clamps:
                index, last = instruction.operands
                plan.clamps[instruction.results[0]] = index, last
            writer.append(instruction)
    return writer.program


def _divisor(writer: Writer, choice: Instruction, call: Origin) -> None:
    (result,) = writer.untagged(choice)
    given, tag = writer.number(choice.operands[2]), writer.tag_of(result)
    own = writer.plan.tag(Site(Event.SOURCE, call.position, undefined=_HIDDEN_DIVISION)) | 1
    writer.retag(choice, [result], [(given.equals(0) & tag.equals(0)).select(own, tag)])

"""The pass over all but accesses: undefined results, and undefined values that decide branches.

It precedes the expansion of images, whose own arithmetic and branches are not the shader's.
"""

from collections import defaultdict
from dataclasses import replace
from itertools import islice

from vkscope.runtime.compiler.detection import cooperation, pointers
from vkscope.runtime.compiler.detection.idioms import Idioms
from vkscope.runtime.compiler.detection.outputs import Outputs
from vkscope.runtime.compiler.detection.plan import (
    EXPLAINED,
    SITE_TAGS,
    Event,
    Plan,
    Role,
    Site,
    Stray,
)
from vkscope.runtime.compiler.detection.variation import varying_values
from vkscope.runtime.compiler.detection.writer import Variable, Writer
from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.details import Access, ImageAccess, Limit
from vkscope.runtime.compiler.ir.expansion import condition
from vkscope.runtime.compiler.ir.numbers import Number, Numbers
from vkscope.runtime.compiler.ir.operations import Effect, Operation
from vkscope.runtime.compiler.ir.program import Instruction, Label, Origin, Program, Value
from vkscope.runtime.compiler.ir.scalars import I32, Scalar
from vkscope.runtime.compiler.ir.stages import Stage
from vkscope.runtime.compiler.ir.undefined import Undefined

# An unfilled bound is some billions. The value has been reported, and could have been anything:
# after this many turns of one invocation it is one that ends the loop.
PATIENCE = 1024

# Lowering leaves these for this pass, and this pass leaves the last for `memory`.
COMPONENT_NOTE = Operation("component_note", effect=Effect.WRITES)  # the index; detail: the length
SWITCH_NOTE = Operation("switch_note", effect=Effect.WRITES)
UNREACHABLE_NOTE = Operation("unreachable_note", effect=Effect.WRITES)
IMAGE_NOTE = Operation("image_note", effect=Effect.WRITES)  # as the instruction that follows

_UNFOLLOWED = op.SUBGROUP_BALLOT, op.PRINT, op.STAGE_OUTPUT, op.DERIVATIVE
_IMAGE_ROLES = {
    op.IMAGE_READ: Role.READ,
    op.IMAGE_SAMPLE: Role.SAMPLED_READ,
    op.IMAGE_GATHER: Role.SAMPLED_READ,
    op.IMAGE_WRITE: Role.WRITE,
    op.IMAGE_ATOMIC: Role.ATOMIC,
}


def image_arguments(writer: Writer, instruction: Instruction) -> dict[str, Numbers]:
    remaining = iter(writer.numbers(instruction.operands[2:]))
    names = instruction.detail_as(ImageAccess).arguments
    return {name: list(islice(remaining, count)) for name, count in names}


def check_values(program: Program, plan: Plan, stage: Stage) -> Program:
    writer = Writer(program, plan)
    outputs = Outputs(writer, stage)
    as_written, ways_out = _as_written(program), _ways_out(program)
    idioms = Idioms(program if writer.has_tags else Program())
    cleared, refills, bools = idioms.clearings(), idioms.refills(), idioms.conversions_of_bools()
    plan.drops_tags = bool(refills) or any(x.operation in _UNFOLLOWED for x in program.instructions)
    choices = {} if plan.drops_tags else idioms.choices()
    chosen_by: dict[Instruction, Value] = {}
    has_descriptors = any(x.operation is pointers.DESCRIPTOR_NOTE for x in program.instructions)
    varying = varying_values(program) if has_descriptors else set()
    for instruction in program.instructions:
        writer.origin, operation = instruction.origin, instruction.operation
        outputs.follow(instruction)
        if operation is op.STAGE_OUTPUT and not instruction.origin:
            outputs.hand_over(instruction)
        elif operation is COMPONENT_NOTE:
            _component(writer, writer.number(instruction.operands[0]), instruction.detail_as(int))
        elif operation is SWITCH_NOTE:
            tag = writer.tag_of(*writer.numbers(instruction.operands))
            writer.report_use(tag, Site(Event.BRANCH, writer.position))
        elif operation is cooperation.COOPERATION_NOTE:
            cooperation.check(writer, instruction)
        elif operation is UNREACHABLE_NOTE:
            writer.report(~writer.false, Site(Event.BEHAVIOUR, writer.position), writer.zero)
        elif operation is pointers.ALIGNMENT_NOTE:
            pointers.check_alignment(writer, instruction)
        elif operation is pointers.DESCRIPTOR_NOTE:
            if instruction.operands[0] in varying:
                pointers.check_descriptor(writer, instruction)
        elif instruction in cleared:
            _clearing(writer, instruction, cleared[instruction])
        elif instruction in choices:
            chosen_by |= dict.fromkeys(choices[instruction], instruction.operands[0])
            writer.append(instruction)
        elif instruction in chosen_by:
            _chosen(writer, instruction, writer.number(chosen_by[instruction]))
        elif instruction in refills:
            _refill(writer, instruction)
        elif instruction in bools:
            tag = writer.tag_of(writer.number(instruction.operands[0]))
            writer.retag(instruction, writer.untagged(instruction), [tag])
        elif operation in _IMAGE_ROLES:
            _image(writer, instruction)
        elif writer.has_tags and _is_branch(instruction):
            _branch(writer, instruction, ways_out.get(instruction))
        elif writer.has_tags and instruction in as_written:
            _result(writer, instruction)
        else:
            writer.append(instruction)
    return writer.program


def _is_branch(instruction: Instruction) -> bool:
    origin = instruction.origin
    return instruction.operation is op.IF and bool(
        origin and origin.opname == "OpBranchConditional"
    )


def _as_written(program: Program) -> set[Instruction]:
    """Those that may be undefined and that the shader asked for, not ones that lowering chose."""
    parts: dict[Origin | None, set[Operation]] = defaultdict(set)
    for instruction in program.instructions:
        if instruction.operation.signature and instruction.operation is not op.UCONVERT:
            parts[instruction.origin].add(instruction.operation)
    return {
        each
        for each in program.instructions
        if each.operation.undefined and (each.operation.only_marks or len(parts[each.origin]) == 1)
    }


def _result(writer: Writer, instruction: Instruction) -> None:
    def compute(operation: Operation, /, *operands: Value, to: Scalar) -> Value:
        result: Value = writer.compute(operation.name, writer.numbers(operands), to).held
        return result

    def holds(case: Undefined) -> Number:
        return writer.number(condition(case, instruction, writer.program.constants, compute))

    (result,) = writer.untagged(instruction)
    tag = writer.tag_of(result)
    for case in instruction.operation.undefined:
        if case.at_once:
            # An undefined divisor is reported as that, if the quotient is used.
            is_real = writer.tag_of(writer.number(instruction.operands[-1])).equals(0)
            site = Site(Event.BEHAVIOUR, writer.position, undefined=case)
            writer.report(holds(case) & is_real, site, writer.zero)
        else:
            own = writer.plan.tag(Site(Event.SOURCE, writer.position, undefined=case)) | 1
            tag = (holds(case) & tag.equals(0)).select(own, tag)
    writer.retag(instruction, [result], [tag])


def _clearing(writer: Writer, instruction: Instruction, word: Value) -> None:
    """A word that was merely never written has an even tag, and passes none on."""
    (result,) = writer.untagged(instruction)
    mask = writer.numbers([each for each in instruction.operands if each is not word])
    is_unwritten = (writer.tag_of(writer.number(word)) & 1).equals(0)
    tag = is_unwritten.select(writer.tag_of(*mask), writer.tag_of(result))
    writer.retag(instruction, [result], [tag])


def _chosen(writer: Writer, store: Instruction, decider: Number) -> None:
    """The values are computed from the condition, as those of a select are."""
    count, tag = store.access.address_operands, writer.tag_of(decider)
    tag = tag | tag.unsigned_minimum(1)
    values = [
        writer.emit(op.SET_TAG, [x, writer.greatest([tag, writer.tag_of(x)])], [x.type])[0].held
        for x in writer.numbers(store.operands[count:])
    ]
    writer.append(replace(store, operands=(*store.operands[:count], *values)))


def _refill(writer: Writer, shift: Instruction) -> None:
    """The word counts as defined, unless it is from a variable of the invocation's own."""
    word = writer.number(shift.operands[0])
    tag = writer.tag_of(word)
    kept = tag.unsigned_below(SITE_TAGS).select(tag, writer.zero)
    (word,) = writer.emit(op.SET_TAG, [word, kept], [word.type])
    _result(writer, replace(shift, operands=(word.held, *shift.operands[1:])))


def _component(writer: Writer, index: Number, length: int) -> None:
    is_outside = ~index.unsigned_below(length) & writer.tag_of(index).equals(0)
    operands = index.to(I32), writer.constant(I32, length)
    writer.report(is_outside, Site(Event.COMPONENT, writer.position), writer.zero, *operands)


def _image(writer: Writer, instruction: Instruction) -> None:
    """Expansion makes no access where there is no view, and computes even where it only copies."""
    detail, role = instruction.detail_as(ImageAccess), _IMAGE_ROLES[instruction.operation]
    element = writer.number(instruction.operands[0])
    (size,) = writer.emit(op.BUFFER_SIZE, [element], [I32], detail.image)
    access = Access(detail.image, limits=(Limit(0, 0, 0),), is_texel=True)
    is_missing, tag = size.equals(0), writer.tag_of(element)
    site, key = Site(Event.STRAY, writer.position, access, role), element.like(Stray.NO_RANGE)
    writer.report(is_missing & tag.equals(0), site, key, element)
    writer.append(replace(instruction, operation=IMAGE_NOTE, results=()))
    if not writer.has_tags:
        writer.append(instruction)
        return
    results = writer.untagged(instruction)
    tags = [writer.tag_of(each) for each in results]
    if role is Role.READ:
        tags = [writer.is_unexplained(each).select(each & ~1, each) for each in tags]
    writer.retag(instruction, results, [is_missing.select(EXPLAINED, each) for each in tags])


def _branch(writer: Writer, branch: Instruction, leaves_if: bool | None) -> None:
    decider = writer.number(branch.operands[0])
    tag = writer.tag_of(decider)
    writer.report_use(tag, Site(Event.BRANCH, writer.position))
    if leaves_if is not None:
        turns = Variable(writer, "turns", I32)
        is_kept = tag.differs(0) & (~decider if leaves_if else decider)
        turns.set(count := (turns.get() + is_kept.to(I32)).unsigned_minimum(PATIENCE + 1))
        is_forced = is_kept & count.like(PATIENCE).unsigned_below(count)
        writer.report(is_forced, Site(Event.LOOP, writer.position), writer.zero)
        decider = decider | is_forced if leaves_if else decider & ~is_forced
    writer.append(replace(branch, operands=(decider.held,)))


def _ways_out(program: Program) -> dict[Instruction, bool]:
    """The branches of which just one side leaves their loop, and the condition that takes it.

    Walks backwards, knowing whether a lane at each point can still come round the innermost loop.
    """
    found = {}
    comes_round, loops = False, 0
    after_block: dict[Label, tuple[bool, int]] = {}
    after_if: list[bool] = []
    for instruction in reversed(program.instructions):
        operation = instruction.operation
        if operation is op.END_LOOP:
            comes_round, loops = True, loops + 1
        elif operation is op.LOOP:
            loops -= 1
            comes_round = True
        elif operation is op.END_BLOCK:
            after_block[instruction.label] = comes_round, loops
        elif operation is op.EXIT:
            comes_round = after_block[instruction.label] == (True, loops)
        elif operation is op.END_IF:
            after_if.append(comes_round)
        elif operation is op.IF:
            if (passing := after_if.pop()) != comes_round and loops:
                found[instruction] = instruction.detail_as(bool) == passing
            comes_round |= passing
    return found

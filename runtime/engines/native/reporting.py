"""REPORT and TALLY. Both write only to memory that is their thread's own."""

from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.details import (
    EVERY_SIZE,
    TALLY_SIZE,
    Region,
    Report,
    Space,
    Tally,
)
from vkscope.runtime.compiler.ir.program import Instruction, Program
from vkscope.runtime.engines import records
from vkscope.runtime.engines.native.code import LONG, POINTER, VOID, WORD, Term
from vkscope.runtime.engines.native.gang import Gang
from vkscope.runtime.engines.native.places import Places

_PAGE = Region("records", Space.DESCRIPTOR, binding=records.PAGE_BINDING, own_up_to=EVERY_SIZE)
_CACHE_ENTRY = LONG.wide(4)
_COST_OF_DELIVERY = 1 << 14  # in instructions, for a gang's records


def record_width(program: Program) -> int:
    counts = [len(x.operands) - 1 for x in program.instructions if x.operation is op.REPORT]
    return records.RECORD_HEADER_WORDS + max(counts, default=0)


def report(gang: Gang, places: Places, instruction: Instruction, width: int) -> None:
    code, detail = gang.code, instruction.detail_as(Report)
    condition, *operands = instruction.operands
    mask = gang.vector(condition).packed() & gang.mask()
    with code.unless(mask.equals(0), likely=True):
        page = places.window(_PAGE, True, code.constant(WORD, 0)).pointer
        key = code.constant(LONG, detail.channel.value << records.CHANNEL_SHIFT | detail.number)
        thread = Term(code, POINTER, "%resolve"), Term(code, LONG, "%seat")
        place = Term(code, WORD, "%number"), Term(code, WORD, "%index")
        values = [gang.vector(each) for each in operands]
        code.outlined(_append, page, width, *thread, mask, key, *place, *values)
        places.charge(_COST_OF_DELIVERY)


def _append(
    page: Term,
    width: int,
    resolve: Term,
    seat: Term,
    mask: Term,
    key: Term,
    workgroup: Term,
    first_invocation: Term,
    *values: Term,
) -> None:
    code, lanes = page.code, mask.type.bits
    capacity = (records.PAGE_WORDS - records.HEADER_WORDS) // width
    unused = code.slot(_CACHE_ENTRY).base

    def write(scalars: list[Term]) -> list[Term]:
        with code.unless(page.load(LONG, volatile=True) < capacity, likely=True):
            code.call(VOID, resolve.text, code.constant(WORD, records.FULL_PAGE), seat, unused)
        count = page.load(LONG, volatile=True).call("umin", capacity - 1)
        record = page.at((count * width + records.HEADER_WORDS) * 8)
        for number, word in enumerate([key, workgroup, *scalars]):
            record.at(8 * number).store(word.resized(64))
        code.do(f"store atomic {count + 1}, {page} release, align 8")
        return []

    page.at(8).store(code.constant(LONG, width))
    invocations = first_invocation + code.numbers(WORD, range(lanes))
    code.each_lane(mask, [invocations, *[x.as_integer().resized(64) for x in values]], [], write)


def tally(gang: Gang, places: Places, instruction: Instruction) -> None:
    code, detail = gang.code, instruction.detail_as(Tally)
    value = gang.term(instruction.operands[0])

    def combined(a: Term, b: Term) -> Term:
        return a + b if detail.combiner is op.SUM else a.call("umax", b)

    if value.type.lanes:
        value = gang.where_active(value, 0)
        while value.type.size > TALLY_SIZE:
            half = value.type.lanes // 2
            value = combined(value.shuffled(range(half)), value.shuffled(range(half, 2 * half)))
    elif detail.combiner is op.SUM:
        value = value * gang.mask().call("ctpop").resized(value.type.bits)
    window = places.window(detail.region, True, code.constant(WORD, 0))
    with code.unless(window.size < (detail.slot + 1) * TALLY_SIZE, likely=False):
        slot = window.pointer.at(detail.slot * TALLY_SIZE)
        slot.store(combined(slot.load(value.type), value))

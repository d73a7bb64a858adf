"""MEASURE. A program that has any gets gangs that are its subgroups.

What an access costs depends only on its lanes' pattern and on where that starts within a sector or
a word. Most accesses repeat their last pattern, so each remembers that and its cost.
"""

from collections.abc import Callable

from vkscope.runtime.compiler.ir.details import (
    BANK_BYTES,
    BANKS,
    COUNTER_SIZE,
    SECTOR_BYTES,
    Measure,
    Quantity,
    memo_size,
)
from vkscope.runtime.compiler.ir.program import Instruction
from vkscope.runtime.engines.native.code import LONG, WORD, Term
from vkscope.runtime.engines.native.gang import Gang
from vkscope.runtime.engines.native.places import Places

_INACTIVE = 1 << 31
_MIDDLE = 1 << 30  # where a pattern is put, so that no address in it wraps
_COSTS_SIZE = 2 * COUNTER_SIZE  # before the pattern, in a memo


def measure(gang: Gang, places: Places, instruction: Instruction) -> None:
    code, detail, (operand,) = gang.code, instruction.detail_as(Measure), instruction.operands
    window = places.window(detail.counters, True, code.constant(WORD, 0))
    with code.unless(window.size < detail.end, likely=False):
        mask, values = gang.mask(), gang.vector(operand)
        first = values.lane(mask.call("cttz", flag=True).resized(32))
        if detail.quantity is Quantity.SUM:
            name = f"vector.reduce.add.v{gang.lanes}i32"
            amounts = [code.intrinsic(WORD, name, gang.where_active(values, 0))]
        elif detail.quantity is Quantity.LANES:
            amounts = [mask.call("ctpop"), code.constant(LONG, 1)]
        elif detail.quantity is Quantity.DIVERGENCE:
            amounts = [~gang.all_active(values.equals(first))]
        else:
            period = SECTOR_BYTES if detail.quantity is Quantity.SECTORS else BANK_BYTES
            pattern = gang.where_active(values - (first & -period), _INACTIVE)
            memo = window.pointer.at(detail.memo)
            assert _COSTS_SIZE + pattern.type.size <= memo_size(gang.lanes)
            is_same = pattern.differs(memo.at(_COSTS_SIZE).load(pattern.type)).packed().equals(0)
            with code.unless(is_same & memo.load(LONG).differs(0), likely=True):
                code.outlined(_remember, memo, pattern, mask, detail.quantity, detail.size)
            amounts = [memo.load(LONG), memo.at(COUNTER_SIZE).load(LONG)]
        for index, amount in enumerate(amounts, detail.index):
            counter = window.pointer.at(index * COUNTER_SIZE)
            counter.store(counter.load(LONG) + amount.resized(64))


def _remember(memo: Term, pattern: Term, mask: Term, quantity: Quantity, size: int) -> None:
    code, addresses = memo.code, pattern + _MIDDLE
    if quantity is Quantity.SECTORS:
        taken = _distinct(addresses, mask, size, SECTOR_BYTES, lambda _: None)
        needed = _distinct(addresses, mask, 1, 1, lambda _: None) * size
        ideal = taken.call("umin", (needed + (SECTOR_BYTES - 1)) // SECTOR_BYTES)
    else:
        loads, most = code.slot(WORD.wide(BANKS), 0).base, code.slot(WORD, 0)

        def load(word: Term) -> None:
            bank = loads.at(word % BANKS * WORD.size)
            bank.store(count := bank.load(WORD) + 1)
            most.set(most.get().call("umax", count))

        ideal = (_distinct(addresses, mask, size, BANK_BYTES, load) + (BANKS - 1)) // BANKS
        taken = most.get()
    memo.store(taken.resized(64))
    memo.at(COUNTER_SIZE).store(ideal.resized(64))
    memo.at(_COSTS_SIZE).store(pattern)


def _distinct(
    addresses: Term, mask: Term, size: int, unit: int, each: Callable[[Term], None]
) -> Term:
    """How many units the active lanes' bytes lie in. Calls `each` for every one."""
    code, most_units = addresses.code, size // unit + 2
    seen = code.slot(WORD.wide(mask.type.bits * most_units)).base
    count, highest = code.slot(WORD, 0), code.slot(WORD, 0)

    def add_lane(scalars: list[Term]) -> list[Term]:
        number, left = code.slot(WORD, scalars[0] // unit), code.slot(WORD)
        units = code.slot(WORD, (scalars[0] % unit + (size - 1)) // unit + 1)
        next_unit, is_new, is_old = code.begin(code.name()), code.name(), code.name()
        left.set(count.get())
        code.jump_if(number.get() > highest.get(), is_new)
        search = code.begin(code.name())
        code.jump_if(left.get().equals(0), is_new)
        left.set(left.get() - 1)
        code.jump_if(seen.at(left.get() * WORD.size).load(WORD).equals(number.get()), is_old)
        code.jump(search)
        code.begin(is_new)
        seen.at(count.get() * WORD.size).store(number.get())
        count.set(count.get() + 1)
        highest.set(highest.get().call("umax", number.get()))
        each(number.get())
        code.begin(is_old)
        number.set(number.get() + 1)
        units.set(units.get() - 1)
        code.jump_if(units.get().differs(0), next_unit)
        return []

    code.each_lane(mask, [addresses], [], add_lane)
    return count.get()

"""Where each region's bytes are. Generated code reaches memory only through a `Window`.

What only the running shader knows (a device address, an element of a descriptor array) is looked up
in a cache of the thread's own, which the dispatch fills on a miss.
"""

from dataclasses import dataclass, field

from vkscope.runtime.base.frozen import frozen
from vkscope.runtime.base.rounding import round_up
from vkscope.runtime.capabilities.limits import MAX_PUSH_CONSTANTS_SIZE
from vkscope.runtime.compiler.ir.details import COPY_ALIGNMENT, Region, Space
from vkscope.runtime.engines.native.code import LONG, POINTER, VOID, WORD, Function, Slot, Term

# An entry is four 64-bit words: its first key, how many keys it covers, a pointer and a size.
CACHE_ENTRIES, ENTRY_SIZE = 1024, 32
_ADDRESS_SHIFT = 24  # allocations lie at least this many bits apart, so they seldom share an entry


@frozen
class Window:
    pointer: Term
    size: Term
    origin: Term | int = 0  # the shader's address of the first byte

    def has(self, offset: Term, extent: Term | int, may_wrap: bool = True) -> Term:
        if not may_wrap:
            return offset + extent <= self.size
        return offset < self.size.call("usub.sat", extent - 1)


@frozen
class Use:
    region: Region
    writes: bool
    element: int = 0


@dataclass
class Layout:
    """What a kernel needs from its dispatch, and from each thread."""

    # After the push constants, the arguments hold a pointer and a size for each of these.
    buffers: dict[Use, int] = field(default_factory=dict)
    caches: dict[Use, int] = field(default_factory=dict)
    shared_size: int = 0
    board_size: int = 0  # of each of the two that follow shared memory; see `subgroups`
    private_size: int = 0  # of one gang, as is the frame
    frame_size: int = 0
    resident_gangs: int = 1

    @property
    def scratch_sizes(self) -> tuple[int, ...]:
        """Of a thread's shared memory, frames, private variables and caches."""
        return (
            self.shared_size + 2 * aligned(self.board_size),
            self.frame_size * self.resident_gangs,
            self.private_size * self.resident_gangs,
            len(self.caches) * CACHE_ENTRIES * ENTRY_SIZE,
        )


def aligned(size: int) -> int:
    return round_up(size, 64)


class Places:
    def __init__(self, code: Function, lanes: int, budget: Slot) -> None:
        """`budget` is the instructions that are left before the watchdog's next turn."""
        self._code, self._lanes, self._budget = code, lanes, budget
        self.layout = Layout()
        self._offsets: dict[Region, int] = {}
        self.gathered_rows = 0  # so far, by accesses that have no pattern

    def charge(self, instructions: int) -> None:
        """For work that the host will do, so that the watchdog's turn does not wait for it."""
        self._budget.set((self._budget.get() - instructions).call("smax", 0))

    def _pointer(self, name: str) -> Term:
        return Term(self._code, POINTER, f"%{name}")

    def window(self, region: Region, writes: bool, key: Term) -> Window:
        """`key` is the device address, or else the element of the descriptor array."""
        window = self._common(region, writes, key)
        if not region.own_up_to:
            return window
        stride = (window.size + (COPY_ALIGNMENT - 1)) & -COPY_ALIGNMENT
        distance = (window.size <= region.own_up_to).select(stride, 0)
        pointer = window.pointer.at(distance * Term(self._code, LONG, "%seat"))
        return Window(pointer, window.size, window.origin)

    def _common(self, region: Region, writes: bool, key: Term) -> Window:
        if region.space is Space.DESCRIPTOR and key.text.isdigit():
            buffers = self.layout.buffers
            number = buffers.setdefault(Use(region, writes, int(key.text)), len(buffers))
            entry = self._pointer("arguments").at(MAX_PUSH_CONSTANTS_SIZE + 16 * number)
            return Window(entry.load(POINTER), entry.at(8).load(LONG))
        if region.space in (Space.DESCRIPTOR, Space.DEVICE_ADDRESS):
            return self._looked_up(Use(region, writes), key.resized(64))
        if region.space is Space.PUSH_CONSTANT:
            size = self._code.constant(LONG, MAX_PUSH_CONSTANTS_SIZE)
            return Window(self._pointer("arguments"), size)
        start = self._table(region) if region.space is Space.TABLE else self._variable(region)
        return Window(start, self._code.constant(LONG, region.size))

    def least_size(self, region: Region) -> int:
        """What is known of its size before the dispatch."""
        return MAX_PUSH_CONSTANTS_SIZE if region.space is Space.PUSH_CONSTANT else region.size

    def _variable(self, region: Region) -> Term:
        """The lanes' copies of each scalar of a private variable lie side by side."""
        layout, is_private = self.layout, region.space is Space.PRIVATE
        if region not in self._offsets:
            self._offsets[region] = layout.private_size if is_private else layout.shared_size
            if is_private:
                layout.private_size += aligned(region.size * self._lanes)
            else:
                layout.shared_size += aligned(region.size)
        return self._pointer("private" if is_private else "shared").at(self._offsets[region])

    def _table(self, region: Region) -> Term:
        content = bytearray(region.size + 1)
        for offset, scalar in region.contents:
            content[offset : offset + scalar.itemsize] = scalar.tobytes()
        return self._code.data(bytes(content))

    def _looked_up(self, use: Use, key: Term) -> Window:
        code, is_address = self._code, use.region.space is Space.DEVICE_ADDRESS
        number = self.layout.caches.setdefault(use, len(self.layout.caches))
        index = (
            key >> _ADDRESS_SHIFT if is_address else key
        ) % CACHE_ENTRIES + number * CACHE_ENTRIES
        entry = self._pointer("caches").at(index * ENTRY_SIZE)
        with code.unless(key - entry.load(LONG) < entry.at(8).load(LONG), likely=True):
            code.call(VOID, "%resolve", code.constant(WORD, number), key, entry)
            self._budget.set(0)  # a call into Python is worth thousands
        origin = entry.load(LONG) if is_address else 0
        return Window(entry.at(16).load(POINTER), entry.at(24).load(LONG), origin)

"""Links LLVM's object file into one block of code and constants, and loads such a block.

Loading needs no LLVM, whose import alone takes longer than many programs' whole work. The block
runs at any page's address, once the few addresses that it lists have been filled in.
"""

import ctypes
import mmap
import struct
from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

from vkscope.runtime.base.errors import UnsupportedError
from vkscope.runtime.base.pages import Pages, checked, libc
from vkscope.runtime.base.rounding import round_up

# The machine, where the sections are, how many there are, and which holds their names.
_HEADER = struct.Struct("<18xH20xQ12xHH")
_SECTION = struct.Struct("<IIQQQQIIQQ")
_SYMBOL = struct.Struct("<I2xHQ8x")  # its name, its section and its offset there
_RELOCATION = struct.Struct("<QIIq")  # where, of what kind, to which symbol, plus what
_ADDRESS = struct.Struct("<Q")

_SHT_PROGBITS, _SHT_SYMTAB, _SHT_RELA = 1, 2, 4
_SHF_WRITE, _SHF_ALLOC = 1, 2
_EM_X86_64, _EM_AARCH64 = 62, 183

# Eight bytes that jump to the address in the next eight.
_JUMPS = {
    _EM_X86_64: bytes.fromhex("ff2502000000 cccc"),  # jmp *2(%rip)
    _EM_AARCH64: struct.pack("<2I", 0x58000050, 0xD61F0200),  # ldr x16, .+8; br x16
}


class Block(NamedTuple):
    content: bytes
    functions: dict[str, int]  # where each starts
    # Where to add the address of a function of the C library, or with no name the block's own.
    fixups: list[tuple[int, str]]


class _Section(NamedTuple):
    name: int
    type: int
    flags: int
    address: int
    offset: int
    size: int
    link: int
    info: int
    alignment: int
    entry_size: int


def _relative(target: int, place: int) -> int:
    return (target - place) % (1 << 32)


def _branch(target: int, place: int) -> int:
    return (target - place) // 4 % (1 << 26)


def _page(target: int, place: int) -> int:
    high, low = divmod(((target >> 12) - (place >> 12)) % (1 << 21), 4)
    return low << 29 | high << 5


def _in_page(scale: int, target: int, place: int) -> int:
    return (target % 4096 // scale) << 10


# The bits that each kind of relocation sets in its word. The two machines' numbers do not overlap.
_BITS: dict[int, Callable[[int, int], int]] = {
    2: _relative,  # R_X86_64_PC32
    4: _relative,  # R_X86_64_PLT32
    9: _relative,  # R_X86_64_GOTPCREL
    41: _relative,  # R_X86_64_GOTPCRELX
    42: _relative,  # R_X86_64_REX_GOTPCRELX
    261: _relative,  # R_AARCH64_PREL32
    275: _page,  # R_AARCH64_ADR_PREL_PG_HI21
    277: partial(_in_page, 1),  # R_AARCH64_ADD_ABS_LO12_NC
    278: partial(_in_page, 1),  # R_AARCH64_LDST8_ABS_LO12_NC
    282: _branch,  # R_AARCH64_JUMP26
    283: _branch,  # R_AARCH64_CALL26
    284: partial(_in_page, 2),  # R_AARCH64_LDST16_ABS_LO12_NC
    285: partial(_in_page, 4),  # R_AARCH64_LDST32_ABS_LO12_NC
    286: partial(_in_page, 8),  # R_AARCH64_LDST64_ABS_LO12_NC
    299: partial(_in_page, 16),  # R_AARCH64_LDST128_ABS_LO12_NC
    311: _page,  # R_AARCH64_ADR_GOT_PAGE
    312: partial(_in_page, 8),  # R_AARCH64_LD64_GOT_LO12_NC
}
_THROUGH_TABLE = frozenset({9, 41, 42, 311, 312})  # to a word that holds the symbol's address
_ABSOLUTE = frozenset({1, 257})  # R_X86_64_64 and R_AARCH64_ABS64


class _Linker:
    def __init__(self, elf: bytes) -> None:
        self._elf = elf
        self._machine, table, count, titles = _HEADER.unpack_from(elf)
        headers = _SECTION.iter_unpack(elf[table : table + count * _SECTION.size])
        self._sections = [_Section(*each) for each in headers]
        self._titles = self._bytes(self._sections[titles])
        self._content = bytearray()
        self._fixups: list[tuple[int, str]] = []
        self._words: dict[int, int] = {}  # by symbol, where its address is held
        self._starts = {
            number: self._append(self._bytes(each), each.alignment)
            for number, each in enumerate(self._sections)
            if self._is_constant(each)
        }
        symbols = next(each for each in self._sections if each.type == _SHT_SYMTAB)
        names = self._bytes(self._sections[symbols.link])
        self._symbols = [
            (names[name : names.index(0, name)].decode(), section, offset)
            for name, section, offset in _SYMBOL.iter_unpack(self._bytes(symbols))
        ]

    def block(self, functions: tuple[str, ...]) -> Block:
        for each in self._sections:
            if each.type == _SHT_RELA and each.info in self._starts:
                for offset, kind, symbol, addend in _RELOCATION.iter_unpack(self._bytes(each)):
                    self._relocate(self._starts[each.info] + offset, kind, symbol, addend)
        numbers = {name: number for number, (name, _, _) in enumerate(self._symbols)}
        starts = {name: self._locate(numbers[name]) for name in functions}
        return Block(bytes(self._content), starts, self._fixups)

    def _is_constant(self, section: _Section) -> bool:
        """A table of addresses is marked writable only so that it can be filled in."""
        if section.type != _SHT_PROGBITS or not section.flags & _SHF_ALLOC:
            return False
        is_table = self._titles.startswith(b".data.rel.ro", section.name)
        return is_table or not section.flags & _SHF_WRITE

    def _bytes(self, section: _Section) -> bytes:
        return self._elf[section.offset : section.offset + section.size]

    def _append(self, content: bytes, alignment: int) -> int:
        start = round_up(len(self._content), max(alignment, 1))
        self._content += bytes(start - len(self._content)) + content
        return start

    def _locate(self, symbol: int) -> int:
        """Another library's function may be far away, so it is reached through a jump."""
        name, section, offset = self._symbols[symbol]
        if not section:
            return self._word(symbol) - len(_JUMPS[self._machine])
        if section not in self._starts:
            raise UnsupportedError(f"compiled code has writable data: {name or section}")
        return int(self._starts[section] + offset)

    def _word(self, symbol: int) -> int:
        if symbol not in self._words:
            name, section, _ = self._symbols[symbol]
            jump, known = _JUMPS[self._machine], self._locate(symbol) if section else 0
            self._words[symbol] = self._append(jump + _ADDRESS.pack(known), 8) + len(jump)
            self._fixups.append((self._words[symbol], "" if section else name))
        return self._words[symbol]

    def _relocate(self, place: int, kind: int, symbol: int, addend: int) -> None:
        target = addend + (self._word(symbol) if kind in _THROUGH_TABLE else self._locate(symbol))
        if kind in _ABSOLUTE:
            _ADDRESS.pack_into(self._content, place, target)
            self._fixups.append((place, ""))
        elif kind in _BITS:
            (word,) = struct.unpack_from("<I", self._content, place)
            struct.pack_into("<I", self._content, place, word | _BITS[kind](target, place))
        else:
            raise UnsupportedError(f"compiled code has a relocation of kind {kind}")


def link(elf: bytes, *functions: str) -> Block:
    return _Linker(elf).block(functions)


@cache
def _library_function(name: str) -> int:
    try:  # The search goes on to libc.
        return ctypes.cast(ctypes.CDLL("libm.so.6")[name], ctypes.c_void_p).value or 0
    except AttributeError:
        raise UnsupportedError(f"compiled code needs {name}, which the C library lacks") from None


class MachineCode:
    """A block in memory. Its `functions` are there for as long as this lives."""

    def __init__(self, block: Block) -> None:
        self._pages = pages = Pages(len(block.content))
        pages.unmap_when_unreachable()
        ctypes.memmove(pages.address, block.content, len(block.content))
        for place, name in block.fixups:
            word = ctypes.c_uint64.from_address(pages.address + place)
            word.value += _library_function(name) if name else pages.address
        # Linux brings the instruction cache up to date as a page first becomes executable.
        checked(libc.mprotect(pages.address, pages.size, mmap.PROT_READ | mmap.PROT_EXEC))
        self.functions = {name: pages.address + start for name, start in block.functions.items()}

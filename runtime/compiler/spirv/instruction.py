"""A module's words, cut into instructions."""

import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from vkscope.runtime.base.errors import Cause, InvalidShaderError, UnsupportedError
from vkscope.runtime.capabilities.limits import MAX_MODULE_BYTES
from vkscope.runtime.compiler.spirv.grammar import OPCODES

MAGIC = 0x07230203
HEADER_WORDS = 5
NEWEST_VERSION = (1, 6)

_FORMS = {
    number: (
        opcode.name,
        opcode.has_type,
        opcode.has_result,
        1 + opcode.has_type + opcode.has_result + sum(k[-1] not in "?*" for k in opcode.operands),
    )
    for number, opcode in OPCODES.items()
}


class BeyondLimitError(InvalidShaderError):
    """The limit is not one that Vulkan lets a device report, so the application broke no rule."""

    cause = Cause.UNSUPPORTED


@dataclass(frozen=True)
class Location:
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


@dataclass(slots=True, eq=False)
class Instruction:
    opname: str
    type_id: int  # 0 where it has none, as for `result_id`
    result_id: int
    operands: tuple[int, ...]
    position: int  # in words, from the start of the module
    location: Location | None = None
    column: int = 0  # from 1, if an OpLine gives it
    inline_depth: int = 0  # how many inlined calls it is within

    def string(self, start: int) -> tuple[str, tuple[int, ...]]:
        """The literal string at operand `start`, and the operands after it."""
        words = self.operands[start:]
        text, end, _ = struct.pack(f"<{len(words)}I", *words).partition(b"\0")
        if not end:
            raise InvalidShaderError(f"malformed SPIR-V: {self} has an unterminated string")
        return text.decode(errors="replace"), words[len(text) // 4 + 1 :]

    def __str__(self) -> str:
        result = f"%{self.result_id} = " if self.result_id else ""
        place = f" ({self.location})" if self.location else ""
        return f"{result}{self.opname} at word {self.position}{place}"


def _words(code: bytes) -> Sequence[int]:
    if len(code) > MAX_MODULE_BYTES:
        raise BeyondLimitError(
            f"SPIR-V module of {len(code)} bytes is beyond the limit of {MAX_MODULE_BYTES}"
        )
    if len(code) % 4 or len(code) < 4 * HEADER_WORDS:
        raise InvalidShaderError(
            f"malformed SPIR-V: {len(code)} bytes are not a header followed by whole words"
        )
    words = struct.unpack(f"<{len(code) // 4}I", code)
    if words[0] != MAGIC:
        raise InvalidShaderError(f"not SPIR-V: the magic number is {words[0]:#010x}")
    version = (words[1] >> 16, words[1] >> 8 & 0xFF)
    if not (1, 0) <= version <= NEWEST_VERSION:
        raise UnsupportedError("SPIR-V version {}.{} is not supported".format(*version))
    return words


def decode(code: bytes) -> Iterator[Instruction]:
    words = _words(code)
    bound, end = words[3], len(words)
    defined: set[int] = set()
    position = HEADER_WORDS
    while position < end:
        count, opcode = words[position] >> 16, words[position] & 0xFFFF
        if opcode not in _FORMS:
            raise UnsupportedError(f"unknown SPIR-V opcode {opcode} at word {position}")
        opname, has_type, has_result, fewest = _FORMS[opcode]
        if count < fewest or position + count > end:
            fault = "is truncated" if count >= fewest else f"has {count} words, not {fewest}"
            raise InvalidShaderError(f"malformed SPIR-V: {opname} at word {position} {fault}")
        first = position + 1 + has_type + has_result
        result_id = words[first - 1] if has_result else 0
        instruction = Instruction(
            opname,
            words[position + 1] if has_type else 0,
            result_id,
            tuple(words[first : position + count]),
            position,
        )
        if has_result:
            if result_id in defined or not 0 < result_id < bound:
                fault = "defined twice" if result_id in defined else f"outside the bound {bound}"
                raise InvalidShaderError(f"malformed SPIR-V: {instruction}: the id is {fault}")
            defined.add(result_id)
        yield instruction
        position += count

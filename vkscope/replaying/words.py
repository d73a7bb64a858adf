"""A SPIR-V module as lists of words, one for each instruction, with its opcode first."""

import struct

from vkscope.tools.capture.model import CaptureError

HEADER_WORDS, VERSION_WORD, BOUND_WORD = 5, 1, 3
OP_CAPABILITY = 17
COOPERATIVE_MATRIX = 6022  # the capability


def split(code: bytes) -> tuple[list[int], list[list[int]]]:
    """The header, and the instructions."""
    words = struct.unpack_from(f"<{len(code) // 4}I", code)
    instructions, at = [], HEADER_WORDS
    while at < len(words):
        length, opcode = divmod(words[at], 1 << 16)
        if not 0 < length <= len(words) - at:
            raise CaptureError(f"the shader is malformed at word {at}")
        instructions.append([opcode, *words[at + 1 : at + length]])
        at += length
    return list(words[:HEADER_WORDS]), instructions


def capabilities(code: bytes) -> set[int]:
    return {x for each in split(code)[1] if each[0] == OP_CAPABILITY for x in each[1:]}


def join(header: list[int], instructions: list[list[int]]) -> bytes:
    words = list(header)
    for opcode, *operands in instructions:
        words += [(len(operands) + 1) << 16 | opcode, *operands]
    return struct.pack(f"<{len(words)}I", *words)

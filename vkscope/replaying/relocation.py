"""Makes a shader reach its memory on a driver that has put it at other addresses.

Nothing says which words of a buffer are addresses, so the data stays as it is. The shader goes on
computing with the captured addresses, and each access adds the distance that its allocation moved.
"""

import itertools
from collections.abc import Mapping

from vkscope.replaying import words
from vkscope.replaying.words import OP_CAPABILITY

_TYPE_BOOL, _TYPE_INT, _TYPE_POINTER, _CONSTANT, _FUNCTION = 20, 21, 32, 43, 54
_POINTER_TO_INTEGER, _INTEGER_TO_POINTER, _ADD, _SELECT, _AT_LEAST = 117, 120, 128, 169, 174
_INT64, _PHYSICAL_STORAGE_BUFFER = 11, 5349
_LOAD, _STORE, _COPY_MEMORY, _ATOMIC_STORE = 61, 62, 63, 228
_MATRIX_LOAD, _MATRIX_STORE = 4457, 4458
_ATOMICS = (*range(227, 243), 5614, 5615, 6035)
# Where each instruction that accesses memory has its pointers, counting the opcode as 0.
_POINTERS = {
    **dict.fromkeys((_LOAD, _MATRIX_LOAD, *_ATOMICS), (3,)),
    **dict.fromkeys((_STORE, _MATRIX_STORE, _ATOMIC_STORE), (1,)),
    _COPY_MEMORY: (1, 2),
}


def relocated(code: bytes, moves: Mapping[int, int]) -> bytes:
    """`moves` has each allocation's new address by its old one. The result needs `shaderInt64`."""
    header, instructions = words.split(code)
    ids = itertools.count(header[words.BOUND_WORD])
    first = next((n for n, x in enumerate(instructions) if x[0] == _FUNCTION), len(instructions))
    declarations, functions = instructions[:first], instructions[first:]
    if [OP_CAPABILITY, _INT64] not in declarations:
        declarations.insert(0, [OP_CAPABILITY, _INT64])

    def declare_type(opcode: int, *operands: int) -> int:
        for each in declarations:
            if each[0] == opcode and each[2:] == list(operands):
                return each[1]
        declarations.append([opcode, result := next(ids), *operands])
        return result

    integer, boolean = declare_type(_TYPE_INT, 64, 0), declare_type(_TYPE_BOOL)

    def constant(value: int) -> int:
        high, low = divmod(value % (1 << 64), 1 << 32)
        declarations.append([_CONSTANT, integer, result := next(ids), low, high])
        return result

    steps = [(constant(old), constant(new - old)) for old, new in sorted(moves.items())]
    physical = {
        each[1]
        for each in declarations
        if each[0] == _TYPE_POINTER and each[2:3] == [_PHYSICAL_STORAGE_BUFFER]
    }
    types = {x[2]: x[1] for x in functions if len(x) > 2 and x[1] in physical}
    body: list[list[int]] = []

    def emit(opcode: int, result_type: int, *operands: int) -> int:
        body.append([opcode, result_type, result := next(ids), *operands])
        return result

    def moved(pointer: int) -> int:
        address, distance = emit(_POINTER_TO_INTEGER, integer, pointer), steps[0][1]
        for start, own in steps[1:]:
            is_above = emit(_AT_LEAST, boolean, address, start)
            distance = emit(_SELECT, integer, is_above, own, distance)
        return emit(_INTEGER_TO_POINTER, types[pointer], emit(_ADD, integer, address, distance))

    for instruction in functions:
        for position in _POINTERS.get(instruction[0], ()):
            if position < len(instruction) and instruction[position] in types:
                instruction[position] = moved(instruction[position])
        body.append(instruction)
    header[words.BOUND_WORD] = next(ids)
    return words.join(header, declarations + body)

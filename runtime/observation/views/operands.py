"""An instruction's operands as the grammar reads them, and its disassembly."""

import sys
from collections.abc import Iterator, Sequence

from vkscope.runtime.compiler.spirv import grammar
from vkscope.runtime.compiler.spirv.instruction import Instruction
from vkscope.runtime.observation.views.reflection import Reflection

OPCODES = {opcode.name: opcode for opcode in grammar.OPCODES.values()}
_LEADING_IDS = {
    name: next((n for n, kind in enumerate(opcode.operands) if kind[:2] != "Id"), sys.maxsize)
    for name, opcode in OPCODES.items()
}
_ENUMERATIONS = {
    "GroupOperation": grammar.GROUP_OPERATIONS,
    "StorageClass": grammar.STORAGE_CLASSES,
}
_MASKS = {
    "ImageOperands": grammar.IMAGE_OPERANDS,
    "LoopControl": grammar.LOOP_CONTROLS,
    "MemoryAccess": grammar.MEMORY_OPERANDS,
    "SelectionControl": grammar.SELECTION_CONTROLS,
}
_MEMORY_PARAMETERS = {
    "Aligned": "Literal",
    "MakePointerAvailable": "Id",
    "MakePointerVisible": "Id",
}
_ACCESS_FLAGS = {*grammar.MEMORY_OPERANDS.values(), *grammar.IMAGE_OPERANDS.values()}
_IDS_TAKEN = {
    **dict.fromkeys(("Bias", "Lod", "ConstOffset", "Offset", "ConstOffsets", "Sample"), 1),
    **dict.fromkeys(("MinLod", "MakeTexelAvailable", "MakeTexelVisible", "Offsets"), 1),
    **dict.fromkeys(("MakePointerAvailable", "MakePointerVisible"), 1),
    "Grad": 2,
}


def parse(shader: Reflection, instruction: Instruction) -> Iterator[int | str]:
    """An id is a number. A literal or an enumerant is its text, and a mask is joined by `|`."""
    words = list(instruction.operands)
    kinds = list(OPCODES[instruction.opname].operands)
    if instruction.opname == "OpSwitch":
        yield from words[:2]
        for literal, label in shader.cases(instruction).items():
            yield from (str(literal), label)
        return
    if (name := shader.name(instruction)) != instruction.opname:
        yield name
        words, kinds = words[2:], kinds[2:]
    for word in words:
        kind = kinds.pop(0) if kinds else "Literal"
        if kind.endswith("*"):
            kinds.append(kind)
        kind = kind.rstrip("?*")
        if kind in _MASKS:
            flags = [name for bit, name in _MASKS[kind].items() if word & bit]
            yield "|".join(flags) or "None"
            if kind == "MemoryAccess":
                kinds[:0] = filter(None, map(_MEMORY_PARAMETERS.get, flags))
            elif kind == "ImageOperands":
                kinds = ["Id*"]
        elif kind.startswith(("Id", "PairId")):
            yield word
        else:
            yield _ENUMERATIONS.get(kind, {}).get(word, str(word))


def ids(shader: Reflection, instruction: Instruction) -> Sequence[int]:
    if len(instruction.operands) <= _LEADING_IDS[instruction.opname]:
        return instruction.operands
    return [each for each in parse(shader, instruction) if isinstance(each, int)]


def masks(shader: Reflection, instruction: Instruction) -> list[dict[str, int]]:
    """Each mask of memory or image operands: its flags, each with the id that it takes, or 0."""
    found: list[dict[str, int]] = []
    awaited: list[str] = []
    for each in parse(shader, instruction):
        if isinstance(each, int):
            if awaited:
                found[-1][awaited.pop(0)] = each
        elif _ACCESS_FLAGS.issuperset(names := each.split("|")):
            found.append(dict.fromkeys(names, 0))
            awaited = [name for name in names for _ in range(_IDS_TAKEN.get(name, 0))]
    return found


def disassembly(shader: Reflection, instruction: Instruction) -> str:
    """One line, with types spelt out, scalar constants by value, and ids by name if any."""
    words = [instruction.opname]
    if result_id := instruction.result_id:
        words = [_spelling(shader, result_id), "=", *words]
        if shader.type_of(result_id).kind != "opaque":
            words.append(_type_name(shader, result_id))
    words += [x if isinstance(x, str) else _spelling(shader, x) for x in parse(shader, instruction)]
    return " ".join(words)


def _type_name(shader: Reflection, result_id: int) -> str:
    declared = shader.type_of(result_id)
    if declared.kind == "pointer":
        return f"{shader.pointee_of(result_id)}*"
    return str(declared)


def _spelling(shader: Reflection, result_id: int) -> str:
    value = shader.constant(result_id)
    if value is not None and shader.type_of(result_id).kind == "scalar":
        return str(value).lower()
    return f"%{shader.unique_names.get(result_id, result_id)}"

"""Gives bindings the numbers that the source means, where its compiler gave them others."""

import re
import struct
from collections.abc import Mapping

from vkscope.kernel.names import Binding
from vkscope.runtime.compiler.spirv import grammar
from vkscope.runtime.compiler.spirv.instruction import decode
from vkscope.runtime.compiler.spirv.module import Module

COMMENT = re.compile(r"//.*|/\*(?s:.*?)\*/")
_WGSL_VARIABLE = re.compile(r"\bvar\b\s*(?:<[^>]*>\s*)?(\w+)")
_REGISTER = re.compile(
    r"(\w+)\s*(?:\[[^\]]*\]\s*)?:\s*register\s*\(\s*[a-zA-Z](\d+)\s*(?:,\s*space(\d+))?"
)


def of_wgsl(text: str) -> dict[str, Binding]:
    """wgpu closes the gaps that are left by those which an entry point does not use."""
    text = COMMENT.sub(" ", text)
    constants = dict(re.findall(r"\bconst\s+(\w+)\s*(?::\s*\w+\s*)?=\s*(\w+)\s*;", text))
    found = {}
    for statement in re.split(r"[;{}]", text):
        words = dict(re.findall(r"@\s*(group|binding)\s*\(\s*(\w+)\s*,?\s*\)", statement))
        numbers = {key: constants.get(x, x).rstrip("iu") for key, x in words.items()}
        variable = _WGSL_VARIABLE.search(statement)
        if variable and len(numbers) == 2 and all(map(str.isdecimal, numbers.values())):
            found[variable[1]] = int(numbers["group"]), int(numbers["binding"])
    return found


def of_registers(text: str) -> dict[str, Binding]:
    """`t0` and `u0` would be one binding. If any two would, all are numbered as they come."""
    text = COMMENT.sub(" ", text)
    registers = {name: (int(space or 0), int(n)) for name, n, space in _REGISTER.findall(text)}
    if len(set(registers.values())) == len(registers) or "vk::binding" in text:
        return {}
    spaces = [space for space, _ in registers.values()]
    return {name: (spaces[n], spaces[:n].count(spaces[n])) for n, name in enumerate(registers)}


def renumbered(code: bytes, bindings: Mapping[str, Binding]) -> bytes:
    """`bindings` is by the name of a variable, or of a block that has none."""
    if not bindings:
        return code
    module, result = Module(code), bytearray(code)
    declarations = {each.result_id: each for each in module.declarations}
    for each in decode(code):
        if each.opname != "OpDecorate":
            continue
        target, decoration = each.operands[0], grammar.DECORATIONS[each.operands[1]]
        if decoration in ("DescriptorSet", "Binding"):
            block = declarations[declarations[target].type_id].operands[1]
            if wanted := bindings.get(module.names.get(target) or module.name_of(block)):
                number = wanted[1] if decoration == "Binding" else wanted[0]
                struct.pack_into("<I", result, 4 * (each.position + 3), number)
    return bytes(result)

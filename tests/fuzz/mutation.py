"""Ways to damage SPIR-V and text. Most keep enough structure to get past the first checks."""

import re
import struct
from collections import defaultdict

from vkscope.runtime.compiler.spirv.grammar import OPCODES
from vkscope.runtime.compiler.spirv.instruction import HEADER_WORDS

_TIMES = (1, 1, 1, 1, 2, 2, 4)
_EDGES = (0, 1, 2, 3, 4, 8, 16, 32, 64, 255, 1024, 1 << 16, 2**31 - 1, 2**31, 2**32 - 1)
_ANY_OPCODE = list(OPCODES)[:350]  # the core ones
_ODD_WORDS = b"""0 -1 1 3 65536 4294967295 4294967296 99999999999999999999 1e999 nan -0 0x 1.5 " ' #
    \\ ( ) [ ] { } : * < > null \xff \xef\xbb\xbf \xc2\xb2 \x00""".split()


def _form(opcode):
    return OPCODES[opcode].has_type, OPCODES[opcode].has_result, OPCODES[opcode].operands


_ALIKE = defaultdict(list)
for _opcode in _ANY_OPCODE:
    _ALIKE[_form(_opcode)].append(_opcode)


class Words:
    """A valid module. An instruction is a list of its opcode and its operands."""

    def __init__(self, code):
        words = struct.unpack(f"<{len(code) // 4}I", code)
        self._header, self._instructions = words[:HEADER_WORDS], []
        self._kin = {}  # for each id, those of its type, or else of its opcode
        groups, position = defaultdict(list), HEADER_WORDS
        while position < len(words):
            count, opcode = divmod(words[position], 1 << 16)
            operands = words[position + 1 : position + count]
            self._instructions.append([opcode, *operands])
            position += count
            if (form := OPCODES[opcode]).has_result:
                result = operands[1] if form.has_type else operands[0]
                self._kin[result] = groups[operands[0] if form.has_type else form.name]
                self._kin[result].append(result)

    def mutated(self, seeded):
        instructions = list(self._instructions)
        for _ in range(seeded.choice(_TIMES)):
            at = seeded.randrange(len(instructions))
            if seeded.random() < 0.15:
                _rearrange(instructions, at, seeded)
            else:
                instructions[at] = self._changed(instructions[at], seeded)
        words = list(self._header)
        for opcode, *operands in instructions:
            words += (len(operands) + 1) << 16 | opcode, *operands
        code = struct.pack(f"<{len(words)}I", *words)
        return mutated_bytes(code, seeded) if seeded.random() < 0.05 else code

    def _changed(self, instruction, seeded):
        opcode, *operands = instruction
        other_id, roll = seeded.randrange(1, self._header[3]), seeded.random()
        if roll < 0.15 or not operands:
            alike = _ALIKE[_form(opcode)] or _ANY_OPCODE
            return [seeded.choice(seeded.choice([alike, alike, _ANY_OPCODE])), *operands]
        if roll < 0.2:
            return seeded.choice([instruction[:-1], [*instruction, other_id]])
        form = OPCODES[opcode]
        result = [1 if form.has_type else 0] if form.has_result else []
        at = seeded.choice([n for n in range(len(operands)) if n not in result] or [0])
        word = operands[at]
        kin = seeded.choice(self._kin.get(word, _EDGES))
        near = word + seeded.choice([-2, -1, 1, 2]), word ^ 1 << seeded.randrange(32)
        choices = [kin, kin, kin, other_id, other_id, seeded.choice(_EDGES), *near]
        operands[at] = seeded.choice(choices) % 2**32
        return [opcode, *operands]


def _rearrange(items, at, seeded):
    """Drops, repeats or moves one."""
    item, roll = items[at], seeded.random()
    if roll < 0.8 and len(items) > 1:
        del items[at]
    if roll > 0.3:
        items.insert(max(0, at + seeded.randint(-12, 12)), item)


def mutated_bytes(content, seeded):
    at, noise = seeded.randrange(len(content) + 1), seeded.randbytes(seeded.choice([1, 1, 4]))
    before, after = content[:at], content[at:]
    return seeded.choice(
        [before, before + noise + after, *[before + noise + after[len(noise) :]] * 3]
    )


def mutated_text(text, seeded):
    for _ in range(seeded.choice(_TIMES)):
        roll = seeded.random()
        if roll < 0.1:
            text = mutated_bytes(text, seeded)
        elif roll < 0.3:
            lines = text.split(b"\n")
            _rearrange(lines, seeded.randrange(len(lines)), seeded)
            text = b"\n".join(lines)
        elif words := list(re.finditer(rb"[\w.*-]+", text)):
            word = seeded.choice(words)
            other = seeded.choice([seeded.choice(words)[0], seeded.choice(_ODD_WORDS), b""])
            text = text[: word.start()] + other + text[word.end() :]
    return text

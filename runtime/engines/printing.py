"""`debugPrintfEXT`: each active lane's message, on stderr."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from vkscope.runtime.base import messages
from vkscope.runtime.compiler.ir.details import Message
from vkscope.runtime.compiler.ir.scalars import Lanewise, signed

if TYPE_CHECKING:
    from vkscope.runtime.compiler.ir.program import Instruction
    from vkscope.runtime.engines.records import Records


class Printer(NamedTuple):
    """A `Message` and its operands' types, as plain values for the cache."""

    texts: tuple[str, ...]
    conversions: tuple[tuple[str, int], ...]
    dtypes: tuple[str, ...]

    @classmethod
    def of(cls, instruction: Instruction) -> Printer:
        message = instruction.detail_as(Message)
        dtypes = tuple(each.type.dtype.str for each in instruction.operands)
        return cls(message.texts, message.conversions, dtypes)

    def say(self, operands: Sequence[Lanewise]) -> None:
        values, text = iter(operands), self.texts[0]
        for (conversion, count), after in zip(self.conversions, self.texts[1:], strict=True):
            text += ", ".join(_formatted(conversion, x) for x in islice(values, count)) + after
        for line in text.splitlines():
            messages.say(f"printf: {line.expandtabs()}")


def print_records(printers: Sequence[Printer], records: Records) -> None:
    for number, words in zip(records.numbers.tolist(), records.operands, strict=True):
        printer = printers[number]
        pairs = zip(words, printer.dtypes, strict=False)
        printer.say([np.frombuffer(word.tobytes(), dtype, 1)[0] for word, dtype in pairs])


def _formatted(conversion: str, value: Lanewise) -> str:
    options, letter = conversion[:-1], conversion[-1]
    # As in C, the conversion decides what the bits mean.
    kind = "f" if letter in "aAeEfFgG" else "u"
    if value.dtype.kind not in (kind, "b") and value.itemsize > 1:
        value = value.view(f"{kind}{value.itemsize}")
    if letter in "aA":
        text = re.sub(r"\.?0*p", "p", float(value).hex())
        return text if letter == "a" else text.upper()
    if letter == "p":
        return f"{int(value):#x}"
    number: float = (signed(value) if letter in "di" else value).item()
    return (f"%{options}{letter}" % number).replace("0o", "0")

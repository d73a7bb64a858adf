"""`debugPrintfEXT`: each active lane's message, on stderr."""

import re
from collections.abc import Sequence
from itertools import islice

from vkscope.runtime.base import messages
from vkscope.runtime.compiler.ir.details import Message
from vkscope.runtime.compiler.ir.program import Instruction
from vkscope.runtime.compiler.ir.scalars import Lanewise, signed
from vkscope.runtime.engines.interpreter.lanes import Lanes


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


def print_lanes(instruction: Instruction, lanes: Lanes, operands: Sequence[Lanewise]) -> tuple[()]:
    message = instruction.detail_as(Message)
    columns = [lanes.spread(value) for value in operands]
    for lane in range(lanes.count):
        values = (column[lane] for column in columns)
        text = message.texts[0]
        for (conversion, count), after in zip(message.conversions, message.texts[1:], strict=True):
            text += ", ".join(_formatted(conversion, x) for x in islice(values, count)) + after
        for line in text.splitlines():
            messages.say(f"printf: {line.expandtabs()}")
        lanes.batch.dispatch.watchdog.poll(None)
    return ()

"""`debugPrintfEXT`."""

import re

from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.builder import OperandError
from vkscope.runtime.compiler.ir.details import Message
from vkscope.runtime.compiler.ir.program import Value
from vkscope.runtime.compiler.lowering.context import Context, lowers
from vkscope.runtime.compiler.spirv.instruction import Instruction

# C's conversions, with `v2` to `v4` for a vector and `l` for 64 bits.
_CONVERSION = re.compile(
    r"%(?:%|([-+ #0]*\d{0,3}(?:\.\d{0,3})?)(?:v[234])?l{0,2}([diouxXaAeEfFgGp])(?:(?<=u)l\b)?)"
)


@lowers("NonSemantic.DebugPrintf")
def _printf(context: Context, instruction: Instruction) -> None:
    format_id, *argument_ids = instruction.operands
    if format_id not in context.module.strings:
        raise OperandError(f"%{format_id} is not a string")
    text = context.module.strings[format_id]
    context.builder.spend(len(text) // 16)
    texts, conversions, position = [""], [], 0
    operands: list[Value] = []
    for match in _CONVERSION.finditer(text):
        texts[-1] += text[position : match.start()]
        position = match.end()
        if match[2] and argument_ids:
            scalars = context.scalars(argument_ids.pop(0))
            conversions.append((match[1] + match[2], len(scalars)))
            operands += scalars
            texts.append("")
        else:
            texts[-1] += match[0] if match[2] else "%"
    texts[-1] += text[position:]
    context.builder.emit(op.PRINT, operands, (), Message(tuple(texts), tuple(conversions)))

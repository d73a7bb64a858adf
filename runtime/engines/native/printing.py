"""PRINT as REPORT: the kernel records the operands, and the host formats them."""

from dataclasses import replace

from vkscope.runtime.base.errors import UnsupportedError
from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.details import Channel, Report
from vkscope.runtime.compiler.ir.program import Program
from vkscope.runtime.compiler.ir.scalars import BOOL
from vkscope.runtime.engines.printing import Printer

_MOST_OPERANDS = 256  # A page must hold some records.


def as_reports(program: Program) -> tuple[Program, list[Printer]]:
    """With the printer for each report's number."""
    printers: list[Printer] = []
    instructions, always = [], program.constants.number(BOOL, True)
    for each in program.instructions:
        if each.operation is op.PRINT:
            if len(each.operands) > _MOST_OPERANDS:
                raise UnsupportedError(f"a message has over {_MOST_OPERANDS} numbers")
            detail = Report(Channel.PRINTING, len(printers))
            printers.append(Printer.of(each))
            each = replace(
                each, operation=op.REPORT, operands=(always, *each.operands), detail=detail
            )
        instructions.append(each)
    return Program(instructions, program.constants), printers

"""PRINT, which is said at once."""

from collections.abc import Sequence

from vkscope.runtime.compiler.ir.program import Instruction
from vkscope.runtime.compiler.ir.scalars import Lanewise
from vkscope.runtime.engines.interpreter.lanes import Lanes
from vkscope.runtime.engines.printing import Printer


class _Terminal:
    """Counts as written, so that a dispatch that has printed never starts again."""

    def note_device_write(self) -> None:
        pass


def print_lanes(instruction: Instruction, lanes: Lanes, operands: Sequence[Lanewise]) -> tuple[()]:
    dispatch, printer = lanes.batch.dispatch, Printer.of(instruction)
    dispatch.written[id(_Terminal)] = _Terminal()
    columns = [lanes.spread(value) for value in operands]
    for lane in range(lanes.count):
        printer.say([column[lane] for column in columns])
        dispatch.watchdog.poll(None)
    return ()

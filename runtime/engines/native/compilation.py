"""From a program to its binary."""

from vkscope.runtime.base import collector
from vkscope.runtime.base.errors import UnsupportedError
from vkscope.runtime.capabilities.limits import MAX_COMPILED_LINES, MAX_COMPILED_OPERANDS
from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.program import Program
from vkscope.runtime.engines.native import kernel, linker, llvm, printing
from vkscope.runtime.engines.native.binary import ENTRY, Binary, Reach
from vkscope.runtime.engines.native.places import Use

_PLACES_IN_EVERY_KERNEL = 2  # of `Kernel.loops`: nowhere yet, and between workgroups


def _reach(use: Use) -> Reach:
    return Reach(use.region.binding, use.element, use.writes)


def _require_within(limit: int, size: int, unit: str) -> None:
    if size > limit:
        raise UnsupportedError(f"its {size} {unit} are beyond the compiler's limit of {limit}")


def compile_text(text: str, *functions: str) -> linker.Block:
    _require_within(MAX_COMPILED_LINES, text.count("\n"), "lines of LLVM's text")
    return linker.link(llvm.object_file(text), *functions)


def compile_program(
    program: Program, local_size: tuple[int, int, int], subgroup_size: int
) -> Binary:
    program, printers = printing.as_reports(program)
    if obstacle := kernel.obstacle(program):
        raise UnsupportedError(obstacle)
    operands = sum(1 + len(each.operands) for each in program.instructions)
    _require_within(MAX_COMPILED_OPERANDS, operands, "instructions and operands")
    llvm.prepare()
    with collector.paused():
        translated = kernel.translate(program, local_size, subgroup_size)
    layout = translated.layout
    calls_back = layout.caches or any(x.operation is op.REPORT for x in program.instructions)
    return Binary(
        compile_text(translated.text, ENTRY),
        list(map(_reach, layout.buffers)),
        list(map(_reach, layout.caches)),
        layout.scratch_sizes,
        [str(loop.location or loop) if loop else None for loop in translated.loops],
        translated.polls,
        is_bounded=len(translated.loops) <= _PLACES_IN_EVERY_KERNEL and not calls_back,
        printers=list(map(tuple, printers)),
    )

"""Finds the handler of an instruction. Importing this fills the table."""

from dataclasses import replace

from vkscope.runtime.base.errors import UnsupportedError
from vkscope.runtime.compiler.lowering import atomics, glsl, matrices, printf, subgroups  # noqa: F401
from vkscope.runtime.compiler.lowering.context import HANDLERS, Context, lowers
from vkscope.runtime.compiler.spirv.grammar import GLSL_INSTRUCTIONS
from vkscope.runtime.compiler.spirv.instruction import Instruction
from vkscope.runtime.compiler.spirv.module import Module

EXTENDED = ("OpExtInst", "OpExtInstWithForwardRefsKHR")


def unsupported(instruction: Instruction) -> UnsupportedError:
    return UnsupportedError(f"{instruction} is not supported")


def lower_instruction(context: Context, instruction: Instruction) -> None:
    context.builder.origin = instruction
    if instruction.opname not in HANDLERS:
        raise unsupported(instruction)
    item = HANDLERS[instruction.opname](context, instruction)
    if item is not None:
        context.define(instruction, item)


def extended_name(module: Module, instruction: Instruction) -> str | None:
    """The name that its handler has; None if it has no effect."""
    set_id, number = instruction.operands[:2]
    name = module.imports.get(set_id, f"%{set_id}")
    if name == "GLSL.std.450":
        name = f"GLSL.{GLSL_INSTRUCTIONS.get(number, number)}"
    if name in HANDLERS and not name.startswith("Op"):
        return name
    if name.startswith("NonSemantic.") or name in ("DebugInfo", "OpenCL.DebugInfo.100"):
        return None
    raise UnsupportedError(f"{instruction} needs {name}, which is not supported")


@lowers(*EXTENDED)
def _extended(context: Context, instruction: Instruction) -> None:
    if name := extended_name(context.module, instruction):
        inner = replace(instruction, opname=name, operands=instruction.operands[2:])
        if (item := HANDLERS[name](context, inner)) is not None:
            context.define(instruction, item)

"""What an entry point statically uses, checked before any of it is lowered."""

from collections.abc import Iterator

from vkscope.runtime.capabilities.limits import MAX_INLINED_INSTRUCTIONS
from vkscope.runtime.compiler.lowering import control
from vkscope.runtime.compiler.lowering.context import HANDLERS
from vkscope.runtime.compiler.lowering.instructions import EXTENDED, extended_name, unsupported
from vkscope.runtime.compiler.lowering.validation import LEADING_IDS
from vkscope.runtime.compiler.spirv.instruction import BeyondLimitError
from vkscope.runtime.compiler.spirv.module import Function, Module, malformed


def _callees(function: Function) -> Iterator[int]:
    return (each.operands[0] for each in function.instructions() if each.opname == "OpFunctionCall")


def reachable_functions(module: Module, entry_id: int) -> list[Function]:
    inlined_size: dict[int, int] = {}
    calling = {entry_id: _callees(module.functions[entry_id])}  # the stack, in order
    while calling:
        current = next(reversed(calling))
        callee = next(calling[current], None)
        if callee is None:
            del calling[current]
            function = module.functions[current]
            size = sum(len(block.body) + len(block.phis) + 1 for block in function.blocks.values())
            inlined_size[current] = size + sum(inlined_size[each] for each in _callees(function))
            if inlined_size[current] > MAX_INLINED_INSTRUCTIONS:
                raise BeyondLimitError(
                    f"with its calls inlined, function {module.name_of(current)} is beyond the "
                    f"limit of {MAX_INLINED_INSTRUCTIONS} instructions"
                )
        elif callee in calling:
            raise malformed(f"function {module.name_of(callee)} is recursive")
        elif callee not in inlined_size:
            calling[callee] = _callees(module.functions[callee])
    return [module.functions[each] for each in inlined_size]


def used_ids(module: Module, functions: list[Function]) -> set[int]:
    """Refuses an unsupported instruction, even one that specialisation will leave out."""
    used: set[int] = set()
    for function in functions:
        for instruction in function.instructions():
            opname = instruction.opname
            if opname in EXTENDED:
                if extended_name(module, instruction):
                    used.update(instruction.operands[2:])
            elif opname in HANDLERS or opname in control.OPNAMES:
                used.update(instruction.operands[LEADING_IDS[opname]])
            else:
                raise unsupported(instruction)
    return used

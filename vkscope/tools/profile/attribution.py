"""Lines for the instructions that a compiler adds around a statement, and gives none of their own.

Such code belongs to the statement that it serves: naga's count of a loop's turns to the loop, and
the branch that ends an `if` to the `if`. A debugger must not stop there, but a profile must add it
up.
"""

import vkscope
from vkscope import Language, Location

_OMITTING = (Language.HLSL, Language.SLANG, Language.WGSL)


def lines_of(shader: vkscope.Shader) -> dict[vkscope.Instruction, Location | None]:
    lines = {each: each.location for each in shader.instructions}
    for function in shader.functions if shader.language in _OMITTING else ():
        first = next((x.location for x in function.instructions if x.location), None)
        entering: dict[vkscope.Block, Location | None] = {}
        for block in function.blocks:
            # The next line in its block, or else that from which the block is first reached.
            own = (each.location for each in block.instructions if each.location)
            line = next(own, None) or entering.get(block, first)
            for each in block.instructions:
                lines[each] = line = each.location or line
            for successor in block.instructions[-1].successors:
                entering.setdefault(successor, line)
    return lines


def helper_length(call: vkscope.Instruction) -> int:
    """The instructions that one call executes in a function with no lines and no branches.

    naga makes one of those for each kind of integer division.
    """
    callee = call.callee
    if not callee or len(callee.blocks) > 1 or callee.shader.language not in _OMITTING:
        return 0
    is_plain = not any(x.location or x.callee or x.addresses for x in callee.instructions)
    return len(callee.instructions) if is_plain else 0

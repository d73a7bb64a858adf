"""The code that naga adds to keep a faulty WGSL shader harmless, which also hides the fault.

An author's `min` looks like naga's. But naga is told to clamp all indices into buffers or none, and
likewise all others, and its own `min` is then the outermost.
"""

from collections import defaultdict

from vkscope.runtime.base.frozen import frozen
from vkscope.runtime.compiler.spirv.grammar import STORAGE_CLASSES
from vkscope.runtime.compiler.spirv.instruction import Instruction
from vkscope.runtime.compiler.spirv.language import is_from_naga
from vkscope.runtime.compiler.spirv.module import Function, Module

DIVISIONS = ("OpUDiv", "OpSDiv", "OpUMod", "OpSRem")
_UMIN = 38  # of GLSL.std.450


@frozen
class Guards:
    clamps: frozenset[Instruction] = frozenset()  # of an index to the last element
    dividers: frozenset[int] = frozenset()  # functions that divide by 1 in place of 0


def guards_of(module: Module) -> Guards:
    if not is_from_naga(module.code):
        return Guards()
    dividers = (number for number, each in module.functions.items() if _is_divider(each))
    return Guards(frozenset(_clamps(module)), frozenset(dividers))


def _is_divider(function: Function) -> bool:
    """An author's function has at least two blocks."""
    opnames = {each.opname for each in function.instructions()}
    return len(function.blocks) == 1 and "OpSelect" in opnames and not opnames.isdisjoint(DIVISIONS)


def _clamps(module: Module) -> list[Instruction]:
    declared = {each.result_id: each for each in module.declarations}
    body = [each for function in module.functions.values() for each in function.instructions()]
    defined = {each.result_id: each for each in body}
    indices: dict[bool, list[int]] = defaultdict(list)  # by whether they are into buffers
    for each in body:
        if each.opname in ("OpVectorExtractDynamic", "OpVectorInsertDynamic"):
            indices[False].append(each.operands[-1])
        elif each.opname == "OpAccessChain":
            storage_class = STORAGE_CLASSES[declared[each.type_id].operands[0]]
            if storage_class != "UniformConstant":
                indices[storage_class in ("StorageBuffer", "Uniform")] += each.operands[1:]

    def is_clamp(index: Instruction | None) -> bool:
        if not index or index.opname != "OpExtInst" or index.operands[1] != _UMIN:
            return False
        if not (last := defined.get(index.operands[3])):
            return index.operands[3] in declared
        length = defined.get(last.operands[0]) if last.opname == "OpISub" else None
        return bool(length and length.opname == "OpArrayLength")

    clamps = []
    for ids in indices.values():
        dynamic = [each for each in ids if each not in declared]
        if all(is_clamp(defined.get(each)) for each in dynamic):
            clamps += [defined[each] for each in dynamic]
    return clamps

"""What can be said of an instruction without running it. Each function is its property."""

from __future__ import annotations

from enum import StrEnum
from typing import TYPE_CHECKING

from vkscope.runtime.compiler.lowering.declarations import COHERENT
from vkscope.runtime.compiler.lowering.types import StructType
from vkscope.runtime.observation.views import operands
from vkscope.runtime.observation.views.arguments import AddressOf
from vkscope.runtime.observation.views.types import Segment, Type

if TYPE_CHECKING:
    from vkscope.runtime.observation.views.shader import Block, Instruction, Shader


class Category(StrEnum):
    ARITHMETIC = "arithmetic"  # with logic, comparisons, conversions and GLSL.std.450
    BRANCH = "branch"
    CALL = "call"  # and returns
    BARRIER = "barrier"
    LOAD = "load"
    STORE = "store"
    ATOMIC = "atomic"
    IMAGE = "image"
    SUBGROUP = "subgroup"
    OTHER = "other"


_BY_NAME = {
    "OpLoad": Category.LOAD,
    **dict.fromkeys(("OpStore", "OpCopyMemory"), Category.STORE),
    **dict.fromkeys(("OpBranch", "OpBranchConditional", "OpSwitch"), Category.BRANCH),
    **dict.fromkeys(("OpFunctionCall", "OpReturn", "OpReturnValue"), Category.CALL),
}
_BY_CLASS = {
    **dict.fromkeys(("Arithmetic", "Bit", "Conversion", "Derivative"), Category.ARITHMETIC),
    **dict.fromkeys(("Relational_and_Logical", "GLSL"), Category.ARITHMETIC),
    **dict.fromkeys(("Group", "Non-Uniform"), Category.SUBGROUP),
    "Atomic": Category.ATOMIC,
    "Barrier": Category.BARRIER,
    "Image": Category.IMAGE,
}
# Which operands an instruction goes to memory through, and how.
_ADDRESSES = {
    "OpLoad": ((0, "load"),),
    "OpStore": ((0, "store"),),
    "OpCopyMemory": ((1, "load"), (0, "store")),
    "OpImageRead": ((0, "load"),),
    "OpImageFetch": ((0, "load"),),
    "OpImageWrite": ((0, "store"),),
    "GLSL.Modf": ((3, "store"),),
    "GLSL.Frexp": ((3, "store"),),
}
_COHERENT_OPERANDS = frozenset(
    {"Volatile", "MakePointerAvailable", "MakePointerVisible"}
    | {"VolatileTexel", "MakeTexelAvailable", "MakeTexelVisible"}
)


def addresses(instruction: Instruction) -> tuple[AddressOf, ...]:
    """An argument for each memory access that it makes."""
    opname, words = instruction.opname, instruction.operands
    found = _ADDRESSES.get(instruction.name, ())
    if opname.startswith("OpAtomic"):
        found = ((0, "atomic"),)
    elif opname.startswith("OpImageSample") or opname.endswith("Gather"):
        found = ((0, "sample"),)
    elif opname == "OpLoad" and instruction._shader.segment_of(words[0]) is Segment.IMAGE:
        found = ()  # it only names the image
    return tuple(AddressOf(words[position], kind) for position, kind in found)


def category(instruction: Instruction) -> Category:
    name = instruction.name
    if name == "OpLoad" and not instruction.addresses:
        return Category.OTHER
    group = "GLSL" if name.startswith("GLSL.") else operands.OPCODES[instruction.opname].category
    return _BY_NAME.get(name) or _BY_CLASS.get(group, Category.OTHER)


def atomic_operation(instruction: Instruction) -> str | None:
    """Such as "IAdd", "FMax" or "CompareExchange"."""
    if instruction.category is not Category.ATOMIC:
        return None
    return instruction.opname.removeprefix("OpAtomic").removesuffix("EXT")


def segment(instruction: Instruction) -> Segment | None:
    """Of the memory that it accesses; for a copy, the target's."""
    accesses = instruction.addresses
    return instruction._shader.segment_of(accesses[-1].id) if accesses else None


def sources(instruction: Instruction) -> tuple[int, ...]:
    """The ids of the values and pointers that it uses, in order."""
    shader = instruction._shader
    is_typed, functions = shader._module.type_ids.get, shader._functions
    return tuple([x for x in operands.ids(instruction) if is_typed(x) and x not in functions])


def destinations(instruction: Instruction) -> tuple[int, ...]:
    """Its result's id, and those of the pointers and images that it writes through."""
    writes = ("store",) if instruction.opname == "OpAtomicLoad" else ("store", "atomic")
    written = [each.id for each in instruction.addresses if each.kind in writes]
    return tuple(filter(None, (instruction.result_id, *written)))


def float_width(instruction: Instruction) -> int | None:
    """In bits, of the widest float among its result and sources."""
    ids = filter(None, (instruction.result_id, *instruction.sources))
    return max((_float_width(instruction._shader.type_of(x)) for x in ids), default=0) or None


def _float_width(declared: Type) -> int:
    if declared.kind == "scalar":
        return 8 * declared.size if declared.dtype.kind == "f" else 0
    parts = [declared.element] if declared.element else [each.type for each in declared.members]
    return max(map(_float_width, parts), default=0)


def is_coherent(instruction: Instruction) -> bool:
    """Whether it is atomic, or coherent or volatile by a decoration or by its own operands."""
    if not instruction.addresses:
        return False
    return (
        instruction.category is Category.ATOMIC
        or not _COHERENT_OPERANDS.isdisjoint(operands.flags(instruction))
        or any(_is_decorated(instruction._shader, each.id) for each in instruction.addresses)
    )


def _is_decorated(shader: Shader, pointer: int) -> bool:
    """Follows a pointer or an image back to its variable or parameter."""
    while COHERENT.isdisjoint(shader._module.decorations.get(pointer, ())):
        step = shader.definition(pointer)
        if step and step.opname.endswith("AccessChain"):
            if _enters_coherent_member(shader, step):
                return True
        elif not (step and step.opname in ("OpLoad", "OpCopyObject", "OpImage", "OpSampledImage")):
            return False
        elif step.category is Category.LOAD:
            return False  # a pointer kept in memory takes nothing from where it was kept
        pointer = step.operands[0]
    return True


def _enters_coherent_member(shader: Shader, chain: Instruction) -> bool:
    inside = shader.pointee_of(chain.operands[0])
    for index in chain.operands[2 if "Ptr" in chain.opname else 1 :]:
        if isinstance(struct := inside._type, StructType):
            number = int(shader.constant(index))
            if COHERENT & shader._module.member_decorations[struct.type_id, number].keys():
                return True
            inside = inside.members[number].type
        else:
            inside = inside.element or inside
    return False


def reconverges_at(instruction: Instruction) -> Block | None:
    """Where the invocations that a conditional branch or a switch parts come together again."""
    if instruction.opname not in ("OpBranchConditional", "OpSwitch"):
        return None
    blocks = instruction.function._blocks
    merge = instruction.function._raw.blocks[instruction.block.label].merge
    if merge and merge.opname == "OpSelectionMerge":
        return blocks[merge.operands[0]]
    # It leaves a construct, or continues a loop. An outer construct's header comes first.
    targets = {block.label for block in instruction.successors}
    for block in instruction.function._raw.blocks.values():
        if block.merge:
            for label in block.merge.operands[: 2 if block.merge.opname == "OpLoopMerge" else 1]:
                if label in targets:
                    return blocks[label]
    return blocks[merge.operands[1]] if merge else instruction.successors[0]

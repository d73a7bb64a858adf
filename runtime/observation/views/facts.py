"""What can be said of an instruction without running it. Each function is its property."""

from collections.abc import Sequence
from enum import StrEnum

from vkscope.runtime.compiler.lowering import matrices
from vkscope.runtime.compiler.lowering.declarations import COHERENT
from vkscope.runtime.compiler.lowering.types import ArrayType, CooperativeMatrixType, StructType
from vkscope.runtime.compiler.spirv.instruction import Instruction
from vkscope.runtime.compiler.spirv.module import Function
from vkscope.runtime.observation.views import operands
from vkscope.runtime.observation.views.arguments import AddressOf
from vkscope.runtime.observation.views.reflection import Reflection
from vkscope.runtime.observation.views.types import Segment, Type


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
    **dict.fromkeys(("OpLoad", matrices.LOAD), Category.LOAD),
    **dict.fromkeys(("OpStore", "OpCopyMemory", matrices.STORE), Category.STORE),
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
_DERIVED = ("OpLoad", "OpCopyObject", "OpImage", "OpSampledImage")
_COHERENT_OPERANDS = frozenset(
    {"Volatile", "MakePointerAvailable", "MakePointerVisible"}
    | {"VolatileTexel", "MakeTexelAvailable", "MakeTexelVisible"}
)


def addresses(shader: Reflection, instruction: Instruction) -> tuple[AddressOf, ...]:
    """An argument for each memory access that it makes."""
    opname, words = instruction.opname, instruction.operands
    if opname in (matrices.LOAD, matrices.STORE):
        return _pieces(shader, instruction)
    found = _ADDRESSES.get(shader.name(instruction), ())
    if opname.startswith("OpAtomic"):
        found = ((0, "atomic"),)
    elif opname.startswith("OpImageSample") or opname.endswith("Gather"):
        found = ((0, "sample"),)
    elif opname == "OpLoad" and shader.segment_of(words[0]) is Segment.IMAGE:
        found = ()  # it only names the image
    return tuple(AddressOf(words[position], kind) for position, kind in found)


def _pieces(shader: Reflection, instruction: Instruction) -> tuple[AddressOf, ...]:
    transfer = matrices.Transfer.of(instruction)
    matrix = shader.lowered_type(transfer.matrix_id)
    assert isinstance(matrix, CooperativeMatrixType)
    piece = matrices.piece_type(matrix, int(shader.constant(transfer.layout_id)))
    kind = "load" if instruction.opname == matrices.LOAD else "store"
    numbers, moved = range(matrix.length // piece.scalar_count), shader.public(piece)
    return tuple(AddressOf(transfer.pointer_id, kind, number, moved) for number in numbers)


def category(shader: Reflection, instruction: Instruction) -> Category:
    name = shader.name(instruction)
    if name == "OpLoad" and not addresses(shader, instruction):
        return Category.OTHER
    group = "GLSL" if name.startswith("GLSL.") else operands.OPCODES[instruction.opname].category
    return _BY_NAME.get(name) or _BY_CLASS.get(group, Category.OTHER)


def atomic_operation(shader: Reflection, instruction: Instruction) -> str | None:
    """Such as "IAdd", "FMax" or "CompareExchange"."""
    if category(shader, instruction) is not Category.ATOMIC:
        return None
    return instruction.opname.removeprefix("OpAtomic").removesuffix("EXT")


def segment(shader: Reflection, instruction: Instruction) -> Segment | None:
    """Of the memory that it accesses; for a copy, the target's."""
    accesses = addresses(shader, instruction)
    return shader.segment_of(accesses[-1].id) if accesses else None


def sources(shader: Reflection, instruction: Instruction) -> tuple[int, ...]:
    """The ids of the values and pointers that it uses, in order."""
    is_typed, functions = shader.module.type_ids.get, shader.functions
    return tuple(
        [x for x in operands.ids(shader, instruction) if is_typed(x) and x not in functions]
    )


def destinations(shader: Reflection, instruction: Instruction) -> tuple[int, ...]:
    """Its result's id, and those of the pointers and images that it writes through."""
    writes = ("store",) if instruction.opname == "OpAtomicLoad" else ("store", "atomic")
    written = [each.id for each in addresses(shader, instruction) if each.kind in writes]
    return tuple(filter(None, (instruction.result_id, *dict.fromkeys(written))))


def float_width(shader: Reflection, instruction: Instruction) -> int | None:
    """In bits, of the widest float among its result and sources."""
    ids = filter(None, (instruction.result_id, *sources(shader, instruction)))
    return max((_float_width(shader.type_of(x)) for x in ids), default=0) or None


def _float_width(declared: Type) -> int:
    if declared.kind == "scalar":
        return 8 * declared.size if declared.dtype.kind == "f" or declared.is_bfloat else 0
    parts = [declared.element] if declared.element else [each.type for each in declared.members]
    return max(map(_float_width, parts), default=0)


def is_coherent(shader: Reflection, instruction: Instruction) -> bool:
    """Whether it is atomic, or coherent or volatile by a decoration or by its own operands."""
    if not addresses(shader, instruction):
        return False
    return (
        category(shader, instruction) is Category.ATOMIC
        or any(_COHERENT_OPERANDS & each.keys() for each in operands.masks(shader, instruction))
        or any(is_decorated_coherent(shader, each.id) for each in addresses(shader, instruction))
    )


def is_decorated_coherent(shader: Reflection, pointer: int) -> bool:
    """Follows a pointer or an image back to every variable that it may come from."""
    pending, seen = [pointer], {pointer}
    while pending:
        pointer = pending.pop()
        step = shader.definitions.get(pointer)
        if not COHERENT.isdisjoint(shader.module.decorations.get(pointer, ())):
            return True
        if step and step.opname.endswith("AccessChain") and _enters_coherent_member(shader, step):
            return True
        origins = set(_origins(shader, pointer)) - seen
        seen |= origins
        pending += origins
    return False


def _origins(shader: Reflection, pointer: int) -> Sequence[int]:
    step = shader.definitions.get(pointer)
    if step is None:
        return shader.arguments.get(pointer, ())
    if step.opname == "OpSelect":
        return step.operands[1:]
    if step.opname == "OpPhi":
        return step.operands[::2]
    if category(shader, step) is Category.LOAD:
        return ()  # a pointer kept in memory takes nothing from where it was kept
    is_derived = step.opname in _DERIVED or step.opname.endswith("AccessChain")
    return step.operands[:1] if is_derived else ()


def _enters_coherent_member(shader: Reflection, chain: Instruction) -> bool:
    inside = shader.lowered_pointee(chain.operands[0])
    for index in chain.operands[2 if "Ptr" in chain.opname else 1 :]:
        if isinstance(inside, StructType):
            number = int(shader.constant(index))
            if COHERENT & shader.module.member_decorations[inside.type_id, number].keys():
                return True
            inside = inside.members[number]
        elif isinstance(inside, ArrayType):
            inside = inside.element
    return False


def reconvergence(shader: Reflection, function: Function, label: int, branch: Instruction) -> int:
    """The label where the sides of `branch`, in the block `label`, meet. 0 if it has no sides."""
    if branch.opname not in ("OpBranchConditional", "OpSwitch"):
        return 0
    merge = function.blocks[label].merge
    if merge and merge.opname == "OpSelectionMerge":
        return merge.operands[0]
    # It leaves a construct, or continues a loop. An outer construct's header comes first.
    targets = shader.successors(branch)
    for block in function.blocks.values():
        if block.merge:
            for target in block.merge.operands[: 2 if block.merge.opname == "OpLoopMerge" else 1]:
                if target in targets:
                    return target
    return merge.operands[1] if merge else targets[0]

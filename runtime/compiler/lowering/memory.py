"""Access chains, loads and stores."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.builder import OperandError
from vkscope.runtime.compiler.ir.details import Access, Limit, Region
from vkscope.runtime.compiler.ir.program import Value
from vkscope.runtime.compiler.ir.scalars import I32, I64, Scalar
from vkscope.runtime.compiler.lowering.arithmetic import fold
from vkscope.runtime.compiler.lowering.context import (
    DEVICE_MEMORY,
    Context,
    Handle,
    Item,
    Pointer,
    RegionChoice,
    Scalars,
    componentwise,
    expect,
    lowers,
)
from vkscope.runtime.compiler.lowering.types import (
    ArrayType,
    PointerType,
    StructType,
    Type,
    natural_stride,
)
from vkscope.runtime.compiler.spirv.grammar import MEMORY_OPERANDS
from vkscope.runtime.compiler.spirv.instruction import Instruction

FARTHEST_FIELD = 1 << 16  # bytes, for accesses that lowering puts together


def new_variable(context: Context, name: str, of: Type, variable_id: int = 0) -> Pointer:
    region = context.builder.variable(name, of.size, variable_id)
    return Pointer(of, exposing(context, region), context.zero)


def exposing(context: Context, region: Region) -> Region:
    """Without recursion, every call can keep an exposed variable in the same place."""
    if not (region.variable_id and context.probes.exposes_memory):
        return region
    exposed = replace(region, aliased=True, loop_depth=0)
    return context.exposed.setdefault(region.variable_id, exposed)


def advance(base: Pointer, index: Value, stride: int, to: Type, length: int = 0) -> Pointer:
    offset, indices, bounded = base.offset, base.indices, base.bounded
    if length and (index.constant is None or index.constant >= length):
        bounded += ((index, length),)
    if index.constant is None:
        indices += ((index, stride % (1 << 64)),)
    else:
        offset = (offset + int(index.constant) * stride) % (1 << 64)
    return Pointer(to, base.region, base.element, offset, indices, base.coherent, bounded)


def descriptor_at(base: Pointer, element: Value) -> Pointer:
    array = expect(ArrayType, base.pointee, "an array of descriptors")
    bounded = ((element, array.length),)
    return Pointer(array.element, base.region, element, 0, (), base.coherent, bounded)


def _step(context: Context, base: Pointer, index_id: int) -> Pointer:
    composite, index = base.pointee, context.scalar(index_id)
    if isinstance(composite, StructType):
        member = context.integer(index_id)
        to, offset = composite.part(member)[1], base.offset + composite.offsets[member]
        return Pointer(
            to, base.region, base.element, offset, base.indices, base.coherent, base.bounded
        )
    array = expect(ArrayType, composite, "a pointer to a composite")
    if base.element is None:
        return descriptor_at(base, context.builder(op.SCONVERT, index, to=I32))
    # Within a variable a negative index may as well be huge; an address can really go back.
    to_type = I64 if base.region is DEVICE_MEMORY or index.type is I64 else I32
    if index.type is not to_type:
        index = context.builder(op.SCONVERT, index, to=to_type)
    return advance(base, index, array.stride, array.element, array.length)


@lowers("OpAccessChain", "OpInBoundsAccessChain", "OpPtrAccessChain")
def _access_chain(context: Context, instruction: Instruction) -> Pointer:
    base_id, *indices = instruction.operands
    pointer = context.pointer(base_id)
    if instruction.opname == "OpPtrAccessChain":
        element = context.builder(op.SCONVERT, context.scalar(indices.pop(0)), to=I64)
        pointer = advance(pointer, element, _stride(context, base_id), pointer.pointee)
    for index_id in indices:
        pointer = _step(context, pointer, index_id)
    return pointer


def _stride(context: Context, pointer_id: int) -> int:
    declared = expect(PointerType, context.type_of(pointer_id), "a pointer")
    # Shared memory has an explicit layout only where it is declared as blocks.
    is_laid_out = declared.storage_class != "Workgroup" or context.has_shared_blocks
    return (is_laid_out and declared.stride) or natural_stride(context.type(declared.pointee_id))


def in_its_region(
    context: Context, pointer: Pointer, types: Sequence[Scalar], emit: Callable[[Region], Scalars]
) -> Scalars:
    """Calls `emit` for the pointer's region, or for each that a variable pointer may have."""
    if not isinstance(pointer.region, RegionChoice):
        return emit(pointer.region)
    build = context.builder
    slots = [Access(build.variable("through pointer", scalar.size)) for scalar in types]

    def keep(values: Scalars) -> None:
        for slot, value in zip(slots, values, strict=True):
            build.emit(op.STORE, (context.zero, value), (), slot)

    with build.block() as done:
        for region, number in context.region_numbers.get(pointer.region.storage_class, {}).items():
            with build.when(build(op.EQ, pointer.region.number, number)):
                keep(emit(region))
                build.exit(done)
        keep([build.constant(scalar, 0) for scalar in types])
    pairs = zip(slots, types, strict=True)
    return [build.emit(op.LOAD, [context.zero], [scalar], slot)[0] for slot, scalar in pairs]


def address(pointer: Pointer) -> list[Value]:
    """The operands that go with `access`."""
    return [expect(Value, pointer.element, "one descriptor"), *[i for i, _ in pointer.indices]]


def access(
    pointer: Pointer, region: Region, fields: tuple[int, ...] = (0,), coherent: bool = False
) -> Access:
    strides = tuple([stride for _, stride in pointer.indices])
    limits = tuple([_limit(pointer, index, length) for index, length in pointer.bounded])
    return Access(
        region, pointer.offset, strides, fields, pointer.coherent or coherent, limits=limits
    )


def _limit(pointer: Pointer, index: Value, length: int) -> Limit:
    if index in (operands := address(pointer)) and (index.constant is None or index is operands[0]):
        return Limit(operands.index(index), 0, length)
    return Limit(None, int(index.constant), length)


def load(context: Context, pointer: Pointer, coherent: bool = False) -> Scalars:
    pointee = pointer.pointee

    def from_region(region: Region) -> Scalars:
        operation = op.LOAD_INVARIANT if region.read_only else op.LOAD
        scalars = [context.zero] * pointee.scalar_count
        for scalar, (positions, fields) in pointee.by_scalar.items():
            detail = access(pointer, region, fields, coherent)
            loaded = context.builder.emit(
                operation, address(pointer), [scalar] * len(fields), detail
            )
            for position, value in zip(positions, loaded, strict=True):
                scalars[position] = value
        return scalars

    return in_its_region(context, pointer, pointee.scalars, from_region)


def store(context: Context, pointer: Pointer, scalars: Scalars) -> None:
    if [each.type for each in scalars] != pointer.pointee.scalars:
        raise OperandError("the object does not have the pointer's type")

    def to_region(region: Region) -> Scalars:
        if not region.read_only:
            for positions, fields in pointer.pointee.by_scalar.values():
                operands = address(pointer) + [scalars[position] for position in positions]
                context.builder.emit(op.STORE, operands, (), access(pointer, region, fields))
        elif region is pointer.region:
            raise OperandError(f"{region} is read-only")
        return ()

    in_its_region(context, pointer, (), to_region)


@lowers("OpVariable")
def _function_variable(context: Context, instruction: Instruction) -> Pointer:
    declared = expect(PointerType, context.type(instruction.type_id), "a pointer type")
    name = context.module.name_of(instruction.result_id)
    pointer = new_variable(context, name, context.type(declared.pointee_id), instruction.result_id)
    for initializer in instruction.operands[1:]:
        store(context, pointer, context.scalars(initializer))
    return pointer


def is_awaitable(context: Context, pointer_id: int, memory_operands: Sequence[int]) -> bool:
    """Under the Vulkan memory model every load of shared memory makes its pointer visible."""
    mask = memory_operands[0] if memory_operands else 0
    flags = [name for bit, name in MEMORY_OPERANDS.items() if mask & bit] if mask else []
    declared = context.item_types[pointer_id]
    is_shared = isinstance(declared, PointerType) and declared.storage_class == "Workgroup"
    return "Volatile" in flags or ("MakePointerVisible" in flags and not is_shared)


@lowers("OpLoad")
def _load(context: Context, instruction: Instruction) -> Item:
    pointer_id, *options = instruction.operands
    pointer = context.pointer(pointer_id)
    declared = context.item_types[pointer_id]
    if isinstance(declared, PointerType) and declared.storage_class == "UniformConstant":
        return Handle(pointer, pointer)
    return load(context, pointer, is_awaitable(context, pointer_id, options))


@lowers("OpStore")
def _store(context: Context, instruction: Instruction) -> None:
    pointer_id, object_id = instruction.operands[:2]
    store(context, context.pointer(pointer_id), context.scalars(object_id))


@lowers("OpCopyMemory")
def _copy_memory(context: Context, instruction: Instruction) -> None:
    target, source = map(context.pointer, instruction.operands[:2])
    store(context, target, load(context, source))


@lowers("OpArrayLength")
def _array_length(context: Context, instruction: Instruction) -> Scalars:
    build, (pointer_id, member) = context.builder, instruction.operands
    pointer = context.pointer(pointer_id)
    block = expect(StructType, pointer.pointee, "a pointer to a structure")
    array = expect(ArrayType, block.part(member)[1], "an array")

    def size_of(region: Region) -> Scalars:
        if region.binding is None:
            raise OperandError(f"{region} is not a buffer")
        return build.emit(op.BUFFER_SIZE, address(pointer)[:1], [I32], region)

    (size,) = in_its_region(context, pointer, [I32], size_of)
    start = block.offsets[member]
    length = build(op.UDIV, build(op.ISUB, build(op.UMAX, size, start), start), array.stride)
    return [build(op.UCONVERT, length, to=context.type(instruction.type_id).scalar)]


@lowers("OpPtrEqual", "OpPtrNotEqual")
def _compare_pointers(context: Context, instruction: Instruction) -> Scalars:
    build = context.builder
    parts = componentwise(op.EQ)(build, *map(context.scalars, instruction.operands))
    equal = fold(build, op.AND, parts)
    return [equal if instruction.opname == "OpPtrEqual" else build(op.NOT, equal)]


@lowers("OpPtrDiff")
def _pointer_difference(context: Context, instruction: Instruction) -> Scalars:
    build, (first, second) = context.builder, instruction.operands
    distance = build(op.ISUB, context.scalars(first)[-1], context.scalars(second)[-1])
    elements = build(op.SDIV, distance, _stride(context, first))
    return [build(op.SCONVERT, elements, to=context.type(instruction.type_id).scalar)]

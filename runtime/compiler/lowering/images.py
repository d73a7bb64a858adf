"""Image instructions. Each becomes one operation with named arguments; see `ImageAccess`."""

from collections.abc import Sequence

from vkscope.runtime.base.errors import UnsupportedError
from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.builder import OperandError
from vkscope.runtime.compiler.ir.details import Exchange, ImageAccess, Region
from vkscope.runtime.compiler.ir.program import Value
from vkscope.runtime.compiler.ir.scalars import F32, I32, I64, Scalar
from vkscope.runtime.compiler.ir.stages import Derivative
from vkscope.runtime.compiler.lowering import fragment
from vkscope.runtime.compiler.lowering.context import (
    Context,
    Handle,
    Pointer,
    Scalars,
    TexelPointer,
    expect,
    lowers,
)
from vkscope.runtime.compiler.lowering.types import ImageType
from vkscope.runtime.compiler.spirv.grammar import IMAGE_OPERANDS
from vkscope.runtime.compiler.spirv.instruction import Instruction

Arguments = dict[str, Scalars]

# The arguments that each image operand gives, in order. None names one that changes nothing here.
_OPERANDS: dict[str, tuple[str | None, ...]] = {
    "Bias": ("bias",),
    "Lod": ("level",),
    "Grad": ("gradient_x", "gradient_y"),
    "ConstOffset": ("offset",),
    "Offset": ("offset",),
    "ConstOffsets": ("offsets",),
    "Offsets": ("offsets",),
    "Sample": ("sample",),
    "MinLod": ("min_level",),
    "MakeTexelAvailable": (None,),
    "MakeTexelVisible": (None,),
    **dict.fromkeys(
        ("NonPrivateTexel", "VolatileTexel", "SignExtend", "ZeroExtend", "Nontemporal"), ()
    ),
}
_AWAITABLE = sum(
    bit for bit, name in IMAGE_OPERANDS.items() if name in ("MakeTexelVisible", "VolatileTexel")
)


def _handle(context: Context, result_id: int) -> Handle:
    return expect(Handle, context.item(result_id), "an image or sampler")


def _image_type(image: Pointer) -> ImageType:
    return expect(ImageType, image.pointee, "an image")


def _optional_arguments(context: Context, operands: Sequence[int]) -> Arguments:
    mask, ids = operands[0] if operands else 0, list(operands[1:])
    arguments = {}
    for bit in (1 << n for n in range(mask.bit_length()) if mask >> n & 1):
        if (operand := IMAGE_OPERANDS.get(bit, hex(bit))) not in _OPERANDS:
            raise UnsupportedError(f"image operand {operand} is not supported")
        for name in _OPERANDS[operand]:
            scalars = context.scalars(ids.pop(0))
            if name:
                arguments[name] = scalars
    return arguments


def _widened(context: Context, value: Value) -> Value:
    if value.type.is_float:
        return context.builder(op.FCONVERT, value, to=F32)
    return context.builder(op.SCONVERT, value, to=I32)


def _emit(
    context: Context,
    operation: op.Operation,
    handle: Handle,
    arguments: Arguments,
    types: Sequence[Scalar],
    *,
    update: op.Combiner | Exchange | None = None,
    ordering: tuple[str, int] = ("Invocation", 0),
    coherent: bool = False,
) -> Scalars:
    image, sampler = handle.descriptor, handle.sampler
    operands = [expect(Value, each.element, "one descriptor") for each in (image, sampler)]
    for name, scalars in arguments.items():
        operands += scalars if name == "texel" else [_widened(context, each) for each in scalars]
    detail = ImageAccess(
        expect(Region, image.region, "an image"),
        expect(Region, sampler.region, "a sampler"),
        tuple((name, len(scalars)) for name, scalars in arguments.items()),
        update,
        coherent or image.coherent,
        *ordering,
    )
    return context.builder.emit(operation, operands, types, detail)


def _texel_scalar(scalar: Scalar) -> Scalar:
    """Images deal in 32 and 64 bits only."""
    return F32 if scalar.is_float else I64 if scalar is I64 else I32


def _fetch_texel(
    context: Context,
    instruction: Instruction,
    operation: op.Operation,
    arguments: Arguments,
    coherent: bool = False,
) -> Scalars:
    declared, handle = context.type(instruction.type_id), _handle(context, instruction.operands[0])
    to = declared.scalar
    types = [_texel_scalar(to)] * min(4, declared.scalar_count)
    texel = _emit(context, operation, handle, arguments, types, coherent=coherent)
    return [context.builder(op.FCONVERT if to.is_float else op.UCONVERT, x, to=to) for x in texel]


def _leading(coordinates: Scalars, count: int) -> Scalars:
    if len(coordinates) < count:
        raise OperandError(f"the image needs {count} coordinates")
    return coordinates[:count]


def _texel_coordinates(image: Pointer, coordinates: Scalars) -> Scalars:
    kind = _image_type(image)
    # A cube's face and layer share one coordinate.
    return _leading(
        coordinates, 3 if kind.dimensionality == "Cube" else kind.axes + kind.is_arrayed
    )


@lowers("OpSampledImage")
def _sampled_image(context: Context, instruction: Instruction) -> Handle:
    image, sampler = (_handle(context, each) for each in instruction.operands)
    return Handle(image.descriptor, sampler.sampler)


@lowers("OpImage")
def _image(context: Context, instruction: Instruction) -> Handle:
    return _handle(context, instruction.operands[0])


def texel_place(context: Context, instruction: Instruction) -> Arguments:
    """The coordinates, and any level and sample, of a read, fetch or write."""
    image_id, coordinate_id, *options = instruction.operands
    image = _handle(context, image_id).descriptor
    coordinates = _texel_coordinates(image, context.scalars(coordinate_id))
    coordinates = [_widened(context, each) for each in coordinates]
    if _image_type(image).dimensionality == "SubpassData":
        coordinates = list(fragment.subpass_coordinates(context, coordinates))
    arguments = _optional_arguments(context, options[instruction.opname == "OpImageWrite" :])
    for axis, offset in enumerate(arguments.pop("offset", ())):
        coordinates[axis] = context.builder(op.IADD, coordinates[axis], _widened(context, offset))
    return arguments | {"coordinates": coordinates}


@lowers("OpImageRead", "OpImageFetch")
def _read(context: Context, instruction: Instruction) -> Scalars:
    options, arguments = instruction.operands[2:], texel_place(context, instruction)
    coherent = bool(options and options[0] & _AWAITABLE)
    return _fetch_texel(context, instruction, op.IMAGE_READ, arguments, coherent)


@lowers("OpImageWrite")
def _write(context: Context, instruction: Instruction) -> None:
    handle, texel = (
        _handle(context, instruction.operands[0]),
        context.scalars(instruction.operands[2]),
    )
    arguments = texel_place(context, instruction)
    arguments["texel"] = [x if x.type is I64 else _widened(context, x) for x in texel]
    _emit(context, op.IMAGE_WRITE, handle, arguments, ())


def _gradients(context: Context, coordinates: Scalars) -> Arguments:
    """Coarse ones, so that a quad agrees on its level of detail."""
    return {
        name: fragment.derivatives(context, coordinates, Derivative(axis, is_fine=False))
        for axis, name in enumerate(_OPERANDS["Grad"])
        if name
    }


@lowers("OpImageQueryLod")
def _query_level(context: Context, instruction: Instruction) -> Scalars:
    image_id, coordinate_id = instruction.operands
    kind = _image_type(_handle(context, image_id).descriptor)
    coordinates = _leading(context.scalars(coordinate_id), kind.axes)
    arguments = {"coordinates": coordinates} | _gradients(context, coordinates)
    return _fetch_texel(context, instruction, op.IMAGE_LOD, arguments)


@lowers(
    *(
        f"OpImageSample{form}{level}Lod"
        for form in ("", "Dref", "Proj", "ProjDref")
        for level in ("Explicit", "Implicit")
    ),
    "OpImageGather",
    "OpImageDrefGather",
)
def _sample(context: Context, instruction: Instruction) -> Scalars:
    opname, (image_id, coordinate_id, *options) = instruction.opname, instruction.operands
    kind = _image_type(_handle(context, image_id).descriptor)
    given = context.scalars(coordinate_id)
    arguments = {"coordinates": _leading(given, kind.axes + kind.is_arrayed)}
    if "Dref" in opname:
        arguments["reference"] = [context.scalar(options.pop(0))]
    elif "Gather" in opname:
        arguments["component"] = [
            context.builder.constant(I32, context.integer(options.pop(0)) & 3)
        ]
    if "Proj" in opname:
        for name, scalars in arguments.items():
            arguments[name] = [context.builder(op.FDIV, x, given[kind.axes]) for x in scalars]
    if "Implicit" in opname:
        arguments |= _gradients(context, arguments["coordinates"][: kind.axes])
    arguments |= _optional_arguments(context, options)
    if "bias" in arguments and "Implicit" not in opname:
        raise OperandError("only an implicit level of detail can have a bias")
    operation = op.IMAGE_GATHER if "Gather" in opname else op.IMAGE_SAMPLE
    return _fetch_texel(context, instruction, operation, arguments)


_QUERIES = {
    "OpImageQuerySize": op.IMAGE_SIZE,
    "OpImageQuerySizeLod": op.IMAGE_SIZE,
    "OpImageQueryLevels": op.IMAGE_LEVELS,
    "OpImageQuerySamples": op.IMAGE_SAMPLES,
}


@lowers(*_QUERIES)
def _query(context: Context, instruction: Instruction) -> Scalars:
    _, *level = instruction.operands
    arguments = {"level": context.scalars(level[0])} if level else {}
    return _fetch_texel(context, instruction, _QUERIES[instruction.opname], arguments)


@lowers("OpImageTexelPointer")
def _texel_pointer(context: Context, instruction: Instruction) -> TexelPointer:
    image_id, coordinate_id, sample_id = instruction.operands
    image = context.pointer(image_id)
    coordinates = _texel_coordinates(image, context.scalars(coordinate_id))
    return TexelPointer(image, coordinates, context.scalar(sample_id))


def atomic(
    context: Context,
    texel: TexelPointer,
    update: op.Combiner | Exchange,
    ordering: tuple[str, int],
    values: Scalars,
    types: Sequence[Scalar],
) -> Scalars:
    arguments = {"coordinates": texel.coordinates, "sample": [texel.sample], "texel": values}
    handle = Handle(texel.image, texel.image)
    return _emit(
        context, op.IMAGE_ATOMIC, handle, arguments, types, update=update, ordering=ordering
    )

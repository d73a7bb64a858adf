"""An array as an image: indexed by layer or depth, then row, column and channel."""

import re
from typing import Any

from numpy.typing import NDArray

from vkscope.runtime.base.errors import InvalidUsageError
from vkscope.runtime.compiler.lowering.types import ArrayType, ImageType
from vkscope.runtime.compiler.spirv.grammar import IMAGE_FORMATS
from vkscope.runtime.compiler.spirv.instruction import Instruction
from vkscope.runtime.observation.views.reflection import Reflection
from vkscope.runtime.observation.views.types import Symbol
from vkscope.runtime.resources.descriptors.descriptor import ImageDescriptor
from vkscope.runtime.resources.images.formats import FORMATS, Aspect
from vkscope.runtime.resources.images.image import Image, Subresources
from vkscope.runtime.resources.images.sampler import Sampler
from vkscope.runtime.resources.images.view import ImageView, TexelBufferView, ViewType
from vkscope.runtime.resources.memory.allocation import Memory

_VIEW_TYPES = {"1D": "D1", "2D": "D2", "3D": "D3", "Cube": "CUBE"}
# By the kind of the array's type, and whether the shader sees floats.
_NUMERICS = {
    ("f", True): "SFLOAT",
    ("u", True): "UNORM",
    ("i", True): "SNORM",
    ("u", False): "UINT",
    ("i", False): "SINT",
}


def descriptor(
    shader: Reflection, symbol: Symbol, array: NDArray[Any], memory: Memory
) -> ImageDescriptor:
    declared = shader.lowered_pointee(symbol.id)
    if isinstance(declared, ArrayType):
        declared = declared.element
    assert isinstance(declared, ImageType)
    dimensionality = declared.dimensionality
    is_layered = declared.is_arrayed or dimensionality == "Cube"
    axes = 2 if dimensionality == "Cube" else declared.axes
    rank = axes + is_layered
    channels = array.shape[-1] if array.ndim == rank + 1 else 1
    if array.ndim not in (rank, rank + 1) or channels > 4:
        raise InvalidUsageError(
            f"{symbol} needs {rank} axes and perhaps one of channels, not the shape {array.shape}"
        )
    image_type, scalar = _declarations(shader, symbol)
    _check_declared(symbol, image_type, scalar, array, channels)
    numeric = _NUMERICS.get((array.dtype.kind, scalar.opname == "OpTypeFloat"))
    name = "".join(f"{each}{8 * array.itemsize}" for each in "RGBA"[:channels]) + f"_{numeric}"
    if (format := FORMATS.get(name)) is None:
        raise InvalidUsageError(f"{symbol} has no format with {channels} channels of {array.dtype}")
    if dimensionality == "Buffer":
        return ImageDescriptor(TexelBufferView(memory.range(), format))
    layers = array.shape[0] if is_layered else 1
    width, height, depth, *_ = *reversed(array.shape[is_layered:rank]), 1, 1
    image = Image(format, (width, height, depth), dimensions=axes, layers=layers)
    image.bind(memory, 0)
    kind = ViewType[_VIEW_TYPES[dimensionality] + ("_ARRAY" if declared.is_arrayed else "")]
    view = ImageView(image, kind, format, Subresources(Aspect.COLOR, layers=range(layers)))
    return ImageDescriptor(view, Sampler())


def _declarations(shader: Reflection, symbol: Symbol) -> tuple[Instruction, Instruction]:
    """Of the image's type and its sampled type. Each on the way names the next in operand 0."""
    declarations = {each.result_id: each for each in shader.module.declarations}
    declared = declarations[declarations[shader.module.type_ids[symbol.id]].operands[1]]
    while declared.opname != "OpTypeImage":
        declared = declarations[declared.operands[0]]
    return declared, declarations[declared.operands[0]]


def _check_declared(
    symbol: Symbol, image_type: Instruction, scalar: Instruction, array: NDArray[Any], channels: int
) -> None:
    is_multisampled, _, format = image_type.operands[4:7]
    if is_multisampled:
        raise InvalidUsageError(f"{symbol} is multisampled, which an array cannot be")
    if channels < (declared := _declared_channels(format)):
        raise InvalidUsageError(
            f"{symbol} has {declared} channels, and the shape {array.shape} has {channels}"
        )
    if scalar.opname == "OpTypeInt" and array.dtype.kind in "iu":
        bits = scalar.operands[0]
        if (bits == 64) != (array.itemsize == 8):
            raise InvalidUsageError(f"{symbol} holds {bits}-bit integers, not {array.dtype}")


def _declared_channels(format: int) -> int:
    """0 if the shader declares no format. SPIR-V names them as in Rgba8 and R11fG11fB10f."""
    name = IMAGE_FORMATS.get(format, "").removesuffix("Snorm")
    return len(re.findall("[rgba]", name.lower()))

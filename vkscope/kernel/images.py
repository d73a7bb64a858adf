"""An array as an image: indexed by layer or depth, then row, column and channel."""

from typing import Any

from numpy.typing import NDArray

from vkscope.runtime.base.errors import InvalidUsageError
from vkscope.runtime.compiler.lowering.types import ImageType
from vkscope.runtime.observation.views.shader import Shader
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
    shader: Shader, symbol: Symbol, array: NDArray[Any], memory: Memory
) -> ImageDescriptor:
    declared = (symbol.type.element or symbol.type)._type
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
    numeric = _NUMERICS.get((array.dtype.kind, _is_float(shader, symbol)))
    name = "".join(f"{each}{8 * array.itemsize}" for each in "RGBA"[:channels]) + f"_{numeric}"
    if (format := FORMATS.get(name)) is None:
        raise InvalidUsageError(f"{symbol} has no format with {channels} channels of {array.dtype}")
    if dimensionality == "Buffer":
        return ImageDescriptor(TexelBufferView(memory.range(), format))
    layers = array.shape[0] if is_layered else 1
    width, height, depth, *_ = *reversed(array.shape[is_layered:rank]), 1, 1
    image = Image(format, (width, height, depth), dimensions=axes, layers=layers)
    image.bind(memory, 0)
    kind = ViewType[_VIEW_TYPES[dimensionality] + "_ARRAY" * declared.is_arrayed]
    view = ImageView(image, kind, format, Subresources(Aspect.COLOR, layers=range(layers)))
    return ImageDescriptor(view, Sampler())


def _is_float(shader: Shader, symbol: Symbol) -> bool:
    """Each type on the way down to the sampled type names the next in its first operand."""
    declarations = {each.result_id: each for each in shader._module.declarations}
    declared = declarations[declarations[shader._module.type_ids[symbol.id]].operands[1]]
    while declared.opname not in ("OpTypeFloat", "OpTypeInt"):
        declared = declarations[declared.operands[0]]
    return declared.opname == "OpTypeFloat"

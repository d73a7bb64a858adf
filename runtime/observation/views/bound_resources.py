"""Describes the runtime's descriptors and buffers as the public `Descriptor` and `Object`."""

from collections.abc import Callable, Iterator, Sequence

from vkscope.runtime.base.named import Named
from vkscope.runtime.base.rounding import divide_up
from vkscope.runtime.base.spans import Spans
from vkscope.runtime.compiler.spirv.instruction import Instruction
from vkscope.runtime.observation.views import descriptors as public
from vkscope.runtime.observation.views.reflection import Reflection
from vkscope.runtime.observation.views.synchronization import Object, Range
from vkscope.runtime.observation.views.types import Segment, Symbol
from vkscope.runtime.resources.descriptors.descriptor import Descriptor, ImageDescriptor
from vkscope.runtime.resources.images.image import Image
from vkscope.runtime.resources.images.sampler import SamplerState
from vkscope.runtime.resources.images.view import ImageView
from vkscope.runtime.resources.memory.allocation import MemoryRange
from vkscope.runtime.resources.memory.buffer import Buffer

RangeOf = Callable[[Descriptor], Range | None]

_BUFFER_DIMENSIONALITY, _USED_FOR_STORAGE = 5, 2
_OF_IMAGES = {
    (False, False): "SAMPLED_IMAGE",
    (False, True): "STORAGE_IMAGE",
    (True, False): "UNIFORM_TEXEL_BUFFER",
    (True, True): "STORAGE_TEXEL_BUFFER",
}


def descriptor_types(shader: Reflection) -> dict[tuple[int, int], str]:
    declarations = {each.result_id: each for each in shader.module.declarations}
    types: dict[tuple[int, int], str] = {}
    for symbol in shader.symbols.values():
        if symbol.binding:
            own = _type_of(symbol, declarations, shader)
            # Only an image and its sampler can share a binding as different types.
            is_shared = types.get(symbol.binding, own) != own
            types[symbol.binding] = "COMBINED_IMAGE_SAMPLER" if is_shared else own
    return types


def _type_of(symbol: Symbol, declarations: dict[int, Instruction], shader: Reflection) -> str:
    if symbol.segment is not Segment.IMAGE:
        return "STORAGE_BUFFER" if symbol.segment is Segment.STORAGE else "UNIFORM_BUFFER"
    declared = declarations[declarations[shader.module.type_ids[symbol.id]].operands[1]]
    is_combined = False
    while declared.opname in ("OpTypeArray", "OpTypeRuntimeArray", "OpTypeSampledImage"):
        is_combined = declared.opname == "OpTypeSampledImage"
        declared = declarations[declared.operands[0]]
    if declared.opname != "OpTypeImage":
        return "SAMPLER"
    is_buffer = declared.operands[1] == _BUFFER_DIMENSIONALITY
    if is_combined and not is_buffer:
        return "COMBINED_IMAGE_SAMPLER"
    return _OF_IMAGES[is_buffer, declared.operands[5] == _USED_FOR_STORAGE]


def describe(type: str, descriptor: Descriptor, range_of: RangeOf) -> public.Descriptor:
    reach = range_of(descriptor)
    spans = Spans.of(reach.address, reach.size) if reach else Spans()
    if not isinstance(descriptor, ImageDescriptor):
        owner = descriptor.owner if isinstance(descriptor, MemoryRange) else None
        return public.Descriptor(type, True, reach, spans, _object(owner, range_of))
    view, sampler = descriptor.view, descriptor.sampler
    state = _sampler(sampler.state) if sampler and "SAMPLER" in type else None
    if view is None or type == "SAMPLER":
        is_written = descriptor.is_written or (type == "SAMPLER" and state is not None)
        return public.Descriptor(type, is_written, sampler=state)
    resource = _object(view.range.owner, range_of)
    if not isinstance(view, ImageView):
        return public.Descriptor(type, True, reach, spans, resource, view.format.name)
    size, start = view.format.size * view.image.samples, view.range.address
    side = view.format.block
    if not view.format.is_planar:
        spans = Spans.union(
            Spans.of(
                start + grid.start * view.format.size,
                divide_up(grid.width, side) * divide_up(grid.height, side) * grid.slices * size,
            )
            for grid in view.grids
        )
    format, shape = view.declared_format.name, _shape(view.image)
    return public.Descriptor(type, True, reach, spans, resource, format, shape, _view(view), state)


def buffers_in(allocations: Sequence[MemoryRange], range_of: RangeOf) -> Iterator[Object]:
    for allocation in allocations:
        for buffer in list(allocation.memory.buffers):
            if not buffer.is_destroyed and (found := _object(buffer, range_of)):
                yield found


def _object(owner: Named | None, range_of: RangeOf) -> Object | None:
    if not isinstance(owner, Buffer | Image):
        return None
    whole = range_of(owner.range() if isinstance(owner, Buffer) else owner.range)
    return Object(owner.kind, owner.serial, owner.name, whole, owner.is_concurrent)


def _shape(image: Image) -> public.ImageShape:
    levels = []
    for aspect, plane in image.format.planes.items():
        for index in range(image.levels):
            level, size = image.level(aspect, index), plane.size * image.samples
            levels.append(
                public.ImageLevel(
                    str(aspect.name), index, level.offset, level.extent, plane.block, size
                )
            )
    return public.ImageShape(
        image.format.name,
        image.dimensions,
        image.extent,
        image.layers,
        image.samples,
        tuple(levels),
    )


def _view(view: ImageView) -> public.ImageView:
    name, part = view.traits.type.name, view.subresources
    red, green, blue, alpha = (each.name for each in view.traits.swizzle)
    return public.ImageView(
        f"{name[1]}D{name[2:]}" if name.startswith("D") else name,  # D2_ARRAY is 2D_ARRAY
        "COLOR" if view.format.is_planar else str(next(iter(part.aspects)).name),
        part.levels.start,
        len(part.levels),
        part.layers.start,
        len(part.layers),
        (red, green, blue, alpha),
    )


def _sampler(state: SamplerState) -> public.Sampler:
    u, v, w = (each.name for each in state.address_modes)
    red, green, blue, alpha = state.border
    return public.Sampler(
        state.mag_filter.name,
        state.min_filter.name,
        state.mipmap_mode.name,
        (u, v, w),
        state.lod_bias,
        state.min_lod,
        state.max_lod,
        state.max_anisotropy,
        state.compare.name,
        (red, green, blue, alpha),
        state.unnormalized,
        state.reduction.name,
    )

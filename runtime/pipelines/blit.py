"""Blits, as small programs for the engines: each invocation samples one texel and stores it."""

import struct
from collections.abc import Callable, Hashable
from functools import partial

import numpy as np

from vkscope.runtime.base.rounding import divide_up
from vkscope.runtime.base.settings import Settings
from vkscope.runtime.base.watchdog import Watchdog
from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.details import Access, ImageAccess, Input, Region, Space
from vkscope.runtime.compiler.ir.emitter import Emitter
from vkscope.runtime.compiler.ir.numbers import Numbers
from vkscope.runtime.compiler.ir.preparation import prepare
from vkscope.runtime.compiler.ir.program import Program
from vkscope.runtime.compiler.ir.scalars import F32, I32
from vkscope.runtime.engines.choice import Engines, Recipe
from vkscope.runtime.engines.code_cache import CacheEntry
from vkscope.runtime.engines.image_expansion import expand_images, texel_access
from vkscope.runtime.engines.launch import Launch
from vkscope.runtime.resources.descriptors.descriptor import Descriptor, ImageDescriptor
from vkscope.runtime.resources.descriptors.image_tables import ImageBinding, images_as_buffers
from vkscope.runtime.resources.descriptors.sets import InlineBlock
from vkscope.runtime.resources.images import packing
from vkscope.runtime.resources.images.formats import Format
from vkscope.runtime.resources.images.transfers import Blit, Copy

_WIDTH = 64  # columns in a workgroup
_SOURCE, _DESTINATION, *_AXES = ((0, number) for number in range(5))
_SHAPE = struct.Struct("3I")  # the destination's columns, and its pitches in texels


def run_blit(
    blit: Blit, settings: Settings, known: dict[Hashable, Engines], checkpoint: Callable[[], None]
) -> None:
    """`known` keeps a program for each pair of formats and filter."""
    if blit.is_copy:
        Copy(blit.source, blit.destination).run(checkpoint)
        return
    to, shape = blit.destination, blit.destination.shape
    blit.source.note_load()
    # Plugins are told of exactly the region's bytes, so the engine must tell them nothing.
    bound: dict[tuple[int, int], list[Descriptor]] = {
        _SOURCE: [ImageDescriptor(blit.view, blit.sampler)],
        _DESTINATION: [InlineBlock(to.span.data)],
    }
    for binding, coordinates in zip(_AXES, blit.coordinates, strict=True):
        bound[binding] = [InlineBlock(coordinates.view(np.uint8))]
    bindings, descriptors = images_as_buffers(bound)
    if (key := ("blit", bindings, blit.written_format)) not in known:
        known[key] = _engines(bindings, blit.written_format, settings)
    pitches = to.row_pitch // to.format.size, to.slice_pitch // to.format.size
    launch = Launch(
        (divide_up(shape.columns, _WIDTH), shape.rows, shape.slices),
        descriptors=descriptors,
        push_constants=_SHAPE.pack(shape.columns, *pitches),
        checkpoint=checkpoint,
    )
    with Watchdog("a blit", None, checkpoint) as watchdog:
        known[key].run(launch, watchdog)
    to.note_store()


def _engines(bindings: tuple[ImageBinding, ...], format: Format, settings: Settings) -> Engines:
    subject, passes = f"a blit to {format}", {"images": partial(expand_images, bindings=bindings)}
    recipe = Recipe(
        lambda: prepare(_program(format), passes, settings, subject),
        (_WIDTH, 1, 1),
        settings.subgroup_size,
        CacheEntry.root(settings.cache).under("blit", bindings, format, settings.optimize),
    )
    return Engines(subject, recipe, settings)


def _region(binding: tuple[int, int]) -> Region:
    return Region("blit", Space.DESCRIPTOR, binding=binding)


def _program(format: Format) -> Program:
    emitter = Emitter(Program())
    emit, zero = emitter.emit, emitter.constant(I32, 0)
    (within,) = emit(op.INPUT, (), [I32], Input.LOCAL_INDEX)
    group, row, slice = emit(op.INPUT, (), [I32] * 3, Input.WORKGROUP_ID)
    column = group * _WIDTH + within
    shape = Access(Region("shape", Space.PUSH_CONSTANT, _SHAPE.size), fields=(0, 4, 8))
    columns, row_pitch, slice_pitch = emit(op.LOAD_INVARIANT, [zero], [I32] * 3, shape)

    def copy_texel() -> Numbers:
        coordinates = [
            emit(op.LOAD_INVARIANT, [zero, at], [F32], Access(_region(axis), 0, (F32.size,)))[0]
            for axis, at in zip(_AXES, (column, row, slice), strict=True)
        ]
        source, types = _region(_SOURCE), [format.texel_scalar] * format.components
        sampling = ImageAccess(source, source, (("coordinates", 3),))
        texel = emit(op.IMAGE_SAMPLE, [zero, zero, *coordinates], types, sampling)
        words = packing.pack(format, texel, format.natural_word)
        index = slice * slice_pitch + row * row_pitch + column
        return emit(
            op.STORE, [zero, index, *words], (), texel_access(_region(_DESTINATION), format)
        )

    emitter.either(column < columns, copy_texel, lambda: ())
    return emitter.program

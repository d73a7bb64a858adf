"""The pass that turns image instructions into arithmetic, loads, stores and atomics.

It emits the rules of `resources.images` for the kinds of view and sampler that are bound, with a
branch for each where an array holds several. The program then runs on either engine with the
descriptors of `images_as_buffers`, so a region's bounds confine it to its images, as to buffers.

A texel access keeps its instruction's region, element and origin. Its index counts texel blocks.
"""

from collections import defaultdict
from collections.abc import Callable, Container, Sequence
from dataclasses import replace
from functools import partial, reduce
from operator import or_

from vkscope.runtime.base.frozen import frozen
from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.details import Access, Atomic, ImageAccess, Region, Space
from vkscope.runtime.compiler.ir.emitter import Emitter
from vkscope.runtime.compiler.ir.numbers import Number, Numbers
from vkscope.runtime.compiler.ir.program import Instruction, Program, Value
from vkscope.runtime.compiler.ir.scalars import I32, Scalar
from vkscope.runtime.resources.descriptors.image_tables import (
    ROW_SIZE,
    Header,
    ImageBinding,
    Kind,
    table_binding,
)
from vkscope.runtime.resources.images import access
from vkscope.runtime.resources.images.formats import Format
from vkscope.runtime.resources.images.texture import Operands, Texture
from vkscope.runtime.resources.images.view import Grid, ViewTraits

OUTSIDE = 0xFFFF_FFFF
_GRID_FIELDS = tuple(range(0, ROW_SIZE, I32.size))


def expand_images(
    program: Program, bindings: Sequence[ImageBinding], *, only_needed_texels: bool = False
) -> Program:
    """Goes before the optimiser.

    With `only_needed_texels`, which is slower, the accesses are what a checker should see: sampling
    never loads a texel that has no weight or that the border replaces, and a read, write or atomic
    that misses the view is made at the index `OUTSIDE`.
    """
    emitter = Emitter(Program([], program.constants), is_sparing=only_needed_texels)
    atomics = (each for each in program.instructions if each.operation is op.IMAGE_ATOMIC)
    contended = {each.detail_as(ImageAccess).image for each in atomics}
    expander = _Expander(emitter, bindings, contended)
    replaced: dict[Value, Value] = {}
    for instruction in program.instructions:
        if not replaced.keys().isdisjoint(instruction.operands):
            operands = tuple(replaced.get(each, each) for each in instruction.operands)
            instruction = replace(instruction, operands=operands)
        if instruction.operation in access.OPERATIONS:
            results = [each.held for each in expander.expand(instruction)]
            replaced.update(zip(instruction.results, results, strict=True))
        else:
            emitter.append(instruction)
    return emitter.program


def texel_access(region: Region, format: Format) -> Access:
    """Of the words of the texel block with some index."""
    fields = tuple(range(0, format.size, format.natural_word.size))
    return Access(region, 0, (format.size,), fields, is_texel=True)


@frozen
class _Element:
    """A descriptor, as the running shader chooses it."""

    emitter: Emitter
    region: Region
    index: Number
    binding: ImageBinding
    table: Region
    # A branch round an access keeps its index's pattern across lanes, which a select would hide.
    # But it hides the access from `polling`, which must see how a loop uses its atomics.
    avoids_branches: bool

    @property
    def is_certain(self) -> bool:
        """Whether it is known to hold its binding's one kind."""
        return self.binding.is_single and self.emitter.known(self.index) == 0

    def record(self, offset: int, fields: tuple[int, ...], row: Number | None = None) -> Numbers:
        indices = [self.index] if row is None else [self.index, row]
        strides = (self.binding.record_size, ROW_SIZE)[: len(indices)]
        operands, types = [self.emitter.constant(I32, 0), *indices], [I32] * len(fields)
        where = Access(self.table, offset, strides, fields)
        return self.emitter.emit(op.LOAD_INVARIANT, operands, types, where)

    def for_its_kind(
        self, relevant: Callable[[Kind], Kind], body: Callable[[Kind], Numbers], nothing: Numbers
    ) -> Numbers:
        """One branch for each of the kinds that differ in what is `relevant`."""
        if self.is_certain:
            return body(self.binding.kinds[0])
        groups: dict[Kind, list[int]] = defaultdict(list)
        for number, kind in enumerate(self.binding.kinds, 1):
            groups[relevant(kind)].append(number)
        (own,) = self.record(Header.KIND, (0,))
        cases = [
            (reduce(or_, map(own.equals, numbers)), partial(body, kind))
            for kind, numbers in groups.items()
        ]
        return self.emitter.first_of(cases, lambda: nothing)

    def zero_if_empty(self, results: Numbers) -> Numbers:
        """An empty element is an image with no texels, so only constants can be other than zero."""
        if self.is_certain:
            return results
        is_empty = self.record(Header.KIND, (0,))[0].equals(0)
        return [x if self.emitter.known(x) is None else is_empty.select(0, x) for x in results]


class _EmittedTexture(Texture):
    def __init__(self, element: _Element, traits: ViewTraits, is_coherent: bool) -> None:
        super().__init__(element.emitter, traits)
        self._element, self._emit = element, element.emitter.emit
        self.word = traits.format.natural_word
        self._texels = replace(texel_access(element.region, traits.format), coherent=is_coherent)

    def levels(self) -> Number:
        if not self.traits.has_mipmaps:
            return self.integer(1)
        return self._element.record(Header.LEVELS, (0,))[0]

    def grid(self, level: Number | None = None) -> Grid[Number]:
        return Grid(*self._element.record(ROW_SIZE, _GRID_FIELDS, level))

    def load(self, index: Number, is_inside: Number | None) -> Numbers:
        types = [self.word] * len(self._texels.fields)
        if is_inside is None:
            return self._emit(op.LOAD, [self._element.index, index], types, self._texels)
        return self._if_inside(op.LOAD, index, is_inside, (), types, self._texels)

    def store(self, index: Number, is_inside: Number, words: Numbers) -> None:
        self._if_inside(op.STORE, index, is_inside, words, (), self._texels)

    def atomic(self, instruction: Instruction, operands: Operands) -> Numbers:
        detail = instruction.detail_as(ImageAccess)
        assert detail.update
        where = replace(self._texels, fields=(0,))
        return self._if_inside(
            op.ATOMIC,
            *access.locate(self, operands),
            operands.texel,
            [each.type for each in instruction.results],
            Atomic(where, detail.update, detail.scope, detail.semantics),
        )

    def _if_inside(
        self,
        operation: op.Operation,
        index: Number,
        is_inside: Number,
        values: Numbers,
        types: Sequence[Scalar],
        detail: Access | Atomic,
    ) -> Numbers:
        emitter = self._element.emitter

        def at(index: Number) -> Numbers:
            return self._emit(operation, [self._element.index, index, *values], types, detail)

        if self._element.avoids_branches:
            return at(is_inside.select(index, self.integer(OUTSIDE)))
        zeros = [emitter.constant(each, 0) for each in types]
        return emitter.either(is_inside, lambda: at(index), lambda: zeros)


class _Expander:
    def __init__(
        self, emitter: Emitter, bindings: Sequence[ImageBinding], contended: Container[Region]
    ) -> None:
        self._emitter, self._contended = emitter, contended
        self._bindings = {each.binding: each for each in bindings}
        self._tables = {
            binding: Region("images", Space.DESCRIPTOR, 0, table_binding(binding), read_only=True)
            for binding in self._bindings
        }

    def expand(self, instruction: Instruction) -> Numbers:
        emitter, detail = self._emitter, instruction.detail_as(ImageAccess)
        emitter.origin = instruction.origin
        image_index, sampler_index, *values = map(emitter.number, instruction.operands)
        image = self._element(detail.image, image_index)
        sampler = self._element(detail.sampler, sampler_index)
        operands = access.operands_of(detail.arguments, values)
        types = [each.type for each in instruction.results]
        zeros = [emitter.constant(each, 0) for each in types]
        samples = instruction.operation in access.SAMPLING
        if image is None or sampler is None:
            return zeros

        def perform(kind: Kind) -> Numbers:
            if kind.view is None or (samples and kind.sampler is None):
                return zeros
            texture = _EmittedTexture(image, kind.view, detail.coherent)
            if instruction.operation is op.IMAGE_ATOMIC:
                return texture.atomic(instruction, operands)
            return access.perform(instruction.operation, texture, kind.sampler, operands, types)

        def with_separate_sampler(of_image: Kind) -> Numbers:
            return sampler.for_its_kind(
                _sampler_alone, lambda kind: perform(Kind(of_image.view, kind.sampler)), zeros
            )

        if not samples and len(image.binding.kinds) == 1 and not emitter.is_sparing:
            return image.zero_if_empty(perform(image.binding.kinds[0]))
        if not samples:
            return image.for_its_kind(_view_alone, perform, zeros)
        if detail.image is detail.sampler and image_index.held is sampler_index.held:
            return image.for_its_kind(lambda kind: kind, perform, zeros)
        return image.for_its_kind(_view_alone, with_separate_sampler, zeros)

    def _element(self, region: Region, index: Number) -> _Element | None:
        """None if the binding holds no image or sampler."""
        if (binding := region.binding) is None or binding not in self._bindings:
            return None
        described, table = self._bindings[binding], self._tables[binding]
        avoids_branches = self._emitter.is_sparing or region in self._contended
        return _Element(self._emitter, region, index, described, table, avoids_branches)


def _view_alone(kind: Kind) -> Kind:
    return Kind(kind.view, None)


def _sampler_alone(kind: Kind) -> Kind:
    return Kind(None, kind.sampler)

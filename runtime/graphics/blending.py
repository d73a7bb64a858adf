"""Blending, logical operations and write masks: from a shader's outputs to a colour attachment."""

from collections.abc import Callable, Mapping
from functools import cache

import numpy as np

from vkscope.runtime.compiler.ir.stages import Slot
from vkscope.runtime.graphics.targets import Samples, Target
from vkscope.runtime.pipelines.fixed_state import BlendFactor, BlendOperation, Equation, FixedState
from vkscope.runtime.resources.images import texels
from vkscope.runtime.resources.images.formats import Format, Numeric
from vkscope.runtime.resources.images.texels import Array

_COMBINATIONS: dict[BlendOperation, Callable[[Array, Array], Array]] = {
    BlendOperation.ADD: np.add,
    BlendOperation.SUBTRACT: np.subtract,
    BlendOperation.REVERSE_SUBTRACT: lambda source, destination: destination - source,
    BlendOperation.MIN: np.minimum,
    BlendOperation.MAX: np.maximum,
}
_COLOR, _ALPHA = slice(3), slice(3, 4)
_FLOATS = (Numeric.SFLOAT, Numeric.UFLOAT)
_IGNORING_STORED = 0b0000, 0b0011, 0b1100, 0b1111  # CLEAR, COPY, COPY_INVERTED and SET
_INVISIBLE = 2**-12  # An alpha that was interpolated between ones may miss 1 by a little.

# By the words that name them in a blend factor: SRC, SRC1, DST and CONSTANT.
Colors = Mapping[str, Array]


class ColorWriter:
    def __init__(self, state: FixedState, attachment: int, target: Target) -> None:
        self._state, self._target = state, target
        is_mapped = attachment < len(state.locations)
        self._location = state.locations[attachment] if is_mapped else attachment
        self._format = format = target.format
        blend = state.blends[attachment]
        self._components, self._mask = blend.write_mask, _mask(format, blend.write_mask)
        # With a logical operation, a format that cannot have one is written as it is.
        has_logic = state.logic_operation is not None
        self._equations = None if has_logic or format.is_integer else blend.equations
        self._logic = None if format.numeric in (*_FLOATS, Numeric.SRGB) else state.logic_operation

    def write(self, outputs: Mapping[Slot, Array], samples: Samples) -> None:
        """An attachment that the shader has no output for is left as it is."""
        if not any(slot.place == self._location for slot in outputs):
            return
        target, format = self._target, self._format
        positions, source = samples.positions(target.columns), self._source(outputs, samples, 0)
        if not self._equations and self._logic is None and self._mask is None:
            target.write(positions, texels.encode(format, source[: format.components]))
            return
        sources = {"SRC": source}
        if any(slot.index for slot in outputs):
            sources["SRC1"] = self._source(outputs, samples, 1)
        for turn in samples.rounds:
            stored, values = target.blocks.take(positions[turn]), source[:, turn]
            if self._equations:
                own = {name: each[:, turn] for name, each in sources.items()}
                values = self._blend(own, texels.decode(format, stored))
                if target.is_watched:
                    target.note_read(positions[turn][self._shows_through(own)])
            elif self._logic is not None and self._logic not in _IGNORING_STORED:
                target.note_read(positions[turn])
            blocks = texels.encode(format, values[: format.components])
            target.write(positions[turn], self._combine_bits(blocks, stored))

    def _source(self, outputs: Mapping[Slot, Array], samples: Samples, index: int) -> Array:
        dtype = self._format.texel_type
        source = np.empty((4, len(samples.x)), dtype)
        for component, row in enumerate(source):
            values = outputs.get(Slot(self._location, component, index))
            if values is None or values.itemsize != dtype.itemsize:
                row[...] = component == 3
            else:
                row[...] = values[samples.pixel].view(dtype)
        if self._state.alpha_to_one and not self._format.is_integer:
            source[3] = 1
        return source

    def _shows_through(self, sources: Colors) -> Array:
        """Where the stored colour matters: not under an opaque one. Alpha is often left unused."""
        components, count = self._format.components, sources["SRC"].shape[1]
        over = [self._blend(sources, np.full((components, count), x, np.float32)) for x in (0, 1)]
        if self._format.numeric not in _FLOATS:
            over = [each.clip(-self._format.is_signed, 1) for each in over]
        written = [each for each in range(min(components, 3)) if self._components >> each & 1]
        return np.asarray((abs(over[0] - over[1])[written] > _INVISIBLE).any(axis=0))

    def _blend(self, sources: Colors, stored: Array) -> Array:
        assert self._equations
        format = self._format
        constant = np.array(self._state.blend_constants, np.float32)[:, None]
        colors = {"SRC1": np.zeros_like(constant), **sources, "CONSTANT": constant}
        if format.numeric not in _FLOATS:
            colors = {name: each.clip(-format.is_signed, 1) for name, each in colors.items()}
        colors["DST"] = np.zeros((4, stored.shape[1]), np.float32)
        colors["DST"][3] = 1
        colors["DST"][: format.components] = stored
        color, alpha = self._equations
        # Only one minus a signed colour can leave the range of a normalised format.
        most = 1.0 if format.numeric is Numeric.SNORM else None
        return np.concatenate(
            [_solve(color, colors, _COLOR, most), _solve(alpha, colors, _ALPHA, most)]
        )

    def _combine_bits(self, blocks: Array, stored: Array) -> Array:
        if self._logic is None and self._mask is None:
            return blocks
        new, old = (each.view(np.uint8).reshape(-1, self._format.size) for each in (blocks, stored))
        if self._logic is not None:
            # A VkLogicOp is its own truth table.
            cases = new & old, new & ~old, ~new & old, ~new & ~old
            new = sum((x for n, x in enumerate(cases) if self._logic >> n & 1), np.zeros_like(new))
        if self._mask is not None:
            new = old ^ (old ^ new) & self._mask
        return new.reshape(-1).view(blocks.dtype)


@cache
def _mask(format: Format, components: int) -> Array | None:
    """The bits of a block that are written, as bytes. None is all of them."""
    chosen = [field for number, field in enumerate(format.fields) if components >> number & 1]
    if len(chosen) == len(format.fields):
        return None
    bits = sum((1 << field.bits) - 1 << field.shift for field in chosen)
    return np.frombuffer(bits.to_bytes(format.size, "little"), np.uint8)


def _solve(equation: Equation, colors: Colors, components: slice, most: float | None) -> Array:
    """`most` limits the factors."""
    source, destination = colors["SRC"][components], colors["DST"][components]
    if equation.operation not in (BlendOperation.MIN, BlendOperation.MAX):
        source = _weighted(source, equation.source, colors, components, most)
        destination = _weighted(destination, equation.destination, colors, components, most)
    return _COMBINATIONS[equation.operation](source, destination)


def _weighted(
    values: Array, factor: BlendFactor, colors: Colors, components: slice, most: float | None
) -> Array:
    if factor is BlendFactor.ZERO:
        return np.zeros_like(values)
    if factor is BlendFactor.SRC_ALPHA_SATURATE and components is _COLOR:
        weight: Array = np.minimum(colors["SRC"][3], 1 - colors["DST"][3])
    elif factor in (BlendFactor.ONE, BlendFactor.SRC_ALPHA_SATURATE):
        return values
    else:
        *one_minus, name, part = factor.name.split("_")
        weight = colors[name][_ALPHA if part == "ALPHA" else components]
        weight = 1 - weight if one_minus else weight
    weighted: Array = values * (weight if most is None else np.minimum(weight, most))
    return weighted

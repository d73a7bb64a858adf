"""Between the bits of an uncompressed texel and the components that shaders see.

The bits are little-endian words of any one width that no field straddles. Packing rounds to
nearest and saturates; NaN becomes zero in a format that cannot hold it.
"""

from functools import cache, reduce
from operator import or_
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vkscope.runtime.compiler.ir.numbers import Number, Numbers
from vkscope.runtime.compiler.ir.scalars import F16, F32, F64, FLOATS, I16, I32, INTEGERS, Scalar
from vkscope.runtime.resources.images.formats import Field, Format, Numeric

_ALPHA = 3
# Of the unsigned float formats, and of 32-bit floats.
_BIAS, _EXPONENT_BITS = 15, 5
_FLOAT_BIAS, _FLOAT_MANTISSA_BITS = 127, 23
# Equal steps of linear colour, so fine that none holds two of the boundaries between sRGB's codes.
_SRGB_STEPS = 4096


def unpack(format: Format, words: Numbers) -> list[Number]:
    """The stored components, of the format's `texel_scalar`."""
    fields = [_field(words, each, format.is_signed) for each in format.fields]
    if format.exponent:
        exponent = _field(words, format.exponent, is_signed=False)
        scale = _power_of_two(exponent - (_BIAS + format.fields[0].bits))
        return [each.to(F32) * scale for each in fields]
    return [component(format, number, bits) for number, bits in enumerate(fields)]


def pack(format: Format, components: Numbers, word: Scalar) -> list[Number]:
    if format.exponent:
        fields = _with_shared_exponent(format, format.exponent, components)
    else:
        fields = {
            field: field_bits(format, number, components[number])
            for number, field in enumerate(format.fields)
        }
    parts: list[list[Number]] = [[] for _ in range(format.size // word.size)]
    for field, bits in fields.items():
        if format.is_signed and field.bits < min(word.bits, bits.type.bits):
            bits = bits & (1 << field.bits) - 1
        number, shift = divmod(field.shift, word.bits)
        parts[number].append(bits.to(word, signed=False) << shift)
    return [reduce(or_, each) for each in parts]


def srgb_to_linear(color: NDArray[Any]) -> NDArray[Any]:
    linear: NDArray[Any] = np.where(
        color <= 0.04045, color / 12.92, ((color + 0.055) / 1.055) ** 2.4
    )
    return linear


def _largest(format: Format, field: Field) -> int:
    magnitude_bits = field.bits - 1 if format.is_signed else field.bits
    return (1 << magnitude_bits) - 1


def _power_of_two(exponent: Number) -> Number:
    return (exponent + _FLOAT_BIAS << _FLOAT_MANTISSA_BITS).bits_as(F32)


def _exponent(positive: Number) -> Number:
    return (positive.bits_as(I32) >> _FLOAT_MANTISSA_BITS) - _FLOAT_BIAS


def _resized(value: Number, to: Scalar) -> Number:
    return value if value.type is to else value.to(to).settled()


def _field(words: Numbers, field: Field, is_signed: bool) -> Number:
    """A whole word as it is, and a part of one extended to 32 bits."""
    number, shift = divmod(field.shift, words[0].type.bits)
    word = words[number]
    if field.bits == word.type.bits:
        return word
    word = word.to(I32, signed=False)
    if is_signed:
        return (word << 32 - shift - field.bits).signed_shift_right(32 - field.bits)
    return word >> shift & (1 << field.bits) - 1


def component(format: Format, number: int, bits: Number) -> Number:
    """From a field that is a whole word, or has been extended to 32 bits."""
    field = format.fields[number]
    if format.is_integer:
        return bits.to(format.texel_scalar, signed=format.is_signed)
    if format.numeric is Numeric.SFLOAT:
        return _resized(bits.to(INTEGERS[field.bits]).bits_as(FLOATS[field.bits]), F32)
    if format.numeric is Numeric.UFLOAT:  # a half float without its sign and its lowest bits
        return _resized((bits << 15 - field.bits).to(I16).bits_as(F16), F32)
    if format.numeric is Numeric.SRGB and number != _ALPHA:
        return bits.calculator.look_up(_srgb_colors(), bits.to(I32, signed=False))
    # An extended field is small, and CPUs convert signed words faster.
    value = bits.to(F32, signed=format.is_signed or bits.type is I32) / _largest(format, field)
    return value.maximum(-1) if format.is_signed else value


def field_bits(format: Format, number: int, value: Number) -> Number:
    """An integer whose low bits are the field. Only a signed one's other bits may be set."""
    field = format.fields[number]
    largest = _largest(format, field)
    if format.is_integer:
        if field.bits == value.type.bits:
            return value
        if format.is_signed:
            return value.clamp(~largest, largest)
        return value.unsigned_minimum(largest)
    if format.numeric is Numeric.SFLOAT:
        return _resized(value, FLOATS[field.bits]).bits_as(INTEGERS[field.bits])
    if format.numeric is Numeric.UFLOAT:
        return _unsigned_float(value, field.bits - _EXPONENT_BITS)
    if format.is_signed:
        value = value.differs(value).select(0, value).clamp(-1, 1)
    else:
        value = value.clamp(0, 1)
    if format.numeric is Numeric.SRGB and number != _ALPHA:
        return _srgb_code(value)
    exact = F64 if field.bits > 16 else F32
    return (value.to(exact) * largest).round_even().to(I32)


@cache
def _srgb_colors() -> NDArray[np.float32]:
    return srgb_to_linear(np.arange(256) / 255).astype(np.float32)


@cache
def _srgb_steps() -> tuple[NDArray[np.uint32], NDArray[np.float32]]:
    """For each step, the code at its start and the colour at which the next code begins."""
    boundaries = srgb_to_linear((np.arange(256) + 0.5) / 255).astype(np.float32)
    codes = boundaries.searchsorted(np.arange(_SRGB_STEPS + 1) / _SRGB_STEPS, "right")
    return codes.astype(np.uint32), boundaries[codes]


def _srgb_code(color: Number) -> Number:
    step = (color * _SRGB_STEPS).to(I32)
    code, boundary = (color.calculator.look_up(table, step) for table in _srgb_steps())
    return code + (color >= boundary).to(I32)


def _unsigned_float(value: Number, mantissa_bits: int) -> Number:
    finite = value.clamp(0, 1 << _BIAS + 1)
    exponent = _exponent(finite.maximum(2.0 ** (1 - _BIAS)))
    # A normal number's leading one carries into the exponent field, as rounding up may.
    significand = (finite * _power_of_two(mantissa_bits - exponent)).round_even().to(I32)
    infinity = (1 << _EXPONENT_BITS) - 1 << mantissa_bits
    bits = ((exponent + (_BIAS - 1) << mantissa_bits) + significand).minimum(infinity - 1)
    return value.differs(value).select(infinity + 1, value.equals(np.inf).select(infinity, bits))


def _with_shared_exponent(format: Format, shared: Field, values: Numbers) -> dict[Field, Number]:
    bits = format.fields[0].bits
    colors = [each.clamp(0, (1 << bits) - 1 << _BIAS + 1 - bits) for each in values]
    brightest = reduce(Number.maximum, colors)

    def mantissa(color: Number, exponent: Number) -> Number:
        return ((color * _power_of_two(bits - exponent)).to(F64) + 0.5).to(I32)

    exponent = _exponent(brightest.maximum(2.0 ** (-_BIAS - 1))) + 1
    exponent = mantissa(brightest, exponent).equals(1 << bits).select(exponent + 1, exponent)
    mantissas = [mantissa(each, exponent) for each in colors]
    return dict(zip(format.fields, mantissas, strict=True)) | {shared: exponent + _BIAS}

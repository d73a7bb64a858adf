"""Conversion between texel blocks in memory and the values that shaders see.

Blocks are a flat array of the format's `block_type`. Values have the shape (components, lanes) and
the format's `texel_type`. Encoding rounds to nearest and saturates; NaN becomes zero in a format
that cannot hold it.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from vkscope.runtime.resources.images.formats import Format, Numeric

Array = NDArray[Any]
Lanes = Array | int  # an integer for each lane, or one for them all

_BIAS = 15  # of the five-bit exponents in the unsigned float formats
_EXPONENT_BITS = 5


def decode(format: Format, blocks: Array) -> Array:
    fields = _split(format, blocks)
    if format.is_integer or format.numeric is Numeric.SFLOAT:
        return fields.astype(format.texel_type, order="C")
    if format.exponent:
        exponent = (blocks >> format.exponent.shift).astype(np.int32)
        scaled: Array = np.ldexp(
            fields.astype(np.float32), exponent - _BIAS - format.fields[0].bits
        )
        return scaled
    if format.numeric is Numeric.UFLOAT:  # a half float without its sign and its lowest bits
        halves = (fields << (15 - _widths(format))).astype(np.uint16)
        return np.asarray(halves.view(np.float16), np.float32)
    if format.numeric is Numeric.SRGB:
        values = _SRGB_TO_LINEAR.take(fields)
        values[3:] = fields[3:] / np.float32(255)
        return values
    values = fields.astype(np.float32, order="C")
    values /= _largest(format).astype(np.float32)
    return np.maximum(values, -1, out=values) if format.is_signed else values


@np.errstate(all="ignore")
def encode(format: Format, values: Array) -> Array:
    if format.exponent:
        return _encode_shared_exponent(format, values)
    if format.numeric is Numeric.SFLOAT:
        return _join(format, values)
    if format.numeric is Numeric.UFLOAT:
        return _join(format, _encode_unsigned_float(values, _widths(format) - _EXPONENT_BITS))
    if format.is_integer:
        largest = _largest(format).astype(format.texel_type)
        values = np.minimum(values, largest)
        return _join(format, np.maximum(values, ~largest) if format.is_signed else values)
    if format.is_signed:
        values = np.where(np.isnan(values), 0, values).clip(-1, 1)
    else:
        values = np.fmax(values.clip(0, 1), 0)
    if format.numeric is Numeric.SRGB:
        color = values[:3]
        values[:3] = np.where(color <= 0.0031308, color * 12.92, 1.055 * color ** (1 / 2.4) - 0.055)
    exact = np.float64 if format.fields[0].bits > 16 else np.float32
    return _join(format, np.rint(values * _largest(format).astype(exact)))


def srgb_to_linear(color: Array) -> Array:
    return np.where(color <= 0.04045, color / 12.92, ((color + 0.055) / 1.055) ** 2.4)


_SRGB_TO_LINEAR: Array = srgb_to_linear(np.arange(256) / 255).astype(np.float32)


def _widths(format: Format) -> Array:
    return np.array([[field.bits] for field in format.fields], np.int32)


def _largest(format: Format) -> Array:
    """The largest integer in each field, as a column."""
    return np.array([[(1 << field.bits - format.is_signed) - 1] for field in format.fields])


def _split(format: Format, blocks: Array) -> Array:
    if format.field_type is not None:
        columns = blocks.view(format.field_type).reshape(-1, format.components).T
        order = [field.shift // field.bits for field in format.fields]
        return columns if order == sorted(order) else columns[order]
    # Up to the top of a word and down again, which also extends the sign.
    words = blocks.astype(np.int32 if format.is_signed else np.uint32)
    return np.stack([words << 32 - f.shift - f.bits >> 32 - f.bits for f in format.fields])


def _join(format: Format, fields: Array) -> Array:
    if format.field_type is not None:
        columns = np.empty(fields.shape[::-1], format.field_type)
        for field, values in zip(format.fields, fields, strict=True):
            columns[:, field.shift // field.bits] = values
        return columns.reshape(-1).view(format.block_type)
    words = np.zeros(fields.shape[1], np.int64)
    for field, values in zip(format.fields, fields.astype(np.int64), strict=True):
        words |= (values & (1 << field.bits) - 1) << field.shift
    return words.astype(format.block_type)


def _encode_unsigned_float(values: Array, mantissa_bits: Array) -> Array:
    finite = np.fmax(values, 0).clip(0, 1 << _BIAS + 1)
    exponent = np.frexp(np.maximum(finite, 2.0 ** (1 - _BIAS)))[1] - 1
    # A normal number's leading one carries into the exponent field, as rounding up may.
    significand = np.rint(np.ldexp(finite, mantissa_bits - exponent)).astype(np.int32)
    infinity = (1 << _EXPONENT_BITS) - 1 << mantissa_bits
    bits = np.minimum((exponent + _BIAS - 1 << mantissa_bits) + significand, infinity - 1)
    return np.where(np.isnan(values), infinity + 1, np.where(values == np.inf, infinity, bits))


def _encode_shared_exponent(format: Format, values: Array) -> Array:
    assert format.exponent
    bits = format.fields[0].bits
    color = np.fmax(values.astype(np.float64), 0).clip(0, (1 << bits) - 1 << _BIAS + 1 - bits)
    brightest = color.max(axis=0)
    exponent = np.frexp(np.maximum(brightest, 2.0 ** (-_BIAS - 1)))[1]
    exponent += np.floor(np.ldexp(brightest, bits - exponent) + 0.5) == 1 << bits
    mantissas = _join(format, np.floor(np.ldexp(color, bits - exponent) + 0.5))
    mantissas |= (exponent + _BIAS).astype(np.uint32) << format.exponent.shift
    return mantissas

"""The format table, which drives copies, clears, texel access, sampling and format queries.

A Vulkan format's name spells out its layout, so each row is parsed from its name, and its features
follow from its layout. A combined depth/stencil format is two planes, each a format of its own.
"""

from __future__ import annotations

import enum
import re
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np

from vkscope.runtime.base.frozen import frozen
from vkscope.runtime.capabilities.formats import FORMAT_NAMES
from vkscope.runtime.compiler.ir.scalars import F32, I32, I64, INTEGERS, Scalar


class Aspect(enum.IntFlag):
    """VkImageAspectFlagBits."""

    COLOR = 1
    DEPTH = 2
    STENCIL = 4
    PLANE_0 = 0x10
    PLANE_1 = 0x20
    PLANE_2 = 0x40


class Numeric(enum.Enum):
    UNORM = enum.auto()
    SNORM = enum.auto()
    SRGB = enum.auto()
    UINT = enum.auto()
    SINT = enum.auto()
    UFLOAT = enum.auto()
    SFLOAT = enum.auto()


class Feature(enum.IntFlag):
    """VkFormatFeatureFlagBits2."""

    NONE = 0
    SAMPLED_IMAGE = 1 << 0
    STORAGE_IMAGE = 1 << 1
    STORAGE_IMAGE_ATOMIC = 1 << 2
    UNIFORM_TEXEL_BUFFER = 1 << 3
    STORAGE_TEXEL_BUFFER = 1 << 4
    STORAGE_TEXEL_BUFFER_ATOMIC = 1 << 5
    VERTEX_BUFFER = 1 << 6
    COLOR_ATTACHMENT = 1 << 7
    COLOR_ATTACHMENT_BLEND = 1 << 8
    DEPTH_STENCIL_ATTACHMENT = 1 << 9
    BLIT_SRC = 1 << 10
    BLIT_DST = 1 << 11
    SAMPLED_IMAGE_FILTER_LINEAR = 1 << 12
    TRANSFER_SRC = 1 << 14
    TRANSFER_DST = 1 << 15
    SAMPLED_IMAGE_FILTER_MINMAX = 1 << 16
    MIDPOINT_CHROMA_SAMPLES = 1 << 17
    SAMPLED_IMAGE_YCBCR_CONVERSION_LINEAR_FILTER = 1 << 18
    SAMPLED_IMAGE_YCBCR_CONVERSION_SEPARATE_RECONSTRUCTION_FILTER = 1 << 19
    SAMPLED_IMAGE_YCBCR_CONVERSION_CHROMA_RECONSTRUCTION_EXPLICIT = 1 << 20
    SAMPLED_IMAGE_YCBCR_CONVERSION_CHROMA_RECONSTRUCTION_EXPLICIT_FORCEABLE = 1 << 21
    COSITED_CHROMA_SAMPLES = 1 << 23
    STORAGE_READ_WITHOUT_FORMAT = 1 << 31
    STORAGE_WRITE_WITHOUT_FORMAT = 1 << 32
    SAMPLED_IMAGE_DEPTH_COMPARISON = 1 << 33


_WITHOUT_FORMAT = Feature.STORAGE_READ_WITHOUT_FORMAT | Feature.STORAGE_WRITE_WITHOUT_FORMAT
_OF_PLANAR = (
    Feature.SAMPLED_IMAGE
    | Feature.SAMPLED_IMAGE_FILTER_LINEAR
    | Feature.TRANSFER_SRC
    | Feature.TRANSFER_DST
    | Feature.MIDPOINT_CHROMA_SAMPLES
    | Feature.COSITED_CHROMA_SAMPLES
    | Feature.SAMPLED_IMAGE_YCBCR_CONVERSION_LINEAR_FILTER
    | Feature.SAMPLED_IMAGE_YCBCR_CONVERSION_SEPARATE_RECONSTRUCTION_FILTER
    | Feature.SAMPLED_IMAGE_YCBCR_CONVERSION_CHROMA_RECONSTRUCTION_EXPLICIT
    | Feature.SAMPLED_IMAGE_YCBCR_CONVERSION_CHROMA_RECONSTRUCTION_EXPLICIT_FORCEABLE
)


@frozen
class Field:
    """One component's bits, counted from the least significant of a little-endian texel."""

    shift: int
    bits: int


@dataclass(frozen=True, eq=False, repr=False)
class Format:
    name: str  # without VK_FORMAT_
    numeric: Numeric
    size: int  # bytes in a texel block
    components: int  # how many of R, G, B, A it stores; depth and stencil each count as R
    fields: tuple[Field, ...] = ()  # in R, G, B, A order
    aspects: Aspect = Aspect.COLOR
    exponent: Field | None = None  # shared by all the fields
    compression: str | None = None  # "BC1" to "BC7"
    parts: tuple[Format, ...] = ()  # of a combined depth/stencil format, or a planar one

    def __repr__(self) -> str:
        return f"VK_FORMAT_{self.name}"

    @property
    def block(self) -> int:
        """The width and the height of a texel block."""
        return 4 if self.compression else 1

    @property
    def planes(self) -> dict[Aspect, Format]:
        if self.is_planar:
            return dict(zip(self.aspects, self.parts, strict=True))
        return {part.aspects: part for part in self.parts or (self,)}

    @property
    def is_planar(self) -> bool:
        """Its chroma planes have half the width and height, and its texel block is one byte."""
        return Aspect.PLANE_0 in self.aspects

    @property
    def is_integer(self) -> bool:
        return self.numeric in (Numeric.UINT, Numeric.SINT)

    @property
    def is_signed(self) -> bool:
        return self.numeric in (Numeric.SNORM, Numeric.SINT, Numeric.SFLOAT)

    @property
    def is_normalized(self) -> bool:
        return self.numeric in (Numeric.UNORM, Numeric.SNORM, Numeric.SRGB)

    @cached_property
    def texel_scalar(self) -> Scalar:
        """The type of a component as a shader sees it."""
        if not self.is_integer:
            return F32
        return I64 if self._is_64_bit else I32

    @cached_property
    def texel_type(self) -> np.dtype[Any]:
        """The same, with its sign."""
        scalar = self.texel_scalar
        return np.dtype(f"i{scalar.size}") if self.numeric is Numeric.SINT else scalar.dtype

    @cached_property
    def narrowest_word(self) -> Scalar:
        """Of the integers that a texel block can be cut into without cutting a field."""
        size = min(self.size, 8) if self.field_type is None else self.field_type.itemsize
        return INTEGERS[8 * size]

    @cached_property
    def natural_word(self) -> Scalar:
        """Of those, the one that vector code handles best: the nearest to 32 bits."""
        if self.size.bit_count() > 1:
            return self.narrowest_word
        return INTEGERS[8 * max(min(self.size, I32.size), self.narrowest_word.size)]

    @cached_property
    def block_type(self) -> np.dtype[Any]:
        """A type as wide as a texel block; a native one where possible, as those move fastest."""
        native = {1: "u1", 2: "u2", 4: "u4", 8: "u8", 16: "c16"}
        return np.dtype(native.get(self.size, f"V{self.size}"))

    @cached_property
    def field_type(self) -> np.dtype[Any] | None:
        """The type of every field, if a texel is simply an array of them."""
        widths = {field.bits for field in self.fields}
        if len(widths) != 1 or (bits := widths.pop()) not in (8, 16, 32, 64):
            return None
        kind = "f" if self.numeric is Numeric.SFLOAT else "i" if self.is_signed else "u"
        return np.dtype(f"{kind}{bits // 8}")

    @cached_property
    def image_features(self) -> Feature:
        """With either tiling, since both have the same layout."""
        if self.is_planar:
            return _OF_PLANAR
        features = Feature.SAMPLED_IMAGE | Feature.TRANSFER_SRC | Feature.TRANSFER_DST
        if not self.is_integer:
            features |= Feature.SAMPLED_IMAGE_FILTER_LINEAR | Feature.SAMPLED_IMAGE_FILTER_MINMAX
        if not self._is_64_bit:
            features |= (
                Feature.BLIT_SRC if self.compression else Feature.BLIT_SRC | Feature.BLIT_DST
            )
        if Aspect.DEPTH in self.aspects:
            features |= Feature.SAMPLED_IMAGE_DEPTH_COMPARISON
        if self.aspects != Aspect.COLOR:
            return features | Feature.DEPTH_STENCIL_ATTACHMENT
        if self._is_writable and not self._is_64_bit:
            features |= Feature.COLOR_ATTACHMENT
            if not self.is_integer:
                features |= Feature.COLOR_ATTACHMENT_BLEND
        return features | self._storage(Feature.STORAGE_IMAGE, Feature.STORAGE_IMAGE_ATOMIC)

    @cached_property
    def buffer_features(self) -> Feature:
        if self.compression or self.aspects != Aspect.COLOR:
            return Feature.NONE
        features = Feature.UNIFORM_TEXEL_BUFFER
        is_plain = self.field_type is not None or self.name.startswith(("A2", "B10"))
        if is_plain and not self._is_64_bit and self.numeric is not Numeric.SRGB:
            features |= Feature.VERTEX_BUFFER
        return features | self._storage(
            Feature.STORAGE_TEXEL_BUFFER, Feature.STORAGE_TEXEL_BUFFER_ATOMIC
        )

    @property
    def _is_64_bit(self) -> bool:
        return any(field.bits == 64 for field in self.fields)

    @property
    def _is_writable(self) -> bool:
        # Signed 10-10-10-2 is left out: Khronos's store tests overflow its two bits of alpha.
        is_packable = not (self.compression or self.exponent or self.is_signed)
        return self.size.bit_count() == 1 and (self.field_type is not None or is_packable)

    def _storage(self, plain: Feature, atomic: Feature) -> Feature:
        if not self._is_writable or self.numeric is Numeric.SRGB:
            return Feature.NONE
        is_one_word = self.components == 1 and self.size >= 4
        return plain | _WITHOUT_FORMAT | (atomic if is_one_word else Feature.NONE)


@cache  # formats compare by identity, and a combined format's planes are formats too
def _uncompressed(name: str) -> Format:
    layout = [(letter, int(bits)) for letter, bits in re.findall(r"([RGBADSXE])(\d+)", name)]
    if "_PACK" in name:  # these are named from the most significant bit down
        layout.reverse()
    fields, shift = {}, 0
    for letter, bits in layout:
        fields[letter] = Field(shift, bits)
        shift += bits
    stored = tuple(fields[letter] for letter in "RGBADS" if letter in fields)
    numeric = next(Numeric[word] for word in name.split("_") if word in Numeric.__members__)
    aspect = Aspect.DEPTH if "D" in fields else Aspect.STENCIL if "S" in fields else Aspect.COLOR
    return Format(name, numeric, shift // 8, len(stored), stored, aspect, fields.get("E"))


# The bytes in a block, and its components.
_BLOCKS = {
    "BC1_RGB": (8, 3),
    "BC1_RGBA": (8, 4),
    "BC2": (16, 4),
    "BC3": (16, 4),
    "BC4": (8, 1),
    "BC5": (16, 2),
    "BC6H": (16, 3),
    "BC7": (16, 4),
}


def _compressed(name: str) -> Format:
    family, numeric, _ = name.rsplit("_", 2)
    return Format(name, Numeric[numeric], *_BLOCKS[family], compression=family[:3])


def _depth_stencil(name: str) -> Format:
    depth_name = name.removesuffix("_S8_UINT").replace("D24_UNORM", "X8_D24_UNORM_PACK32")
    depth, stencil = parts = _uncompressed(depth_name), _uncompressed("S8_UINT")
    aspects = depth.aspects | stencil.aspects
    return Format(name, depth.numeric, depth.size + stencil.size, 1, aspects=aspects, parts=parts)


def _planar(name: str) -> Format:
    luma = _uncompressed("R8_UNORM")
    parts = (luma, _uncompressed("R8G8_UNORM")) if "2PLANE" in name else (luma,) * 3
    aspects = Aspect(sum((Aspect.PLANE_0, Aspect.PLANE_1, Aspect.PLANE_2)[: len(parts)]))
    return Format(name, luma.numeric, luma.size, 3, luma.fields, aspects, parts=parts)


def _parse(name: str) -> Format:
    if "PLANE" in name:
        return _planar(name)
    if name.endswith("_BLOCK"):
        return _compressed(name)
    return _depth_stencil(name) if name.endswith("_S8_UINT") else _uncompressed(name)


FORMATS: dict[str, Format] = {name: _parse(name) for name in FORMAT_NAMES}

"""Random texels of any uncompressed colour format, with the values that a shader must see.

A format's name spells out its layout, and the specification's conversion rules do the rest.
"""

import re
from dataclasses import dataclass

import numpy as np

from vkscope.cts_subset.cases.operands import Array
from vkscope.cts_subset.cases.shader import Shader

SHARED_EXPONENT = "E5B9G9R9"


@dataclass(frozen=True)
class Texels:
    """`data` has each texel's bytes on its last axis, and `values` its R, G, B and A."""

    data: Array
    values: Array
    tolerance: Array


def _component(numeric: str, bits: int, shape: tuple[int, ...], seed: int) -> tuple[Array, Array]:
    """Codes, and what they mean. Each meaning has one code, so that writing it is checkable."""
    random, top = np.random.default_rng(seed), 2 ** (bits - 1)
    codes = random.integers(0, 2 * top, shape, np.uint64)
    codes.flat[:3] = 0, 2 * top - 1, top - 1
    if numeric.endswith("FLOAT"):
        exponent_bits = 8 if bits == 32 else 5
        mantissa_bits = bits - exponent_bits - (numeric == "SFLOAT")
        exponent = random.integers(1, 2**exponent_bits - 1, shape)
        mantissa = (codes % 2**mantissa_bits).astype(int)
        sign = (codes >= top) * (numeric == "SFLOAT")
        size = np.ldexp(1 + mantissa / 2**mantissa_bits, exponent - 2 ** (exponent_bits - 1) + 1)
        return sign * top + exponent * 2**mantissa_bits + mantissa, np.where(sign, -size, size)
    if numeric == "SNORM":
        codes[codes == top] += 1
    signed = (codes << 64 - bits).view(np.int64) >> 64 - bits
    unit = codes / (2 * top - 1)
    if numeric == "SRGB":
        return codes, np.where(unit <= 0.04045, unit / 12.92, ((unit + 0.055) / 1.055) ** 2.4)
    if numeric == "SNORM":
        return codes, signed / (top - 1)
    return codes, {"UINT": codes, "SINT": signed, "UNORM": unit}[numeric]


def random_texels(format: str, shape: tuple[int, ...], seed: int = 0) -> Texels:
    layout, numeric, *packed = format.split("_")
    fields = [(name, int(bits)) for name, bits in re.findall(r"(\D)(\d+)", layout)]
    letter = {"UINT": "u", "SINT": "i"}.get(numeric, "f")
    values = np.zeros((*shape, 4), f"{letter}{8 if '64' in layout else 4}")
    values[..., 3] = 1
    planes = []
    # A packed format names its most significant field first.
    for number, (name, bits) in enumerate(fields[::-1] if packed else fields):
        rule = "UNORM" if (name, numeric) == ("A", "SRGB") else numeric
        rule = "UINT" if layout == SHARED_EXPONENT else rule
        codes, meaning = _component(rule, bits, shape, seed * 4 + number)
        planes += [codes >> bit & 1 == 1 for bit in range(bits)]
        if name == "E":
            values[..., :3] *= 2.0 ** (codes[..., None].astype(int) - 15 - 9)
        else:
            values[..., "RGBAD".index(name) % 4] = meaning
    step = 1 / (2 ** max(bits for _, bits in fields) - 1)
    tolerance = {"SRGB": step, "UNORM": step / 2, "SNORM": step}.get(numeric, 0)
    data = np.packbits(np.stack(planes, -1), axis=-1, bitorder="little")
    return Texels(data, values, np.array(tolerance))


@dataclass(frozen=True)
class Shape:
    """An image with a texel for each invocation. `view` ends the name of a `VkImageViewType`."""

    view: str
    extent: tuple[int, ...]
    layers: int = 1

    @property
    def name(self) -> str:
        return self.view

    @property
    def arrayed(self) -> bool:
        return self.view.endswith("ARRAY")

    @property
    def cube(self) -> bool:
        return self.view.startswith("CUBE")

    def bounds(self, level: int = 0) -> tuple[int, ...]:
        """One for each coordinate, so that arrays of texels have these axes reversed."""
        return (*(max(1, n >> level) for n in self.extent), *[self.layers] * (self.layers > 1))

    def size(self, level: int = 0) -> Array:
        """What a query returns: a scalar or a vector."""
        layers = [self.layers // 6 if self.cube else self.layers] * self.arrayed
        return np.array([*self.bounds(level)[: len(self.extent)], *layers], np.int32).squeeze()


LINE, PLANE, VOLUME = Shape("1D", (600,)), Shape("2D", (32, 16)), Shape("3D", (16, 4, 8))
LAYERED = Shape("1D_ARRAY", (128,), 5), Shape("2D_ARRAY", (20, 9), 3)
CUBES = Shape("CUBE", (10, 10), 6), Shape("CUBE_ARRAY", (8, 8), 12)
BUFFER = Shape("BUFFER", (520,))
SHAPES = LINE, PLANE, VOLUME, *LAYERED, *CUBES


def declare_image(
    shader: Shader,
    binding: int,
    scalar: str,
    shape: Shape,
    *,
    storage_format: str | None = None,
    multisampled: bool = False,
    combined: bool = False,
) -> str:
    """Declares `%image{binding}` and returns its loaded value. `%Image` is the image's type."""
    dimension = shape.view.removesuffix("_ARRAY").title()
    use = "Image" if storage_format else "Sampled"
    shader.capability("ImageQuery")
    if dimension in ("1D", "Buffer"):
        shader.capability(use + dimension)
    if shape.cube and shape.arrayed:
        shader.capability(f"{use}CubeArray")
    traits = f"0 {shape.arrayed:d} {multisampled:d} {2 if storage_format else 1}"
    shader.add(f"%Image = OpTypeImage %{scalar} {dimension} {traits} {storage_format or 'Unknown'}")
    if combined:
        shader.add("%Combined = OpTypeSampledImage %Image")
    return shader.resource(f"image{binding}", binding, "Combined" if combined else "Image")


def texel_at(values: Array, coordinates: Array) -> Array:
    """`coordinates` are in a shader's order, with x first."""
    found: Array = values[tuple(coordinates.reshape(len(coordinates), -1).T[::-1])]
    return found

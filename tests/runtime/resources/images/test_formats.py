"""The format table against the registry, and conversions against values worked out by hand."""

import numpy as np
import pytest
from vulkan_object import get_vulkan_object

from vkscope.runtime.resources.images import texels
from vkscope.runtime.resources.images.formats import FORMATS, Feature, Numeric

pytestmark = pytest.mark.filterwarnings("error")
PLAIN = [each for each in FORMATS.values() if not each.compression and not each.parts]


def test_the_table_agrees_with_the_registry():
    registry = get_vulkan_object()
    for format in FORMATS.values():
        known = registry.formats[str(format)]
        assert format.block**2 == known.texelsPerBlock
        assert format.size == known.blockSize or format.parts  # planes have their own padding
        assert format.numeric.name in {each.numericFormat for each in known.components}
        if format in PLAIN:
            ordered = sorted(known.components, key=lambda each: "RGBADS".index(each.type))
            assert [field.bits for field in format.fields] == [int(each.bits) for each in ordered]
    bits = {flag.name: flag.value for flag in registry.bitmasks["VkFormatFeatureFlagBits2"].flags}
    assert all(bits[f"VK_FORMAT_FEATURE_2_{feature.name}_BIT"] == feature for feature in Feature)


def encoded(name, *values):
    format = FORMATS[name]
    block = texels.encode(format, np.array(values, format.texel_type)[:, None])
    return int.from_bytes(block.tobytes(), "little")


@pytest.mark.parametrize(
    ("name", "values", "bits"),
    [
        ("R5G6B5_UNORM_PACK16", (1, 0, 1 / 31), 0xF801),
        ("A4R4G4B4_UNORM_PACK16", (1 / 15, 2 / 15, 3 / 15, 1), 0xF123),
        ("B8G8R8A8_UNORM", (1, 2, -1, np.nan), 0x00FFFF00),
        ("R8G8B8A8_SNORM", (-2, 1, np.nan, 0.5), 0x40007F81),
        ("R8G8B8A8_SRGB", (0.5, 0.002, 1, 0.25), 0x40FF07BC),
        ("A2B10G10R10_SINT_PACK32", (-1, 600, -600, 1), 0x6007FFFF),
        ("R16G16_UINT", (70000, 5), 0x0005FFFF),
        ("R16G16_SFLOAT", (1e9, -2), 0xC0007C00),
        ("R64_UINT", (2**64 - 1,), 2**64 - 1),
        ("R64_SINT", (-(2**63),), 2**63),
        ("X8_D24_UNORM_PACK32", (1,), 0xFFFFFF),
        ("B10G11R11_UFLOAT_PACK32", (1, -1, np.inf), 0x3C0 | 0x3E0 << 22),
        ("B10G11R11_UFLOAT_PACK32", (1e9, 2.0**-20, np.nan), 0x7BF | 1 << 11 | 0x3E1 << 22),
        ("E5B9G9R9_UFLOAT_PACK32", (1, 0.5, 0), 256 | 128 << 9 | 16 << 27),
        ("E5B9G9R9_UFLOAT_PACK32", (0.9999, 0, np.nan), 256 | 16 << 27),
        ("E5B9G9R9_UFLOAT_PACK32", (np.inf, 0, 0), 511 | 31 << 27),
        ("E5B9G9R9_UFLOAT_PACK32", (0, 0, 0), 0),
    ],
)
def test_encoding_rounds_and_saturates(name, values, bits):
    assert hex(encoded(name, *values)) == hex(bits)


def test_every_stored_value_survives_encoding():
    random = np.random.default_rng(1)
    for format in PLAIN:
        blocks = random.integers(256, size=4096 * format.size, dtype=np.uint8)
        values = texels.decode(format, blocks.view(format.block_type))
        assert (values.dtype, len(values)) == (format.texel_type, format.components)
        again = texels.decode(format, texels.encode(format, values))
        np.testing.assert_array_equal(again, values, str(format))
        if format.numeric is Numeric.SNORM:
            assert values.min() >= -1


@pytest.mark.parametrize("special", [np.nan, np.inf, -np.inf, 0.0, -1.0])
def test_texels_that_are_all_alike_convert_as_they_do_among_others(special):
    for format in FORMATS.values():
        if format.fields and not (format.is_integer or format.compression or format.parts):
            alike = np.full((format.components, 3), special, np.float32)
            mixed = np.column_stack([alike, np.full(format.components, 0.5, np.float32)])
            blocks = texels.encode(format, mixed)
            assert texels.encode(format, alike).tobytes() == blocks[:3].tobytes(), format
            wanted = texels.decode(format, blocks)[:, :3]
            assert texels.decode(format, blocks[:3]).tobytes() == wanted.tobytes(), format

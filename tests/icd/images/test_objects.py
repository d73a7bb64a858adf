"""Format queries, layouts and refusals, through the loader."""

import numpy as np
import pytest
from vulkan_object import get_vulkan_object

from tests import harness
from vkscope.cts_subset.harness import Buffer, Device, Image, Instance, ffi, vk

GENERAL = vk.VK_IMAGE_LAYOUT_GENERAL
SAMPLE = "SAMPLED_IMAGE BLIT_SRC TRANSFER_SRC TRANSFER_DST"
FILTER = f"{SAMPLE} SAMPLED_IMAGE_FILTER_LINEAR"
RENDER = "COLOR_ATTACHMENT BLIT_DST"
STORE = "STORAGE_IMAGE STORAGE_READ_WITHOUT_FORMAT STORAGE_WRITE_WITHOUT_FORMAT"
# From the specification's tables of mandatory format support: a row of each kind.
MANDATORY = {
    "B4G4R4A4_UNORM_PACK16 E5B9G9R9_UFLOAT_PACK32 BC1_RGB_SRGB_BLOCK BC6H_SFLOAT_BLOCK": FILTER,
    "R5G6B5_UNORM_PACK16 B8G8R8A8_SRGB": f"{FILTER} {RENDER} COLOR_ATTACHMENT_BLEND",
    "R8_UNORM R16G16_SFLOAT A2B10G10R10_UNORM_PACK32": f"{FILTER} {RENDER} {STORE} VERTEX_BUFFER",
    "B10G11R11_UFLOAT_PACK32 R8G8_SNORM": f"{FILTER} {STORE} UNIFORM_TEXEL_BUFFER",
    "R8G8B8A8_SINT R32G32B32A32_UINT": f"{SAMPLE} {RENDER} {STORE} STORAGE_TEXEL_BUFFER",
    "R32_UINT R32_SINT R32_SFLOAT R64_UINT": "STORAGE_IMAGE_ATOMIC STORAGE_TEXEL_BUFFER_ATOMIC",
    "R32G32B32_SFLOAT": "VERTEX_BUFFER",
    "D16_UNORM D32_SFLOAT D24_UNORM_S8_UINT": f"{SAMPLE} DEPTH_STENCIL_ATTACHMENT "
    "SAMPLED_IMAGE_DEPTH_COMPARISON SAMPLED_IMAGE_FILTER_MINMAX",
}


def image_info(name="R8G8B8A8_UNORM", **members):
    defaults = {"imageType": 1, "extent": (8, 8, 1), "mipLevels": 1, "arrayLayers": 1, "samples": 1}
    usage = vk.VK_IMAGE_USAGE_TRANSFER_SRC_BIT | vk.VK_IMAGE_USAGE_TRANSFER_DST_BIT
    return {**defaults, "format": getattr(vk, f"VK_FORMAT_{name}"), "usage": usage, **members}


@harness.hosted()
def test_formats_have_their_mandatory_features(device):
    bits = {f.name: f.value for f in get_vulkan_object().bitmasks["VkFormatFeatureFlagBits2"].flags}

    def features(name):
        wide = vk.VkFormatProperties3()
        both = vk.VkFormatProperties2(pNext=wide)
        code = getattr(vk, f"VK_FORMAT_{name}")
        vk.vkGetPhysicalDeviceFormatProperties2(device.physical, code, both)
        narrow = both.formatProperties.optimalTilingFeatures
        assert narrow == wide.optimalTilingFeatures & 0x7FFFFFFF
        return wide.optimalTilingFeatures | wide.bufferFeatures

    for names, needed in MANDATORY.items():
        wanted = sum(bits[f"VK_FORMAT_FEATURE_2_{word}_BIT"] for word in needed.split())
        assert [name for name in names.split() if ~features(name) & wanted] == []
    assert features("UNDEFINED") == features("ASTC_4x4_UNORM_BLOCK") == 0


@harness.hosted()
def test_an_unsupported_image_is_a_silent_answer_of_zeros(device):
    query = device.instance.raw("vkGetPhysicalDeviceImageFormatProperties")

    def ask(name, type, usage, flags=0):
        answer = ffi.new("VkImageFormatProperties*", {"maxMipLevels": 99})
        code = getattr(vk, f"VK_FORMAT_{name}")
        result = query(device.physical, code, type, 0, usage, flags, answer)
        return result, answer.maxMipLevels, answer.maxArrayLayers, answer.sampleCounts

    storage, refused = (
        vk.VK_IMAGE_USAGE_STORAGE_BIT,
        (vk.VK_ERROR_FORMAT_NOT_SUPPORTED, 0, 0, 0),
    )
    extended = vk.VK_IMAGE_CREATE_EXTENDED_USAGE_BIT | vk.VK_IMAGE_CREATE_MUTABLE_FORMAT_BIT
    assert ask("R8G8B8A8_UNORM", 1, storage) == (0, 15, 2048, 5)
    assert ask("R8G8B8A8_UNORM", 2, storage) == (0, 12, 1, 1)
    assert ask("R8G8B8A8_UNORM", 1, storage, vk.VK_IMAGE_CREATE_CUBE_COMPATIBLE_BIT)[3] == 1
    assert ask("R8G8B8A8_UNORM", 1, storage, vk.VK_IMAGE_CREATE_SPARSE_BINDING_BIT) == refused
    assert ask("R8G8B8A8_SRGB", 1, storage) == refused
    assert ask("R8G8B8A8_SRGB", 1, storage, extended)[0] == 0
    assert ask("G8_B8R8_2PLANE_422_UNORM", 1, vk.VK_IMAGE_USAGE_SAMPLED_BIT) == refused


@harness.hosted("maintenance4")
def test_aliased_linear_images_share_the_reported_layout(device):
    """What is copied into one of two aliased images lies where the other's layout says."""
    members = image_info("R16_UINT", extent=(10, 6, 1), mipLevels=2, arrayLayers=3, tiling=1)
    members["flags"] = vk.VK_IMAGE_CREATE_ALIAS_BIT
    first, second = (device.create("Image", **members) for _ in range(2))
    needs = vk.vkGetImageMemoryRequirements(device.handle, first)
    foretold = vk.VkMemoryRequirements2()
    question = vk.VkDeviceImageMemoryRequirements(pCreateInfo=vk.VkImageCreateInfo(**members))
    ask = device.instance.raw("vkGetDeviceImageMemoryRequirements")
    ask(device.handle, [question], ffi.addressof(foretold))
    assert foretold.memoryRequirements.size == needs.size
    visible = vk.VK_MEMORY_PROPERTY_HOST_COHERENT_BIT
    memory = device.allocate(256 + needs.size, visible, needs.memoryTypeBits)
    vk.vkBindImageMemory(device.handle, first, memory, 256)
    binding = vk.VkBindImageMemoryInfo(image=second, memory=memory, memoryOffset=256)
    vk.vkBindImageMemory2(device.handle, 1, [binding])
    texels = np.arange(15, dtype=np.uint16).reshape(3, 5)
    region = vk.VkBufferImageCopy(imageSubresource=(1, 1, 2, 1), imageExtent=(5, 3, 1))
    source = Buffer(device, texels)
    with device.execute() as commands:
        vk.vkCmdCopyBufferToImage(commands, source.handle, first, GENERAL, 1, [region])
    layout = vk.vkGetImageSubresourceLayout(device.handle, second, vk.VkImageSubresource(1, 1, 2))
    mapped = vk.vkMapMemory(device.handle, memory, 256, needs.size, 0)
    assert layout.offset + layout.size <= needs.size
    assert (np.ndarray((3, 5), "u2", mapped, layout.offset, (layout.rowPitch, 2)) == texels).all()


def host_refusals():
    with Instance() as instance, Device(instance) as device:
        for error, members in (
            (vk.VkErrorFormatNotSupported, image_info("ETC2_R8G8B8_UNORM_BLOCK")),
            (vk.VkErrorFormatNotSupported, image_info("BC7_UNORM_BLOCK", usage=8)),
            (vk.VkErrorFormatNotSupported, image_info(samples=8)),
            (vk.VkErrorUnknown, image_info(extent=(0, 8, 1))),
            (vk.VkErrorOutOfDeviceMemory, image_info(extent=(16384, 16384, 1), arrayLayers=9)),
        ):
            with pytest.raises(error):
                device.create("Image", **members)
        image, buffer = Image(device, "R32_UINT", (8, 8)), Buffer(device, 256)
        for member, value in ("imageOffset", (1, 0, 0)), ("bufferOffset", 4):
            region = image.region()
            setattr(region, member, value)
            with pytest.raises(vk.VkErrorUnknown), device.record() as commands:
                vk.vkCmdCopyImageToBuffer(
                    commands, image.handle, GENERAL, buffer.handle, 1, [region]
                )


def test_each_refusal_is_a_result_and_one_line_that_names_the_cause():
    causes = [
        "VK_FORMAT_ETC2_R8G8B8_UNORM_BLOCK is not supported",
        "VK_FORMAT_BC7_UNORM_BLOCK does not support VK_IMAGE_USAGE_STORAGE_BIT",
        "cannot have 8 samples",
        "width is 0",
        "needs 9663676416 bytes",
        "has 8 columns of texel blocks; a region cannot have 8 from 1",
        "256 bytes at offset 4 do not fit",
    ]
    for line, cause in zip(
        harness.run_python(host_refusals).stderr.splitlines(), causes, strict=True
    ):
        assert cause in line

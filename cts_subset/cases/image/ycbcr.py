"""Planar formats: sampled through a conversion, and viewed one plane at a time."""

from typing import Any

import numpy as np

from vkscope.cts_subset import expect
from vkscope.cts_subset.case import case
from vkscope.cts_subset.cases.operands import Array
from vkscope.cts_subset.harness import Buffer, Device, Image, Pipeline, Sampler, ffi, run, vk
from vkscope.cts_subset.harness.resources import GENERAL, format_named, require_format

WIDTH, HEIGHT = 8, 6
FORMATS = {"two": "G8_B8R8_2PLANE_420_UNORM", "three": "G8_B8_R8_3PLANE_420_UNORM"}
SAMPLED, COMPUTE = vk.VK_IMAGE_USAGE_SAMPLED_BIT, vk.VK_SHADER_STAGE_COMPUTE_BIT
PLANES = [getattr(vk, f"VK_IMAGE_ASPECT_PLANE_{number}_BIT") for number in range(3)]
_random = np.random.default_rng(420)
LUMA = _random.integers(16, 236, (HEIGHT, WIDTH), np.uint8)
BLUE, RED = _random.integers(16, 241, (2, HEIGHT // 2, WIDTH // 2), np.uint8)
# From Y', Cb and Cr to R'G'B', as the Khronos Data Format Specification tabulates them.
MATRICES = {
    "709": [[1, 0, 1.5748], [1, -0.187324, -0.468124], [1, 1.8556, 0]],
    "601": [[1, 0, 1.402], [1, -0.344136, -0.714136], [1, 1.772, 0]],
    "2020": [[1, 0, 1.4746], [1, -0.164553, -0.571353], [1, 1.8814, 0]],
    "identity": [[0, 0, 1], [1, 0, 0], [0, 1, 0]],
}
SHADER = f"""#version 460
    layout(local_size_x = {WIDTH}, local_size_y = {HEIGHT}) in;
    layout(binding = 0) uniform sampler2D picture;
    layout(binding = 1) buffer B {{ vec4 colors[]; }};
    void main() {{
        vec2 at = (vec2(gl_LocalInvocationID.xy) + 0.5) / vec2({WIDTH}, {HEIGHT});
        colors[gl_LocalInvocationIndex] = textureLod(picture, at, 0);
    }}"""


def picture(device: Device, format: str, flags: int = 0) -> Image:
    image = Image(device, format, (WIDTH, HEIGHT), SAMPLED, flags=flags)
    planes = [LUMA, BLUE, RED] if "3PLANE" in format else [LUMA, np.stack([BLUE, RED], -1)]
    with device.execute() as commands:
        for aspect, plane in zip(PLANES, planes, strict=False):
            region = vk.VkBufferImageCopy(
                imageSubresource=vk.VkImageSubresourceLayers(aspect, 0, 0, 1),
                imageExtent=vk.VkExtent3D(plane.shape[1], plane.shape[0], 1),
            )
            source = Buffer(device, plane).handle
            vk.vkCmdCopyBufferToImage(commands, source, image.handle, GENERAL, 1, [region])
    return image


def converted(device: Device, format: str, **members: Any) -> Array:
    """The colour at the centre of each texel."""
    info = vk.VkSamplerYcbcrConversionCreateInfo(format=format_named(format), **members)
    made = ffi.new("VkSamplerYcbcrConversion *")
    device.call("vkCreateSamplerYcbcrConversion", device.handle, info, ffi.NULL, made)
    chain = vk.VkSamplerYcbcrConversionInfo(
        conversion=device.own(made[0], vk.vkDestroySamplerYcbcrConversion)
    )
    filters = dict.fromkeys(("magFilter", "minFilter"), info.chromaFilter)
    edges = {f"addressMode{axis}": vk.VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_EDGE for axis in "UVW"}
    sampler, image = Sampler(device, pNext=chain, **filters, **edges), picture(device, format)
    result = Buffer(device, np.zeros((HEIGHT, WIDTH, 4), np.float32))
    bindings = {0: image.descriptor(sampler, image.view(pNext=chain), immutable=True)}
    pipeline = Pipeline(device, SHADER, bindings | {1: result.descriptor()})
    with device.execute() as commands:
        pipeline.dispatch(commands)
    return result.read()


def doubled(chroma: Array) -> Array:
    return chroma.repeat(2, 0).repeat(2, 1)


def _has_midpoint(device: Device, format: str) -> bool:
    """If not, it has cosited samples."""
    offered = vk.vkGetPhysicalDeviceFormatProperties(device.physical, format_named(format))
    return bool(offered.optimalTilingFeatures & vk.VK_FORMAT_FEATURE_MIDPOINT_CHROMA_SAMPLES_BIT)


@case("samplerYcbcrConversion", planes=FORMATS, model=list(MATRICES), range=("full", "narrow"))
def models(device: Device, planes: str, model: str, range: str) -> None:
    is_midpoint = _has_midpoint(device, planes)
    got = converted(
        device,
        planes,
        ycbcrModel=getattr(vk, f"VK_SAMPLER_YCBCR_MODEL_CONVERSION_YCBCR_{model.upper()}"),
        ycbcrRange=getattr(vk, f"VK_SAMPLER_YCBCR_RANGE_ITU_{range.upper()}"),
        **dict.fromkeys(("xChromaOffset", "yChromaOffset"), int(is_midpoint)),
    )
    coded = np.stack([LUMA, doubled(BLUE), doubled(RED)], -1).astype(float)
    if range == "narrow":
        expanded = (coded - [16, 128, 128]) / [219, 224, 224]
    else:
        expanded = (coded - [0, 128, 128]) / 255
    wanted = expanded @ np.array(MATRICES[model]).T
    expect.equal(got[..., 3], np.ones((HEIGHT, WIDTH)))
    if not is_midpoint:  # Every other texel lies halfway between two samples.
        got, wanted = got[::2, ::2], wanted[::2, ::2]
    # A device may clamp colours that lie outside the gamut.
    expect.close(got[..., :3].clip(0, 1), wanted.clip(0, 1), absolute=0.01)


@case("samplerYcbcrConversion", planes=FORMATS, location=("midpoint", "cosited_even"))
def linear_chroma_and_swizzle(device: Device, planes: str, location: str) -> None:
    require_format(device, planes, "sampled_image_ycbcr_conversion_linear_filter")
    require_format(device, planes, f"{location.removesuffix('_even')}_chroma_samples")
    offset = getattr(vk, f"VK_CHROMA_LOCATION_{location.upper()}")
    swapped = vk.VkComponentMapping(r=vk.VK_COMPONENT_SWIZZLE_B, b=vk.VK_COMPONENT_SWIZZLE_R)
    got = converted(
        device,
        planes,
        components=swapped,
        chromaFilter=vk.VK_FILTER_LINEAR,
        xChromaOffset=offset,
        yChromaOffset=offset,
    )

    def stretched(row: Array) -> Array:
        places = (np.arange(2 * len(row)) - (0.5 if location == "midpoint" else 0)) / 2
        return np.asarray(np.interp(places, np.arange(len(row)), row))

    blue, red = (
        np.apply_along_axis(stretched, 0, np.apply_along_axis(stretched, 1, x)) for x in (BLUE, RED)
    )
    expect.close(got[..., :3], np.stack([blue, LUMA, red], -1) / 255, absolute=0.01)


@case("samplerYcbcrConversion")
def view_of_one_plane(device: Device) -> None:
    image = picture(device, FORMATS["two"], vk.VK_IMAGE_CREATE_MUTABLE_FORMAT_BIT)
    view = image.view(
        format=vk.VK_FORMAT_R8G8_UNORM,
        subresourceRange=vk.VkImageSubresourceRange(PLANES[1], 0, 1, 0, 1),
    )
    result = np.zeros((HEIGHT, WIDTH, 4), np.float32)
    (got,) = run(device, SHADER, image.descriptor(Sampler(device), view), result)
    expect.close(got[..., :2], np.stack([doubled(BLUE), doubled(RED)], -1) / 255, absolute=1e-6)

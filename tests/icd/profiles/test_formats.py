"""Vulkan promises filtering and blending of R16_SFLOAT, and neither of R32_SFLOAT."""

from tests import harness
from tests.icd.drawing.canvas import COVER, Canvas
from tests.icd.profiles.test_limits import check, places, shader
from vkscope.cts_subset.harness import Device, Image, Instance, Pipeline, Sampler, graphics, vk

GENERAL, LINEAR = vk.VK_IMAGE_LAYOUT_GENERAL, vk.VK_FILTER_LINEAR
FILTER = "VK_FORMAT_FEATURE_SAMPLED_IMAGE_FILTER_LINEAR_BIT"
COMBINED = "layout(binding = 0) uniform sampler2D s[2];"
APART = "layout(binding = 0) uniform texture2D t; layout(binding = 1) uniform sampler s;"


def sampled(device, format):
    return Image(device, format, (2, 2), vk.VK_IMAGE_USAGE_SAMPLED_BIT)


def run(device, declarations, body, bindings):
    pipeline = Pipeline(device, shader(declarations, body), bindings)
    with device.execute() as commands:
        pipeline.dispatch(commands, 1)


def blit(device, source, target, filter):
    layers = vk.VkImageSubresourceLayers(vk.VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1)
    corners = [vk.VkOffset3D(0, 0, 0), vk.VkOffset3D(2, 2, 1)]
    regions = [vk.VkImageBlit(layers, corners, layers, corners)]
    images = sampled(device, source).handle, GENERAL, sampled(device, target).handle, GENERAL
    with device.execute() as commands:
        vk.vkCmdBlitImage(commands, *images, 1, regions, filter)


def use(format, target):
    graphics.require_format = lambda *_: None  # as a program that does not ask
    with Instance() as instance, Device(instance) as device:
        image, linear = sampled(device, format), Sampler(device, magFilter=LINEAR)
        run(device, COMBINED, "textureLod(s[1], vec2(0), 0);", {0: [image.descriptor(linear)] * 2})
        blit(device, format, target, LINEAR)
        Canvas(device, format).draw(COVER, blendEnable=True)


def sample_apart(format):
    with Instance() as instance, Device(instance) as device:
        sampler = Sampler(device, mipmapMode=vk.VK_SAMPLER_MIPMAP_MODE_LINEAR)
        bindings = {0: sampled(device, format).descriptor(kind="sampled"), 1: sampler.descriptor()}
        run(device, APART, "textureLod(sampler2D(t, s), vec2(0), 0);", bindings)


def use_without_filtering():
    with Instance() as instance, Device(instance) as device:
        image, linear = sampled(device, "R32_SFLOAT"), Sampler(device, magFilter=LINEAR)
        bad, good = image.descriptor(linear), image.descriptor(Sampler(device))
        run(device, COMBINED, "texelFetch(s[0], ivec2(0), 0);", {0: [bad, bad]})
        run(device, COMBINED, "textureGather(s[0], vec2(0));", {0: [bad, bad]})
        run(device, COMBINED, "textureLod(s[1], vec2(0), 0);", {0: [bad, good]})
        blit(device, "R32_SFLOAT", "R32_SFLOAT", vk.VK_FILTER_NEAREST)
        Canvas(device, "R32_SFLOAT").draw(COVER)


def found(folder, *call):
    options = "--device-profile", "minimum", "--only", "limit"
    done, findings = check(folder, harness.python_command(*call), *options)
    assert done.returncode == bool(findings), done.stderr
    assert "Traceback" not in done.stderr
    return places(findings)


def test_what_a_format_lacks_is_found(tmp_path):
    assert found(tmp_path, use, "R32_SFLOAT", "R8_SNORM") == {
        ("vkCmdDispatch", FILTER),
        ("vkCmdBlitImage", FILTER),
        ("vkCmdBlitImage", "VK_FORMAT_FEATURE_BLIT_DST_BIT"),
        ("vkCmdDraw", "VK_FORMAT_FEATURE_COLOR_ATTACHMENT_BLEND_BIT"),
    }
    assert found(tmp_path, sample_apart, "R32_SFLOAT") == {("vkCmdDispatch", FILTER)}


def test_what_a_format_has_or_is_not_asked_for_is_not(tmp_path):
    assert not found(tmp_path, use, "R16_SFLOAT", "R8_UNORM")
    assert not found(tmp_path, use_without_filtering)

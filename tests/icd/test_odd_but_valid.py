"""Calls that look wrong, and that no valid-usage rule forbids. The driver must not say a word."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests import harness
from tests.icd.drawing.canvas import COVER, Canvas
from vkscope.cts_subset.harness import Buffer, Device, Image, Instance, Sampler, run, vk

GENERAL = vk.VK_IMAGE_LAYOUT_GENERAL


@harness.hosted()
def test_the_features_of_an_extension_that_is_not_offered_are_skipped(device):
    queue = vk.VkDeviceQueueCreateInfo(pQueuePriorities=[1.0])
    rays = vk.VkPhysicalDeviceRayQueryFeaturesKHR(rayQuery=True)
    info = vk.VkDeviceCreateInfo(pNext=rays, pQueueCreateInfos=[queue])
    vk.vkDestroyDevice(vk.vkCreateDevice(device.instance.physical, info, None), None)


@harness.hosted("VK_GOOGLE_decorate_string", "VK_GOOGLE_hlsl_functionality1", "VK_GOOGLE_user_type")
def test_the_decorations_that_hlsl_compilers_add_for_reflection_are_ignored(device):
    shader = """OpCapability Shader
        OpExtension "SPV_GOOGLE_hlsl_functionality1"
        OpExtension "SPV_GOOGLE_user_type"
        OpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %main "main"
        OpExecutionMode %main LocalSize 1 1 1
        OpDecorate %block Block
        OpMemberDecorate %block 0 Offset 0
        OpMemberDecorateString %block 0 UserSemantic "COUNT"
        OpDecorate %out DescriptorSet 0
        OpDecorate %out Binding 0
        OpDecorateString %out UserTypeGOOGLE "rwstructuredbuffer:<uint>"
        OpDecorateId %out CounterBuffer %out
        %void = OpTypeVoid
        %function = OpTypeFunction %void
        %uint = OpTypeInt 32 0
        %block = OpTypeStruct %uint
        %pointer = OpTypePointer StorageBuffer %block
        %out = OpVariable %pointer StorageBuffer
        %seven = OpConstant %uint 7
        %value = OpConstantComposite %block %seven
        %main = OpFunction %void None %function
        %entry = OpLabel
        OpStore %out %value
        OpReturn
        OpFunctionEnd"""
    assert run(device, shader, np.zeros(1, np.uint32)) == [7]


@harness.hosted()
def test_no_indirect_draws_may_start_beyond_their_buffer(device):
    buffer = Buffer(device, 16, vk.VK_BUFFER_USAGE_INDIRECT_BUFFER_BIT).handle
    canvas = Canvas(device).draw(COVER, record=lambda x: vk.vkCmdDrawIndirect(x, buffer, 64, 0, 0))
    assert not canvas.read().any()


@harness.hosted()
def test_a_blit_from_a_source_with_no_width_repeats_one_column(device):
    source, target = Image(device, "R32_UINT", (4, 2)), Image(device, "R32_UINT", (4, 2))
    source.write(np.arange(8, dtype=np.uint32).reshape(2, 4))
    layers = source.region().imageSubresource
    for x, column in ((0, 0), (2, 2), (4, 3)):
        corners = [
            [vk.VkOffset3D(left, 0, 0), vk.VkOffset3D(right, 2, 1)]
            for left, right in ((x, x), (0, 4))
        ]
        region = vk.VkImageBlit(layers, corners[0], layers, corners[1])
        with device.execute() as commands:
            images = source.handle, GENERAL, target.handle, GENERAL
            vk.vkCmdBlitImage(commands, *images, 1, [region], vk.VK_FILTER_NEAREST)
        assert_array_equal(target.read(np.uint32), [[column] * 4, [4 + column] * 4])


def use_a_view_of_less_than_a_texel():
    shader = """#version 450
        layout(binding = 0) buffer Words { uint words[]; };
        layout(binding = 1, rgba32ui) uniform uimageBuffer texels;
        void main() {
            imageStore(texels, 0, uvec4(7));
            words[0] = imageSize(texels);
            words[1] = imageLoad(texels, 0).x;
        }"""
    with Instance() as instance, Device(instance, "robustBufferAccess2") as device:
        short = Buffer(device, np.uint32([5, 5]))
        (words,) = run(device, shader, np.uint32([9, 9]), short.texels("R32G32B32A32_UINT"))
        assert (list(words), list(short.read())) == ([0, 0], [5, 5])


@pytest.mark.parametrize("engine", ["interpreter", "native"])
def test_a_view_of_the_rest_of_a_buffer_may_hold_no_texel(engine):
    assert harness.run_python(use_a_view_of_less_than_a_texel, VKSCOPE_ENGINE=engine).stderr == ""


IMAGES_AS_VALUES = """OpCapability Shader
    OpMemoryModel Logical GLSL450
    OpEntryPoint GLCompute %main "main"
    OpExecutionMode %main LocalSize 1 1 1
    OpDecorate %block Block
    OpMemberDecorate %block 0 Offset 0
    OpDecorate %out DescriptorSet 0
    OpDecorate %out Binding 0
    OpDecorate %images DescriptorSet 0
    OpDecorate %images Binding 1
    %void = OpTypeVoid
    %function = OpTypeFunction %void
    %bool = OpTypeBool
    %uint = OpTypeInt 32 0
    %pair = OpTypeVector %uint 2
    %texel = OpTypeVector %uint 4
    %zero = OpConstant %uint 0
    %two = OpConstant %uint 2
    %corner = OpConstantNull %pair
    %block = OpTypeStruct %uint
    %to_block = OpTypePointer StorageBuffer %block
    %to_uint = OpTypePointer StorageBuffer %uint
    %out = OpVariable %to_block StorageBuffer
    %image = OpTypeImage %uint 2D 0 0 0 2 R32ui
    %array = OpTypeArray %image %two
    %to_array = OpTypePointer UniformConstant %array
    %images = OpVariable %to_array UniformConstant
    %chooser = OpTypeFunction %image %bool

    %choose = OpFunction %image None %chooser
    %wants_first = OpFunctionParameter %bool
    %start = OpLabel
    %both = OpLoad %array %images
    OpSelectionMerge %otherwise None
    OpBranchConditional %wants_first %then %otherwise
    %then = OpLabel
    %first = OpCompositeExtract %image %both 0
    OpReturnValue %first
    %otherwise = OpLabel
    %second = OpCompositeExtract %image %both 1
    OpReturnValue %second
    OpFunctionEnd

    %main = OpFunction %void None %function
    %entry = OpLabel
    %word = OpAccessChain %to_uint %out %zero
    %given = OpLoad %uint %word
    %is_zero = OpIEqual %bool %given %zero
    %chosen = OpFunctionCall %image %choose %is_zero
    %read = OpImageRead %texel %chosen %corner
    %red = OpCompositeExtract %uint %read 0
    OpStore %word %red
    OpReturn
    OpFunctionEnd"""


@harness.hosted()
def test_an_array_of_images_is_loaded_whole_and_a_function_returns_one(device):
    images = [Image(device, "R32_UINT", (1, 1)) for _ in range(2)]
    for image, texel in zip(images, (7, 8), strict=True):
        image.write(np.uint32([[texel]]))
    descriptors = [each.descriptor() for each in images]
    assert run(device, IMAGES_AS_VALUES, np.uint32([0]), descriptors) == [7]
    assert run(device, IMAGES_AS_VALUES, np.uint32([1]), descriptors) == [8]


@harness.hosted("customBorderColors", "VK_EXT_custom_border_color")
def test_borders_that_differ_in_the_sign_of_zero_are_kept_apart(device):
    shader = """#version 450
        layout(binding = 0) buffer Out { float result; };
        layout(binding = 1) uniform sampler2D picture;
        void main() { result = textureLod(picture, vec2(-3), 0).r; }"""
    image = Image(device, "R32_SFLOAT", (1, 1), vk.VK_IMAGE_USAGE_SAMPLED_BIT)
    for zero in (0.0, -0.0):
        color = vk.VkSamplerCustomBorderColorCreateInfoEXT(
            customBorderColor=vk.VkClearColorValue(float32=[zero] * 4),
            format=vk.VK_FORMAT_R32_SFLOAT,
        )
        sampler = Sampler(
            device,
            pNext=color,
            addressModeU=vk.VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_BORDER,
            borderColor=vk.VK_BORDER_COLOR_FLOAT_CUSTOM_EXT,
        )
        result = run(device, shader, np.float32([1]), image.descriptor(sampler))
        assert np.float32(result).tobytes() == np.float32(zero).tobytes()

"""Each use of a feature is a finding if the feature is not enabled, and silent if it is."""

import json

from tests import harness
from tests.icd.drawing.canvas import COVER, VERTEX, Canvas, fragment
from tests.icd.profiles.test_limits import check, places, shader
from tests.icd.profiles.test_profiles import document
from vkscope.cts_subset.harness import (
    Attribute,
    Buffer,
    Descriptor,
    DescriptorSets,
    Device,
    Image,
    Instance,
    Pipeline,
    Sampler,
    assemble,
    vk,
)

EXTENSIONS = "".join(
    f"#extension GL_{name} : require\n"
    for name in """EXT_null_initializer EXT_scalar_block_layout EXT_shader_atomic_float
    EXT_shader_atomic_int64 EXT_shader_explicit_arithmetic_types KHR_shader_subgroup_ballot
    EXT_shader_subgroup_extended_types_int64""".split()  # noqa: SIM905
)
# Each of these lets its capability pass, and is not the one that is used.
ALWAYS = "shaderInt64", "shaderBufferInt64Atomics", "shaderSharedFloat32AtomicAdd"
SHADERS = {
    "scalarBlockLayout": ("layout(scalar, binding = 0) buffer B { vec3 a[]; };", "a[1].x = 1;"),
    "shaderBufferFloat32AtomicAdd": (
        "layout(binding = 0) buffer B { float a; };",
        "atomicAdd(a, 1);",
    ),
    "shaderSharedFloat32Atomics": ("shared float a;", "atomicExchange(a, 1);"),
    "shaderSharedInt64Atomics": ("shared uint64_t a;", "atomicAdd(a, 1ul);"),
    "shaderSubgroupExtendedTypes": ("", "subgroupBroadcastFirst(1ul);"),
    "shaderZeroInitializeWorkgroupMemory": ("shared uint a = {};", "a = 1u;"),
    "subgroupBroadcastDynamicId": ("", "subgroupBroadcast(1, gl_WorkGroupID.x);"),
    "uniformBufferStandardLayout": (
        "layout(std430, binding = 1) uniform U { float a[2]; };",
        "float x = a[1];",
    ),
}
ORDINARY_LAYOUTS = """
    struct S { vec2 a; float b; };
    layout(binding = 0) buffer B { float f; vec3 v; S s[2]; layout(row_major) mat2x3 m; mat2 n[]; };
    layout(binding = 1) uniform U { float g[3]; S t; layout(row_major) mat3x2 k; dvec3 h; };"""
STATES = {
    "alphaToOne": {"alphaToOneEnable": True},
    "depthBiasClamp": {"depthBiasEnable": True, "depthBiasClamp": 0.5},
    "depthBounds": {"depthBoundsTestEnable": True},
    "depthClamp": {"depthClampEnable": True},
    "dualSrcBlend": {"blendEnable": True, "dstAlphaBlendFactor": "src1_alpha"},
    "fillModeNonSolid": {"polygonMode": "line"},
    "fragmentStoresAndAtomics": {
        "shader": fragment("a = 1;", "layout(binding = 0) buffer B { uint a; };")
    },
    "logicOp": {"logicOpEnable": True},
    "primitiveTopologyListRestart": {"primitiveRestartEnable": True},
}
OTHERS = """bufferDeviceAddress descriptorBindingStorageBufferUpdateAfterBind imageCubeArray
    indexTypeUint8 maintenance4 multiDrawIndirect nullDescriptor pipelineCreationCacheControl
    samplerAnisotropy samplerMirrorClampToEdge subgroupSizeControl synchronization2
    wideLines""".split()  # noqa: SIM905
BY_ID = """OpCapability Shader
    OpMemoryModel Logical GLSL450
    OpEntryPoint GLCompute %main "main"
    OpExecutionModeId %main LocalSizeId %one %one %one
    %void = OpTypeVoid
    %function = OpTypeFunction %void
    %uint = OpTypeInt 32 0
    %one = OpConstant %uint 1
    %main = OpFunction %void None %function
    %entry = OpLabel
    OpReturn
    OpFunctionEnd"""


def use_features(*enabled):
    with Instance() as instance, Device(instance, *ALWAYS, *enabled) as device:
        buffer = Buffer(device, 256)
        bindings = {0: buffer.descriptor(), 1: buffer.descriptor("uniform")}
        for declarations, body in SHADERS.values():
            Pipeline(device, shader(EXTENSIONS + declarations, body), bindings, target="vulkan1.2")
        Pipeline(device, assemble(BY_ID, "vulkan1.2"), stage_flags=1)
        late = vk.VkDescriptorSetLayoutBindingFlagsCreateInfo(pBindingFlags=[1])
        binding = vk.VkDescriptorSetLayoutBinding(0, vk.VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1, 32)
        device.create("DescriptorSetLayout", pNext=late, flags=2, pBindings=[binding])
        kind, null = vk.VK_DESCRIPTOR_TYPE_STORAGE_IMAGE, vk.VkDescriptorImageInfo()
        DescriptorSets(device, {0: Descriptor(kind, "pImageInfo", null)})
        device.allocate(4, chain=vk.VkMemoryAllocateFlagsInfo(flags=2))
        device.create("PipelineCache", flags=1)
        Sampler(device, anisotropyEnable=True, maxAnisotropy=2, addressModeV=4)
        cube = vk.VK_IMAGE_CREATE_CUBE_COMPATIBLE_BIT
        Image(device, "R32_UINT", (1, 1), layers=6, flags=cube).view("CUBE_ARRAY")

        canvas = Canvas(device, depth="D16_UNORM")
        for state in STATES.values():
            canvas.pipeline(COVER, bindings={0: bindings[0]}, **state)

        def record(commands):
            vk.vkCmdSetLineWidth(commands, 2)
            vk.vkCmdBindIndexBuffer(commands, buffer.handle, 0, vk.VK_INDEX_TYPE_UINT8_EXT)
            vk.vkCmdDrawIndirect(commands, buffer.handle, 0, 2, 16)

        canvas.draw(COVER, record=record, dynamic=["line_width"], lineWidth=3)
        with device.execute() as commands:
            vk.vkCmdPipelineBarrier(commands, 0, 1, 0, 0, None, 0, None, 0, None)


def test_each_feature_is_found_unless_it_is_enabled(tmp_path):
    used = {*SHADERS, *STATES, *OTHERS}
    done, findings = check(tmp_path, harness.python_command(use_features), "--only", "limit")
    assert {limit for _, limit in places(findings)} == used, done.stderr
    assert (
        "has OpAtomicFAddEXT, and so needs the feature shaderBufferFloat32AtomicAdd" in done.stderr
    )
    program = harness.python_command(use_features, *used)
    done, findings = check(tmp_path, program, "--only", "limit")
    assert (done.returncode, findings) == (0, []), done.stderr


def draw_and_sample(past):
    """`past` is 0 or 1."""
    with Instance() as instance, Device(instance, "shaderFloat64") as device:
        buffer = Buffer(device, 4096)
        bindings = {0: buffer.descriptor(), 1: buffer.descriptor("uniform")}
        Pipeline(device, shader(ORDINARY_LAYOUTS, "f = g[0];"), bindings)

        image = Image(device, "R8G8B8A8_UNORM", (1, 1), vk.VK_IMAGE_USAGE_SAMPLED_BIT)
        body = f"""textureGradOffset(s, vec2(0), vec2(0), vec2(0), ivec2(0, {3 + past}));
            texelFetchOffset(s, ivec2(0), 0, ivec2({-4 - past}, 0));"""
        sampler = {0: image.descriptor(Sampler(device))}
        Pipeline(device, shader("layout(binding = 0) uniform sampler2D s;", body), sampler)

        format = vk.VK_FORMAT_R8_UINT if past else vk.VK_FORMAT_R32_UINT
        view = device.create("BufferView", buffer=buffer.handle, format=format, range=16)
        kind = vk.VK_DESCRIPTOR_TYPE_STORAGE_TEXEL_BUFFER
        DescriptorSets(device, {0: Descriptor(kind, "pTexelBufferView", view)})
        unbound = device.create("Buffer", size=4, usage=vk.VK_BUFFER_USAGE_STORAGE_BUFFER_BIT)
        vk.vkBindBufferMemory(device.handle, unbound, device.allocate(1024), 256 + 16 * past)

        whole = vk.VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT
        with Device(instance, "computeFullSubgroups") as other:
            pipeline = Pipeline(other, shader(size=f"local_size_x = {8 + past}"), stage_flags=whole)
            other.family = past
            with other.record() as commands:
                pipeline.bind(commands)

        varying = f"layout(location = {15 + past}) out float far;\n"
        vertex = varying + VERTEX.replace("color = given;", "color = given; far = 1;")
        attributes = {15 + past: Attribute(buffer, "R32_SFLOAT", 2048 + 4 * past, 2047 + past)}
        viewport = -8192 - past, 0, 4096 + past, 64
        Canvas(device).pipeline(COVER, vertex=vertex, attributes=attributes, viewport=viewport)


def test_each_limit_of_drawing_and_sampling_is_found_just_past_it(tmp_path):
    limits = {"minTexelOffset": -4, "maxTexelOffset": 3}
    families = [{"VkQueueFamilyProperties": {"queueFlags": flags}} for flags in (7, 4)]
    profile = document(
        "1.3.0",
        features={"VkPhysicalDeviceFeatures": {"shaderFloat64": True}},
        properties={"VkPhysicalDeviceProperties": {"limits": limits}},
        queueFamiliesProperties=families,
    )
    (tmp_path / "small.json").write_text(json.dumps(profile))
    options = "--device-profile", tmp_path / "small.json", "--allow-no-work"
    done, findings = check(tmp_path, harness.python_command(draw_and_sample, 0), *options)
    assert (done.returncode, findings) == (0, []), done.stderr
    done, findings = check(tmp_path, harness.python_command(draw_and_sample, 1), *options)
    assert {limit for _, limit in places(findings)} == {
        *("maxTexelOffset", "minTexelOffset", "VkFormatProperties", "alignment", "subgroupSize"),
        *("maxVertexInputAttributeOffset", "maxVertexInputAttributes", "queueFlags"),
        *("maxVertexInputBindingStride", "maxVertexOutputComponents"),
        *("maxViewportDimensions", "viewportBoundsRange"),
    }, done.stderr


def enable_without_the_extension():
    with Instance() as instance:
        wanted = vk.VkPhysicalDeviceCustomBorderColorFeaturesEXT(customBorderColors=True)
        queues = [vk.VkDeviceQueueCreateInfo(pQueuePriorities=[1])]
        info = vk.VkDeviceCreateInfo(pNext=wanted, pQueueCreateInfos=queues)
        device = vk.vkCreateDevice(instance.physical, info, None)
        info = vk.VkSamplerCreateInfo(borderColor=vk.VK_BORDER_COLOR_INT_CUSTOM_EXT)
        vk.vkDestroySampler(device, vk.vkCreateSampler(device, info, None), None)
        vk.vkDestroyDevice(device, None)


def test_a_feature_is_not_enabled_without_its_extension(tmp_path):
    done, _ = check(tmp_path, harness.python_command(enable_without_the_extension))
    assert "customBorderColors, which vkCreateDevice asked for without VK_EXT_custom" in done.stderr


def index_descriptors(index):
    declarations = """layout(binding = 0) buffer B { uint a; } b[2];
        layout(binding = 1) uniform U { uint a; } u[2];
        layout(binding = 2) uniform usampler2D s[2];
        layout(binding = 3, r32ui) uniform uimage2D i[2];
        layout(constant_id = 0) const uint chosen = 1;"""
    body = "b[@].a = u[@].a + texelFetch(s[@], ivec2(0), 0).x + imageLoad(i[@], ivec2(0)).x;"
    with Instance() as instance, Device(instance) as device:
        buffer, usage = Buffer(device, 16), vk.VK_IMAGE_USAGE_SAMPLED_BIT
        image = Image(device, "R32_UINT", (1, 1), usage | vk.VK_IMAGE_USAGE_STORAGE_BIT)
        kinds = buffer.descriptor(), buffer.descriptor("uniform")
        kinds += image.descriptor(Sampler(device)), image.descriptor()
        bindings = {number: [each] * 2 for number, each in enumerate(kinds)}
        Pipeline(device, shader(declarations, body.replace("@", index)), bindings)


def test_a_computed_index_into_descriptors_is_found_on_a_device_that_has_none(tmp_path):
    def found(index, *options):
        program = harness.python_command(index_descriptors, index)
        done, findings = check(tmp_path, program, "--allow-no-work", *options)
        assert done.returncode == bool(findings), done.stderr
        return {limit for _, limit in places(findings)}

    kinds = "StorageBuffer", "UniformBuffer", "SampledImage", "StorageImage"
    features = {f"shader{each}ArrayDynamicIndexing" for each in kinds}
    assert found("gl_WorkGroupID.x", "--device-profile", "minimum") == features
    assert not found("chosen", "--device-profile", "minimum")
    assert not found("gl_WorkGroupID.x")

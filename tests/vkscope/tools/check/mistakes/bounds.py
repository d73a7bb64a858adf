"""Scenes of `out-of-bounds`."""

import numpy as np

from tests.icd.drawing.canvas import COVER, Canvas, fragment
from tests.vkscope.tools.check import scenes
from tests.vkscope.tools.check.mistakes.writing import (
    BALLOT,
    BOUNDS,
    IMAGE,
    OTHER,
    POINTER,
    PRELUDE,
    UNDEFINED,
    compiled,
    image,
    shader,
)
from vkscope.cts_subset import harness as vulkan
from vkscope.cts_subset.harness import Buffer, Image, Pipeline, Sampler, Stage, vk


def two_levels(device, bug):
    made = Image(device, "R32_UINT", (2, 2), vk.VK_IMAGE_USAGE_SAMPLED_BIT, levels=2)
    made.write(np.zeros((1, 1), np.uint32), level=1)
    return made.descriptor(Sampler(device))


def address(device, free):
    buffer = Buffer(device, np.zeros(128, np.uint32))
    pushed = np.uint64(buffer.address).tobytes()
    if free:
        device.destroy(buffer.memory)
    return pushed


load_past_a_range = shader(
    BOUNDS,
    r"read of data\[128\] in buffer \d+: 4 bytes at offset 512, and the range has 512",
    "uint x = data[BUG ? 128 : 127]; // <- here",
)
robust_load = shader(BOUNDS, "read", "uint x = data[BUG ? 128 : 127];", "robustBufferAccess")


def tiled(message, body, top="", **options):
    """Under plain robustness, in a shader that has a tile."""
    body, top = f"tile[LID] = 0;\n{body}", f"{top}\nshared uint tile[64];"
    return shader(BOUNDS, message, body, "robustBufferAccess", top=top, **options)


# The last word is at 127, and the specification lets a load within 16 bytes of it spoil it.
robust_load_after_a_neighbour = tiled(
    r"data\[130\]", "uint last = data[127];\nuint x = data[BUG ? 130 : 131]; // <- here"
)
robust_load_before_a_neighbour = tiled(
    "read of data: its value decides a branch",
    "uint x = data[BUG ? 130 : 131]; // <- here\nif (data[127] == 1) tile[LID] = 1; // <- here",
)
robust_load_near_the_start = tiled("negative", "uint x = data[BUG ? -3 : -4]; // <- here")
robust_load_that_is_copied = tiled(
    "read of data: its value reaches a buffer",
    "uint x = data[500]; // <- here\ndata[ME] = BUG ? x : 0; // <- here",
)
robust_load_that_decides_a_vote = tiled(
    "read of data: its value decides a branch",
    "uint x = data[500]; // <- here\nif (subgroupAny((BUG ? x : ME) == 0)) data[ME] = 1;",
    "#extension GL_KHR_shader_subgroup_vote : require",
)
robust_load_that_reaches_a_ballot = tiled(
    r"data\[500\]", "data[ME] = subgroupBallot(data[BUG ? 500 : ME] == 0).x; // <- here", BALLOT
)
robust_load_that_fills_a_bit_reader = tiled(
    r"data\[500\]",
    """uint cache = 0;
    cache |= data[BUG ? 500 : ME] << (LID & 7); // <- here
    cache <<= 1;
    data[ME] = cache;""",
)
robust_texel_that_is_copied = tiled(
    "read of texel",
    "data[ME] = imageLoad(texels, BUG ? 500 : 0).x; // <- here",
    "layout(binding = 1, r32ui) readonly uniform uimageBuffer texels;",
    extra=lambda device, bug: Buffer(device, np.zeros(4, np.uint32)).texels("R32_UINT"),
)
robust_load_of_a_tile_that_overhangs = tiled(
    "read of other: its value reaches a buffer",
    """tile[LID] = other[LID] * 2; // <- here
    barrier();
    if (LID < (BUG ? 61 : 60)) data[ME] += tile[LID] + 1; // <- here""",
    OTHER,
    extra=lambda device, bug: np.ones(60, np.uint32),
)
store_under_robustness2 = shader(
    BOUNDS,
    "write",
    "uint x = data[ME + 500];\nif (BUG) data[ME + 500] = x; // <- here",
    *("robustBufferAccess", "robustBufferAccess2"),
)
atomic_past_a_range = shader(BOUNDS, "atomic", "atomicAdd(data[BUG ? 128 : 127], 1); // <- here")
negative_index = shader(BOUNDS, "negative", "uint x = data[int(ME) - int(BUG)]; // <- here")
store_past_an_image = shader(
    BOUNDS,
    r"texel \(64,0\) of picture in image",
    """uvec4 x = imageLoad(picture, ivec2(-1));
    imageStore(picture, ivec2((BUG ? 64 : 63) - LID, GROUP), x); // <- here""",
    "robustImageAccess",
    top=IMAGE,
    extra=image,
)
store_past_an_image_that_is_filled = shader(
    BOUNDS,
    r"texel \(64,0\) of picture",
    "imageStore(picture, ivec2(ME % 128 + uint(BUG), ME / 128), uvec4(1)); // <- here",
    top=IMAGE,
    extra=image,
    groups=4,
)
load_past_an_image = shader(
    BOUNDS,
    "read of texel",
    "data[ME] = imageLoad(picture, ivec2(LID, BUG ? 2 : 1)).x; // <- here",
    top=IMAGE,
    extra=image,
)
store_past_the_samples = shader(
    BOUNDS,
    "no such texel or sample",
    "imageStore(picture, ivec2(LID, GROUP), BUG ? 4 : 3, vec4(1)); // <- here",
    "shaderStorageImageMultisample",
    top="layout(binding = 1, rgba8) uniform image2DMS picture;",
    extra=lambda device, bug: Image(device, "R8G8B8A8_UNORM", (64, 2), samples=4).descriptor(),
)
fetch_past_the_levels = shader(
    BOUNDS,
    "no such texel at that level",
    "data[ME] = texelFetch(picture, ivec2(0), BUG ? 2 : 1).x; // <- here",
    top="layout(binding = 1) uniform usampler2D picture;",
    extra=two_levels,
)
past_the_push_constant_range = shader(
    BOUNDS,
    "range ends at 8",
    "data[ME] = values[ME % 4]; // <- here",
    top="layout(push_constant) uniform Push { uint values[4]; };",
    push=lambda device, bug: bytes(8 if bug else 16),
)
past_a_descriptor_array = shader(
    BOUNDS,
    "parts: index 2 is outside its 2",
    "data[ME] = parts[GROUP + uint(BUG)].word; // <- here",
    *("shaderStorageBufferArrayDynamicIndexing", "robustBufferAccess", "robustBufferAccess2"),
    top="layout(binding = 1) buffer Part { uint word; } parts[2];",
    extra=lambda device, bug: [Buffer(device, 4).descriptor()] * 2,
)
past_a_local_array = shader(
    BOUNDS,
    "index 4 is outside its 4",
    "uint few[4] = uint[](1, 2, 3, 4);\ndata[ME] = few[ME % (BUG ? 5 : 4)]; // <- here",
)
past_a_vector = shader(
    BOUNDS, "vector of 3", "data[ME] = (gl_GlobalInvocationID + 1)[ME % (BUG ? 4 : 3)]; // <- here"
)
past_a_member_array_into_its_neighbour = shader(
    BOUNDS,
    r"items\[\].weights: index 2",
    "data[ME] = items[0].weights[LID % (BUG ? 3 : 2)]; // <- here",
    *("robustBufferAccess", "robustBufferAccess2"),
    top="struct Item { uint weights[2], bias; }; layout(binding = 1) buffer I { Item items[]; };",
    extra=lambda device, bug: np.zeros(6, np.uint32),
)
stray_shared_store_is_not_also_uninitialized = shader(
    BOUNDS,
    "shared tile: index 64",
    "tile[LID + uint(BUG)] = 1; // <- here\nbarrier();\ndata[ME] = tile[LID] + 1;",
    top="shared uint tile[64];",
)
stray_local_store_is_not_also_uninitialized = shader(
    BOUNDS,
    "index 4",
    """uint few[4];
    for (uint n = 0; n < 4; n++) few[n + uint(BUG)] = n; // <- here
    data[ME] = few[0] + 1;""",
)
stray_divisor_is_not_also_a_division_by_zero = shader(
    BOUNDS,
    "read",
    "data[ME] = 100 / other[LID + uint(BUG)]; // <- here",
    top=OTHER,
    extra=lambda device, bug: np.ones(64, np.uint32),
)
stray_index_is_not_a_second_overrun = shader(
    BOUNDS,
    "read of other",
    """uint slot = other[LID + uint(BUG)] - 1; // <- here
    data[ME + 1000 * slot] = 1;""",
    top=OTHER,
    extra=lambda device, bug: np.ones(64, np.uint32),
)
zero_from_robustness2_is_a_real_divisor = shader(
    UNDEFINED,
    "by zero",
    "data[ME] = 100 / (data[500] + uint(!BUG)); // <- here",
    *("robustBufferAccess", "robustBufferAccess2"),
)
wild_address = shader(
    BOUNDS,
    "no allocation",
    "words.at[ME + (BUG ? 100000 : 0)] = 1; // <- here",
    "bufferDeviceAddress",
    top=POINTER,
    push=lambda device, bug: address(device, free=False),
)
freed_address = shader(
    BOUNDS, "freed", "data[ME] = words.at[ME];", "bufferDeviceAddress", top=POINTER, push=address
)


@scenes.scene(BOUNDS, "never written", "nullDescriptor")
def unwritten_descriptor_but_not_a_null_one(device, bug):
    data = Buffer(device, 512).descriptor()
    code = compiled(PRELUDE + OTHER + "void main() { data[ME] = other[0]; other[1] = 0; }")
    null = vk.VkDescriptorBufferInfo(None, 0, vk.VK_WHOLE_SIZE)
    pipeline = Pipeline(device, code, {0: data, 1: vulkan.Descriptor(data.type, data.member, null)})
    if bug:
        size = vk.VkDescriptorPoolSize(data.type, 2)
        pool = device.create("DescriptorPool", maxSets=1, pPoolSizes=[size])
        info = vk.VkDescriptorSetAllocateInfo(
            descriptorPool=pool, pSetLayouts=pipeline.sets.layouts
        )
        pipeline.sets.handles = list(vk.vkAllocateDescriptorSets(device.handle, info))
    with device.execute() as commands:
        pipeline.dispatch(commands)


@scenes.scene(BOUNDS, r"words\[500\]", "robustBufferAccess")
def robust_load_that_reaches_an_attachment(device, bug):
    block = "layout(binding = 0) readonly buffer Words { uint words[]; };"
    code = fragment(f"result = vec4(words[{500 if bug else 0}]);", block)
    words = Buffer(device, np.zeros(4, np.uint32))
    Canvas(device).draw(COVER, shader=code, bindings={0: words.descriptor()})


@scenes.scene(BOUNDS, r"data\[500\]", "robustBufferAccess", "pipelineRobustness")
def load_in_a_pipeline_that_disables_robustness(device, bug):
    code = compiled(f"{PRELUDE}shared uint tile[64]; void main() {{ tile[LID] = data[500]; }}")
    pipeline = Pipeline(device, code, {0: Buffer(device, np.zeros(4, np.uint32)).descriptor()})
    behavior = vk.VK_PIPELINE_ROBUSTNESS_BUFFER_BEHAVIOR_DISABLED_EXT if bug else 0
    info = vk.VkComputePipelineCreateInfo(
        pNext=vk.VkPipelineRobustnessCreateInfoEXT(storageBuffers=behavior),
        stage=Stage(code).create_info(device, "compute"),
        layout=pipeline.layout,
    )
    pipeline.handle = device.create_pipeline("ComputePipeline", info)
    with device.execute() as commands:
        pipeline.dispatch(commands)

"""Scenes of `uninitialized`."""

import numpy as np

from tests.vkscope.tools.check import scenes
from tests.vkscope.tools.check.mistakes.writing import (
    BALLOT,
    IMAGE,
    OTHER,
    PRELUDE,
    UNINITIALIZED,
    compiled,
    shader,
)
from vkscope.cts_subset import harness as vulkan
from vkscope.cts_subset.harness import Buffer, Image, Pipeline, vk


def unwritten_buffer(device, bug):
    """Only its first half is written, by the device."""
    buffer = Buffer.__new__(Buffer)
    buffer.handle = device.create("Buffer", size=1024, usage=vulkan.resources.BUFFER_USAGE)
    vk.vkBindBufferMemory(device.handle, buffer.handle, device.allocate(1024), 0)
    with device.execute() as commands:
        vk.vkCmdFillBuffer(commands, buffer.handle, 0, 512, 0)
    return buffer.descriptor()


def half_written_texture(device, bug):
    made = Image(device, "R32_SFLOAT", (2, 1), vk.VK_IMAGE_USAGE_SAMPLED_BIT)
    source, region = Buffer(device, np.ones(1, np.float32)), made.region(0)
    region.imageExtent.width = 1
    with device.execute() as commands:
        vk.vkCmdCopyBufferToImage(commands, source.handle, made.handle, 1, 1, [region])
    return made.descriptor(vulkan.resources.Sampler(device))


variable_decides_a_branch = shader(
    UNINITIALIZED,
    "from limit decides a branch",
    """uint limit; // <- here
    if (LID > 0) limit = 3;
    if ((BUG || LID > 0) && limit > 1) data[ME] = 1; // <- here""",
)
variable_decides_an_address = shader(
    UNINITIALIZED,
    "from slot decides an address",
    "if (!BUG) slot = ME;\ndata[slot] = 1; // <- here",
    top="uint slot; // <- here",
)
copied_padding_may_reach_a_buffer = shader(
    UNINITIALIZED,
    "reaches a buffer",
    "uvec2 pair;\npair.x = 1;\npairs[ME] = BUG ? pair + 1 : pair; // <- here",
    top="layout(binding = 1) buffer Pairs { uvec2 pairs[]; };",
    extra=lambda device, bug: np.zeros(256, np.uint32),
)
uninitialized_divisor_is_only_that = shader(
    UNINITIALIZED, "from count", "uint count;\nif (!BUG) count = 2;\ndata[ME] = ME / count;"
)
local_is_fresh_in_each_call = shader(
    UNINITIALIZED,
    "from sum",
    "for (uint n = 0; n < 2; n++) data[ME] = next(n == 0 || !BUG); // <- here",
    top="uint next(bool reset) { uint sum; if (reset) sum = 0; return sum + 1; }",
)
shared_counter = shader(
    UNINITIALIZED,
    "shared total",
    """if (!BUG && LID == 0) total = 0;
    barrier();
    atomicAdd(total, 1);
    barrier();
    data[ME] = total; // <- here""",
    top="shared uint total; // <- here",
)
unwritten_device_memory = shader(
    UNINITIALIZED,
    r"from other in buffer \d+ reaches",
    """uint far = other[128 + ME]; // <- here
    data[ME] = other[ME] + (BUG ? far : 0); // <- here""",
    top=OTHER,
    extra=unwritten_buffer,
)
atomic_on_unwritten_memory = shader(
    UNINITIALIZED,
    "atomic",
    "atomicExchange(other[128 + ME], 0);\natomicAdd(other[(BUG ? 192 : 128) + ME], 1); // <- here",
    top=OTHER,
    extra=unwritten_buffer,
    groups=1,
)
undefined_value_copied_through_a_buffer = shader(
    UNINITIALIZED,
    "from spare",
    """uint spare; // <- here
    if (!BUG) spare = 0;
    other[ME] = spare;
    data[ME] = other[ME] + 1; // <- here""",
    top=OTHER,
    extra=unwritten_buffer,
)
bool_that_passes_through_a_call = shader(
    UNINITIALIZED,
    "from items .* decides a branch",
    """fill(items[64 + LID]); // <- here
    if (BUG && items[64 + LID].is_set) data[ME] = 1; // <- here""",
    top="""struct Item { uint word; bool is_set; };
    layout(binding = 1) buffer Items { Item items[]; };
    void fill(inout Item item) { item.word = 1; }""",
    extra=unwritten_buffer,
    groups=1,
)
bit_reader_that_fetches_ahead = shader(
    UNINITIALIZED,
    "from other",
    """uint cache = other[127] << 24, valid = 8;
    cache |= other[128] >> valid;
    data[ME] = cache >> 28;
    cache <<= valid / 2;
    data[ME] += (BUG ? other[128] : cache) >> 28; // <- here""",
    top=OTHER,
    extra=unwritten_buffer,
)
branch_that_only_chooses_a_value = shader(
    UNINITIALIZED,
    "from shared tile reaches a buffer",
    """if (LID < 60) tile[LID] = LID;
    barrier();
    uint sum = tile[LID], inverse = sum == 0 ? 0 : 1000 / sum;
    if (LID < (BUG ? 61 : 60)) data[ME] = inverse; // <- here""",
    top="shared uint tile[64];",
)
branch_that_chooses_for_a_ballot = shader(
    UNINITIALIZED,
    "from shared tile decides a branch",
    """if (LID < (BUG ? 60 : 64)) tile[LID] = LID;
    barrier();
    uint sum = tile[LID], inverse = sum == 0 ? 0 : 1000 / sum; // <- here
    data[ME] = subgroupBallot(inverse > 20).x;""",
    top=f"{BALLOT}\nshared uint tile[64];",
)
mask_of_unwritten_flags = shader(
    UNINITIALIZED,
    "from other",
    """uint mask = 0;
    for (uint n = 0; n < 4; n++) mask |= other[(BUG ? 125 : 124) + n] << n; // <- here
    data[ME] = mask; // <- here""",
    top=OTHER,
    extra=unwritten_buffer,
)
unwritten_texel = shader(
    UNINITIALIZED,
    "picture in image",
    """uvec4 texel;
    texel.x = 1;
    if (!BUG) imageStore(picture, ivec2(LID, GROUP), texel + 1);
    data[ME] = imageLoad(picture, ivec2(LID, GROUP)).x + 1; // <- here""",
    top=IMAGE,
    extra=lambda device, bug: Image(device, "R32_UINT", (64, 2)).descriptor(),
)

sampled_texel = shader(
    UNINITIALIZED,
    "from image picture",
    "data[ME] = uint(textureLod(picture, vec2(BUG ? 0.75 : 0.25), 0).x); // <- here",
    top="layout(binding = 1) uniform sampler2D picture;",
    extra=half_written_texture,
)


@scenes.scene(UNINITIALIZED, "from push-constant second")
def push_constant_that_was_never_set(device, bug):
    source = "layout(push_constant) uniform Push { uint first, second; };"
    source += "void main() { data[ME] = LID == 0 ? first : second; }"
    bindings = {0: Buffer(device, 256).descriptor()}
    pipeline = Pipeline(device, compiled(PRELUDE + source), bindings, push_size=8)
    with device.execute() as commands:
        pipeline.dispatch(commands, push=bytes(4 if bug else 8))

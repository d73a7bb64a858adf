"""Each shader has a mistake if BUG is true, and otherwise tempts a false alarm."""

import functools
import re
from pathlib import Path

import numpy as np
import pytest

from tests import harness
from tests.vkscope.tools.check import scenes
from vkscope.cts_subset import harness as vulkan
from vkscope.cts_subset.harness import Buffer, Image, Pipeline, vk

BOUNDS, RACE, UNINITIALIZED = "out-of-bounds", "data-race", "uninitialized"
DIVERGENCE, UNDEFINED = "barrier-divergence", "undefined-result"
PRELUDE = """#version 460
#extension GL_KHR_shader_subgroup_shuffle_relative : require
#extension GL_KHR_shader_subgroup_shuffle : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_shader_8bit_storage : require
layout(local_size_x = 64) in;
layout(constant_id = 0) const bool BUG = false;
layout(binding = 0) coherent buffer Data { uint data[]; };
#define ME gl_GlobalInvocationID.x
#define LID gl_LocalInvocationID.x
#define GROUP gl_WorkGroupID.x
#define ACQUIRE(x, scope) atomicLoad(x, scope, gl_StorageSemanticsBuffer, gl_SemanticsAcquire)
#define RELEASE(x, scope) atomicStore(x, 1u, scope, gl_StorageSemanticsBuffer, gl_SemanticsRelease)
"""


@functools.cache
def compiled(source):
    return vulkan.compile_glsl(source, "vulkan1.2", "-g")


def shader(kind, message, body, *requirements, groups=2, extra=None, push=None, top=""):
    """`data` has 128 zeros. `extra` makes binding 1, and `push` the push constants."""

    @scenes.scene(kind, message, *requirements)
    def run(device, bug):
        resources = [np.zeros(128, np.uint32), *([extra(device, bug)] if extra else [])]
        pushed = push(device, bug) if push else b""
        code, options = compiled(run.source), {"specialization": {0: bug}}
        vulkan.run(device, code, *resources, groups=groups, push=pushed, **options)

    run.source = f"{PRELUDE}{top}\nvoid main() {{\n{body}\n}}"
    return run


def image(device, bug):
    made = Image(device, "R32_UINT", (64, 2))
    made.write(np.zeros((2, 64), np.uint32))
    return made.descriptor()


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


def address(device, free):
    buffer = Buffer(device, np.zeros(128, np.uint32))
    pushed = np.uint64(buffer.address).tobytes()
    if free:
        device.destroy(buffer.memory)
    return pushed


IMAGE = "layout(binding = 1, r32ui) coherent uniform uimage2D picture;"
OTHER = "layout(binding = 1) coherent buffer Other { uint other[]; };"
POINTER = """layout(buffer_reference, buffer_reference_align = 4) buffer Words { uint at[]; };
layout(push_constant) uniform Push { Words words; };"""
MODEL = "vulkanMemoryModel", "vulkanMemoryModelDeviceScope"

load_past_a_range = shader(
    BOUNDS,
    r"read of data\[128\] in buffer \d+: 4 bytes at offset 512, and the range has 512",
    "uint x = data[BUG ? 128 : 127]; // <- here",
)
robust_load = shader(BOUNDS, "read", "uint x = data[BUG ? 128 : 127];", "robustBufferAccess")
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
load_past_an_image = shader(
    BOUNDS,
    "read of texel",
    "data[ME] = imageLoad(picture, ivec2(LID, BUG ? 2 : 1)).x; // <- here",
    top=IMAGE,
    extra=image,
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


buffer_race_in_a_workgroup = shader(
    RACE,
    r"data\[\d+\] in buffer",
    """data[ME] = ME; // <- here
    memoryBarrierBuffer();
    if (!BUG) barrier();
    uint x = data[ME ^ 63]; // <- here""",
)
subgroup_barrier_does_not_span_subgroups = shader(
    RACE,
    "shared tile",
    "tile[LID] = 1; // <- here\nsubgroupBarrier();\ndata[ME] = tile[LID ^ (BUG ? 32 : 1)];",
    top="shared uint tile[64];",
)
early_read_is_not_also_uninitialized = shader(
    RACE,
    "shared flag",
    """if (BUG && LID == 5) data[ME] = flag + 1; // <- here
    if (LID == 0) flag = 1; // <- here
    barrier();
    data[ME] = flag + 1;""",
    top="shared uint flag;",
)
writer_among_many_readers = shader(
    RACE,
    "write after the read",
    """uint x = data[GROUP]; // <- here
    if (!BUG) { memoryBarrierBuffer(); barrier(); }
    if (LID == 63) data[GROUP] = x + 1; // <- here""",
)
race_between_distant_batches = shader(
    RACE,
    r"data\[0\]",
    "if (ME == 0) data[0] = 1; // <- here\nif (ME == 99999) data[1] = data[BUG ? 0 : 2];",
    groups=1600,
)
image_race = shader(
    RACE,
    "texel",
    "imageStore(picture, ivec2(LID, BUG ? 0 : GROUP), uvec4(ME)); // <- here",
    top=IMAGE,
    extra=image,
)
neighbouring_bytes = shader(
    RACE,
    "bytes",
    "bytes[ME] = uint8_t(1); // <- here\nif (BUG) data[ME] = uint(bytes[ME ^ 1]); // <- here",
    "storageBuffer8BitAccess",
    top="layout(binding = 1) buffer Bytes { uint8_t bytes[]; };",
    extra=lambda device, bug: np.zeros(128, np.uint8),
)
aliased_bindings = shader(
    RACE,
    "read after the write",
    "data[ME] = 1; // <- here\nuint x = alias[BUG ? ME ^ 1 : ME]; // <- here",
    top="layout(binding = 0) readonly buffer Alias { uint alias[]; };",
)
atomic_mixed_with_a_plain_read = shader(
    RACE,
    "read after the atomic",
    """atomicAdd(data[GROUP], 1); // <- here
    if (!BUG) { memoryBarrierBuffer(); barrier(); }
    uint x = data[GROUP]; // <- here""",
)
atomic_of_too_narrow_a_scope = shader(
    RACE,
    "atomic after the other atomic",
    "atomicAdd(data[BUG ? 0 : GROUP], 1, gl_ScopeWorkgroup, 0, 0); // <- here",
    *MODEL,
)
write_after_the_release = shader(
    RACE,
    r"data\[1\]",
    """if (ME == 0) {
        data[1] = 1;
        RELEASE(data[0], gl_ScopeDevice);
        if (BUG) data[1] = 2; // <- here
    }
    if (ME == 64 && ACQUIRE(data[0], gl_ScopeDevice) == 1) data[2] = data[1]; // <- here""",
    *MODEL,
)
release_of_too_narrow_a_scope = shader(
    RACE,
    r"data\[1\]",
    """if (ME == 0) { data[1] = 1; RELEASE(data[0], gl_ScopeWorkgroup); }
    if (ME == (BUG ? 64 : 63) && ACQUIRE(data[0], gl_ScopeWorkgroup) == 1) data[2] = data[1];""",
    *MODEL,
)
acquire_of_another_flag = shader(
    RACE,
    r"data\[1\]",
    """if (ME == 0) { data[1] = 1; RELEASE(data[0], gl_ScopeDevice); }
    if (ME == 1) RELEASE(data[3], gl_ScopeWorkgroup);
    if (ME == 64) { ACQUIRE(data[BUG ? 4 : 0], gl_ScopeDevice); data[2] = data[1]; }""",
    *MODEL,
)
chain_of_releases = shader(
    RACE,
    r"data\[100\]",
    """if (LID != 0) return;
    if (GROUP == 0) data[100] = 7; // <- here
    else while (atomicAdd(data[GROUP - 1], 0) == 0) {}
    if (!BUG || GROUP != 0) memoryBarrierBuffer();
    if (GROUP == 3) data[101] = data[100]; // <- here
    atomicExchange(data[GROUP], 1);""",
    groups=4,
)
last_workgroup_gathers = shader(
    RACE,
    "read after the write",
    """other[ME] = ME; // <- here
    if (!BUG) memoryBarrierBuffer();
    barrier();
    if (LID == 0) is_last = atomicAdd(data[0], 1) == gl_NumWorkGroups.x - 1;
    barrier();
    memoryBarrierBuffer();
    if (is_last) data[1 + LID] = other[LID] + other[64 + LID]; // <- here
    if (is_last && LID == 0) data[0] = 0;""",
    top=OTHER + "shared bool is_last;",
    extra=lambda device, bug: np.zeros(192, np.uint32),
    groups=3,
)
lock = shader(
    RACE,
    r"data\[1\]",
    """for (bool done = LID > 3; !done;) {
        if (atomicCompSwap(data[0], 0, 1) == 0) {
            if (!BUG) memoryBarrierBuffer();
            data[1] += 1; // <- here
            memoryBarrierBuffer();
            atomicExchange(data[0], 0);
            done = true;
        }
    }""",
    groups=3,
)
memory_barrier_does_not_wait_for_atomics = shader(
    RACE,
    "read after the atomic",
    """if (LID == 0) total = 0;
    barrier();
    atomicAdd(total, 1); // <- here
    memoryBarrierShared();
    if (!BUG) barrier();
    if (LID == 0) data[GROUP] = total; // <- here""",
    top="shared uint total;",
)
only_the_last_to_count_has_heard_from_all = shader(
    RACE,
    "read after the write",
    """other[ME] = 1; // <- here
    memoryBarrierBuffer();
    uint ticket = atomicAdd(data[0], 1);
    memoryBarrierBuffer();
    if (ticket == (BUG ? 100 : 127)) data[1] = other[5] + other[120]; // <- here""",
    top=OTHER,
    extra=lambda device, bug: np.zeros(128, np.uint32),
)
bare_condition_has_its_own_line = shader(
    RACE,
    "shared done",
    """if (LID == 0) done = true; // <- here
    if (!BUG) barrier();
    if (done) // <- here
        data[ME] = 1;""",
    top="shared bool done;",
)
same_value_writes = shader(RACE, "other write", "data[BUG ? 0 : ME] = 7; // <- here")
different_value_writes = shader(RACE, "other write", "data[BUG ? 0 : ME] = uint(ME == 70);")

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
    source += "void main() { data[ME] = first + second; }"
    bindings = {0: Buffer(device, 256).descriptor()}
    pipeline = Pipeline(device, compiled(PRELUDE + source), bindings, push_size=8)
    with device.execute() as commands:
        pipeline.dispatch(commands, push=bytes(4 if bug else 8))


barrier_in_an_uneven_loop = shader(
    DIVERGENCE,
    "only 32 of",
    "for (uint n = 0; n <= (BUG ? LID : GROUP) % 2; n++) barrier(); // <- here",
)
barriers_on_both_sides_are_only_that = shader(
    DIVERGENCE,
    "only 32 of",
    """if ((BUG ? LID : GROUP) % 2 == 0) { tile[LID] = 1; barrier(); data[ME] = tile[LID ^ 1] + 1; }
    else { tile[LID] = 2; barrier(); data[ME] = tile[LID ^ 1] + 1; }""",
    top="shared uint tile[64];",
)

division_overflow = shader(
    UNDEFINED,
    "most negative",
    "int unused = (int(data[ME]) + (BUG ? 1 << 31 : 1 << 30)) / -1; // <- here",
)
conversion_out_of_range = shader(
    UNDEFINED,
    "conversion",
    """float x = float(LID) * 1e8;
    uint n = uint(x); // <- here
    data[ME] = mix(n, 0u, !BUG && x > 4e9); // <- here""",
)
shuffle_from_an_inactive_lane = shader(
    UNDEFINED,
    "shuffle",
    """if (LID % 2 == 1) return;
    uint x = subgroupShuffleXor(ME, BUG ? 1 : 2); // <- here
    uint above = subgroupShuffleUp(x, 2);
    if (gl_SubgroupInvocationID >= 2) x += above;
    data[ME] = x; // <- here""",
)
shuffle_from_past_the_subgroup = shader(
    UNDEFINED,
    "shuffle",
    """uint x = ME;
    for (uint n = gl_SubgroupSize / 2; n > 0; n /= 2) x += subgroupShuffleDown(x, n); // <- here
    if (gl_SubgroupInvocationID == uint(BUG)) data[ME] = x; // <- here""",
)


@scenes.scene(UNDEFINED, "OpUnreachable")
def unreachable(device, bug):
    source = """OpCapability Shader
        OpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %main "main"
        OpExecutionMode %main LocalSize 1 1 1
        OpDecorate %bug SpecId 0
        %void = OpTypeVoid
        %bool = OpTypeBool
        %bug = OpSpecConstantFalse %bool
        %signature = OpTypeFunction %void
        %main = OpFunction %void None %signature
        %entry = OpLabel
        OpSelectionMerge %end None
        OpBranchConditional %bug %never %end
        %never = OpLabel
        OpUnreachable
        %end = OpLabel
        OpReturn
        OpFunctionEnd"""
    vulkan.run(device, source, specialization={0: bug})


def from_files(mistaken):
    """A pair in bugs/, run as examples/dispatch.c would run it."""

    def header(path):
        return dict(re.findall(r"^// (\w+): (.*)$", path.read_text(), re.MULTILINE))

    @scenes.scene(header(mistaken)["expect"], "")
    def run(device, bug):
        path = mistaken if bug else Path(str(mistaken).replace(".bug.", ".ok."))
        arrays = np.arange(1000, dtype=np.uint32), np.zeros(1000, np.uint32)
        vulkan.run(device, compiled(path.read_text()), *arrays, groups=int(header(path)["groups"]))

    run.source = mistaken.read_text()
    return run


for each in sorted(Path(__file__).with_name("bugs").glob("*.bug.comp")):
    globals()[each.name.partition(".")[0]] = from_files(each)
SCENES = scenes.scenes_in(globals())


@pytest.fixture(scope="module")
def results():
    return scenes.play(__file__)


@pytest.mark.parametrize("name", SCENES)
def test_the_mistake_is_found_and_its_twin_passes(results, name):
    scenes.judge(SCENES[name], *results[name])


def test_verdicts_need_neither_page_tracking_nor_one_subgroup_size():
    names = ("cross_workgroup_sum", "subgroup_reduction", "unwritten_device_memory")
    results = scenes.play(__file__, names=names, VKSCOPE_PAGE_TRACKING=0, VKSCOPE_SUBGROUP_SIZE=8)
    for name in names:
        scenes.judge(SCENES[name], *results[name])


def test_a_robust_load_says_that_robustness_is_on(results):
    assert "robustBufferAccess is on" in results["robust_load"][1][0]["advice"]


def test_options_silence_only_what_they_name():
    options = dict.fromkeys(("notes", "ignore_robust_loads", "ignore_same_value_writes"), True)
    silenced = "robust_load", "same_value_writes"
    kept = "load_past_a_range", "different_value_writes"
    results = scenes.play(__file__, options, (*silenced, *kept, "store_under_robustness2"))
    assert [results[name] for name in silenced] == [[[], []]] * 2
    for name in kept:
        scenes.judge(SCENES[name], *results[name])
    correct, mistaken = results["store_under_robustness2"]
    assert [each["is_note"] for each in correct] == [True]
    assert [each["is_note"] for each in mistaken] == [True, False]


@pytest.mark.parametrize("path", sorted(harness.KERNELS.glob("*.comp")), ids=lambda x: x.stem)
def test_the_example_kernels_are_clean(path):
    import vkscope

    words = int(re.search(r"words: (\d+)", path.read_text())[1])
    source = np.random.default_rng(0).random(words, np.float32)
    if "fill: index" in path.read_text():
        source = np.arange(words, dtype=np.uint32)
    checker, result = vkscope.Checker(), np.zeros(4 * words, np.uint8)
    vkscope.Kernel(path, plugins=[checker]).dispatch(source.view(np.uint8), result, groups=3)
    assert result.any()
    assert checker.findings == []

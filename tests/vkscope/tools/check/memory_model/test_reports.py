"""Shaders that lack one link each, and the same with it. The verdicts are model-labelled."""

import re

import numpy as np
import pytest

import vkscope
from vkscope.cts_subset.harness import compile_glsl
from vkscope.runtime.observation.detection import prepared
from vkscope.tools.check.memory_model import accesses, detector, history

HEAD = """#version 460
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
layout(local_size_x = 16) in;
layout(constant_id = 0) const bool BUG = false;
layout(binding = 0) coherent buffer Flags { uint flags[]; };
layout(binding = 1) coherent buffer Data { uint data[]; };
layout(binding = 1) buffer Cached { uint cached[]; };
layout(binding = 2, r32ui) coherent uniform uimage1D picture;
layout(binding = 3) coherent buffer Twin { uint twin[]; };
shared uint tile[16];
#define ME gl_GlobalInvocationID.x
#define LID gl_LocalInvocationID.x
#define GROUP gl_WorkGroupID.x
#define GROUPS gl_NumWorkGroups.x
#define BUFFER gl_StorageSemanticsBuffer
#define IMAGE gl_StorageSemanticsImage
#define WIDE gl_ScopeQueueFamily
#define NEAR gl_ScopeWorkgroup
#define RELEASE gl_SemanticsRelease
#define ACQUIRE gl_SemanticsAcquire
#define AVAILABLE (RELEASE | gl_SemanticsMakeAvailable)
#define VISIBLE (ACQUIRE | gl_SemanticsMakeVisible)
#define SIGNAL(n, scope, classes, how) atomicStore(flags[n], 1u, scope, classes, how)
#define AWAIT(n, scope, classes, how) while (atomicLoad(flags[n], scope, classes, how) == 0u) {}
"""
VULKAN = """#pragma use_vulkan_memory_model
layout(binding = 1) nonprivate buffer Open { uint open[]; };
layout(binding = 1) workgroupcoherent buffer Near { uint near[]; };
"""
DXC, NAGA, SLANG = 14 << 16, 28, 40 << 16


def compiled(body, head="", generator=None):
    source = f"{HEAD}{head}void main() {{ uint x = 0;\n#line 1\n{body}\n}}"
    code = bytearray(compile_glsl(source, "vulkan1.2", "-g"))
    if generator:
        code[8:12] = generator.to_bytes(4, "little")
    return bytes(code)


def findings(code, bug=False, groups=2, **options):
    checker = vkscope.Checker(only=["data-race"], **options)
    kernel = vkscope.Kernel(code, plugins=[checker], specialization={0: bug}, subgroup_size=4)
    flags, data, picture = np.zeros((3, 32 * groups + 64), np.uint32)
    arrays = {0: flags, 1: data, 2: picture[:128], 3: data}
    used = {each.binding[1] for each in kernel.shader.symbols.values() if each.binding}
    kernel.dispatch(bindings={each: arrays[each] for each in used}, groups=groups)
    return checker.findings


def judge(code, advice):
    assert findings(code) == []
    found = findings(code, bug=True)
    assert found and all(re.fullmatch(advice, each.advice) for each in found), found


GLSL450 = {
    "coherent": (
        """if (BUG) cached[ME] = 1; else data[ME] = 1;
        memoryBarrierBuffer(); barrier();
        x = data[ME ^ 15];""",
        "the memory is not coherent, .*: declare the variable coherent",
    ),
    "each_workgroup_gets_its_turn_at_a_try_lock": (
        """if (LID != 0 || atomicCompSwap(flags[0], 0, 1) != 0) return;
        memoryBarrierBuffer();
        if (BUG) cached[0] += 1; else data[0] += 1;
        memoryBarrierBuffer();
        atomicExchange(flags[0], 0);""",
        "the memory is not coherent, .*",
    ),
    "barrier_orders_only_shared_memory": (
        """data[ME] = 1;
        if (!BUG) memoryBarrierBuffer();
        barrier();
        x = data[ME ^ 15];""",
        r"the barrier at line 3 must order buffers too: put memoryBarrierBuffer\(\) before it",
    ),
    "fence_of_another_storage_class": (
        """imageStore(picture, int(ME), uvec4(1));
        if (BUG) memoryBarrierBuffer(); else groupMemoryBarrier();
        barrier();
        x = imageLoad(picture, int(ME ^ 15)).x;""",
        r"the barrier at line . must order images too: .*memoryBarrierImage\(\).*",
    ),
    "fence_by_the_writer_alone": (
        """if (LID == 3) data[GROUP] = 1;
        if (LID == (BUG ? 4 : 3)) memoryBarrierBuffer();
        barrier();
        x = data[GROUP];""",
        "the barrier at line 3 must order buffers too: .*",
    ),
    "subgroup_barrier_orders_those_who_reach_it": (
        """if (LID % 4 != 3) { data[ME] = 1; subgroupBarrier(); }
        if (LID % 4 == (BUG ? 3 : 2)) x = data[ME - 1];""",
        r"a memoryBarrierBuffer\(\) and barrier\(\) between line 1 and line 2 would order them",
    ),
    "any_barrier_completes_a_read": (
        """tile[LID] = cached[ME ^ 15];
        if (!BUG) barrier();
        cached[ME] = tile[LID];""",
        ".* between line 1 and line 3 would order them",
    ),
    "release": (
        """if (ME == 0) { data[0] = 1; if (!BUG) memoryBarrierBuffer();
            atomicExchange(flags[0], 1); }
        if (ME == 16) { while (atomicOr(flags[0], 0) == 0) {}
            memoryBarrierBuffer(); x = data[0]; }""",
        r"nothing releases the write: put memoryBarrierBuffer\(\) before the atomic at line 2",
    ),
    "release_by_all_before_the_barrier": (
        """data[ME] = 1;
        if (!BUG) memoryBarrierBuffer();
        barrier();
        if (LID == 0) tile[0] = atomicAdd(flags[0], 1);
        barrier(); memoryBarrierBuffer();
        if (tile[0] == 1) x = data[LID];""",
        r"nothing releases the write: put memoryBarrierBuffer\(\) before the barrier at line 3",
    ),
    "acquire": (
        """if (ME == 0) { data[0] = 1; memoryBarrierBuffer(); atomicExchange(flags[0], 1); }
        if (ME == 16) { while (atomicOr(flags[0], 0) == 0) {}
            if (!BUG) memoryBarrierBuffer(); x = data[0]; }""",
        r"nothing acquires for the read: put memoryBarrierBuffer\(\) after the atomic at line 2",
    ),
    "scope": (
        """if (ME == 0) { data[0] = 1;
            if (BUG) groupMemoryBarrier(); else memoryBarrier();
            atomicExchange(flags[0], 1); }
        if (ME == 16) { while (atomicOr(flags[0], 0) == 0) {} memoryBarrier(); x = data[0]; }""",
        r"the scope of the barrier at line 2 leaves out .*: use memoryBarrierBuffer\(\)",
    ),
    "the_last_ticket_may_reset_the_counter": (
        "if (atomicAdd(cached[0], 1) == (BUG ? 30 : 31)) cached[0] = 0;",
        ".* between the atomic and the write would order them",
    ),
    "an_ignored_value_orders_nothing": (
        """atomicAdd(data[GROUP], 1);
        if (!BUG) { memoryBarrierBuffer(); barrier(); }
        if (LID == 15) x = data[GROUP];""",
        ".* between line 1 and line 3 would order them",
    ),
    "the_last_ticket_may_reset_a_shared_counter": (
        """if (LID == 0) tile[0] = 0;
        barrier();
        if (atomicAdd(tile[0], 1) == (BUG ? 14 : 15)) tile[0] = 0;""",
        ".* between the atomic and the write would order them",
    ),
    "atomics_through_one_descriptor": (
        """if (BUG && ME == 20) atomicAdd(twin[0], 1); else atomicAdd(data[0], 1);
        atomicAdd(twin[1], 1);""",
        "nothing in a shader orders two descriptors of one memory: use only one",
    ),
    "one_descriptor": (
        """data[ME] = 1; x = twin[ME];
        memoryBarrierBuffer(); barrier();
        x = BUG ? twin[ME ^ 15] : data[ME ^ 15];""",
        "nothing in a shader orders two descriptors of one memory: use only one",
    ),
}
VULKAN_MODEL = {
    "non_private": (
        """if (ME == 0) { open[0] = 1; SIGNAL(0, WIDE, BUFFER, AVAILABLE); }
        if (ME == 16) { AWAIT(0, WIDE, BUFFER, VISIBLE); x = BUG ? cached[0] : open[0]; }""",
        "the read is private, .*: declare the variable coherent",
    ),
    "availability": (
        """if (ME == 0) { open[0] = 1;
            if (BUG) SIGNAL(0, WIDE, BUFFER, RELEASE); else SIGNAL(0, WIDE, BUFFER, AVAILABLE); }
        if (ME == 16) { AWAIT(0, WIDE, BUFFER, ACQUIRE); x = data[0]; }""",
        "the write is not made available .* queuefamilycoherent, or .*MakeAvailable.*",
    ),
    "visibility_chain": (
        """if (ME == 0) { data[0] = 1; SIGNAL(0, WIDE, BUFFER, RELEASE); }
        if (ME == 16) AWAIT(0, WIDE, BUFFER, ACQUIRE);
        if (ME == 16 && !BUG) memoryBarrier(WIDE, BUFFER, VISIBLE);
        controlBarrier(NEAR, NEAR, BUFFER, gl_SemanticsAcquireRelease);
        if (GROUP == 1) x = near[0];""",
        "the write is not made visible to the read: .* gl_SemanticsMakeVisible to the acquire.*",
    ),
    "a_coherent_read_serves_a_later_one": (
        """if (ME == 0) { data[0] = 1; SIGNAL(0, WIDE, BUFFER, RELEASE); }
        if (ME == 16) { AWAIT(0, WIDE, BUFFER, ACQUIRE); x = data[BUG ? 1 : 0]; x += open[0]; }""",
        "the write is not made visible .*",
    ),
    "storage_class_through_an_image_flag": (
        """if (ME == 0) { data[0] = 1; imageAtomicStore(picture, 0, 1u, WIDE, BUFFER, RELEASE); }
        if (ME == 16 && BUG) while (imageAtomicLoad(picture, 0, WIDE, IMAGE, ACQUIRE) == 0) {}
        if (ME == 16 && !BUG) while (imageAtomicLoad(picture, 0, WIDE, BUFFER, ACQUIRE) == 0) {}
        if (ME == 16) x = data[0];""",
        "the atomic at line 2 must order buffers too: add gl_StorageSemanticsBuffer .*",
    ),
    "a_store_ends_a_release_sequence": (
        """if (ME == 0) { data[0] = 1; SIGNAL(0, WIDE, BUFFER, RELEASE); }
        if (ME == 1) { if (BUG) SIGNAL(0, WIDE, 0, 0); else atomicAdd(flags[0], 1, WIDE, 0, 0); }
        if (ME == 16) { AWAIT(0, WIDE, BUFFER, ACQUIRE); x = data[0]; }""",
        "no atomic joins them: .*",
    ),
    "a_failed_exchange_has_semantics_of_its_own": (
        """if (ME == 0) { data[0] = 1; SIGNAL(0, WIDE, BUFFER, RELEASE); }
        if (ME == 16 && atomicCompSwap(flags[0], BUG ? 7 : 1, 2, WIDE, BUFFER, ACQUIRE, 0, 0) == 1)
            x = data[0];""",
        "nothing acquires for the read: give the atomic at line 2 gl_SemanticsAcquire and .*",
    ),
    "the_loser_of_an_exchange_reads_the_winner": (
        """if (GROUP == 1) return;
        data[LID] = 1;
        memoryBarrier(WIDE, BUFFER, RELEASE);
        uint winner = atomicCompSwap(flags[0], LID < 4 ? 99 : 0, LID + 1, WIDE, 0, 0, 0, 0);
        memoryBarrier(WIDE, BUFFER, ACQUIRE);
        if (LID == (BUG ? 2 : 9)) x = data[winner == 0 ? 4 : winner - 1];""",
        ".* between line 2 and line 6 would order them",
    ),
    "a_barrier_must_acquire_too": (
        """data[ME] = 1; memoryBarrierBuffer();
        barrier();
        if (!BUG) memoryBarrierBuffer();
        x = data[ME ^ 15];""",
        "the barrier at line 2 must order buffers too: with controlBarrier.*",
    ),
    "scope_of_an_atomic_load": (
        """if (ME == 0) atomicAdd(flags[0], 1, WIDE, 0, 0);
        if (ME == (BUG ? 16 : 1)) x = atomicLoad(flags[0], NEAR, 0, 0);""",
        "an atomic's scope leaves out the other invocation: .*",
    ),
    "atomic_scope": (
        "if (BUG) atomicAdd(flags[0], 1, NEAR, 0, 0); else atomicAdd(flags[0], 1, WIDE, 0, 0);",
        "an atomic's scope leaves out the other invocation: give both gl_ScopeQueueFamily",
    ),
}


@pytest.mark.parametrize("name", GLSL450)
def test_glsl450_names_the_missing_link(name):
    body, advice = GLSL450[name]
    judge(compiled(body), advice)


@pytest.mark.parametrize("name", [x for x in GLSL450 if x.startswith(("the_last", "atomics"))])
def test_a_dispatch_that_cannot_be_undone_gets_the_same_verdict(name, monkeypatch):
    monkeypatch.setattr(prepared, "is_affordable", lambda *_: False)
    body, advice = GLSL450[name]
    judge(compiled(body), advice)


def test_appending_behind_a_counter_needs_no_second_tier(monkeypatch):
    monkeypatch.setattr(prepared, "is_affordable", lambda *_: False)
    examined = []
    monkeypatch.setattr(detector.Races, "instrument", examined.append)
    head = "layout(binding = 1) buffer List { uint count; uint items[]; };\n"
    assert findings(compiled("items[atomicAdd(count, 1)] = ME;", head)) == []
    assert not examined


@pytest.mark.parametrize("name", VULKAN_MODEL)
def test_the_vulkan_model_names_the_missing_link(name):
    body, advice = VULKAN_MODEL[name]
    judge(compiled(body, VULKAN), advice)


EXCHANGE = """cached[ME] = 1;
    if (BUG) barrier(); else controlBarrier(NEAR, NEAR, BUFFER, gl_SemanticsAcquireRelease);
    x = cached[ME ^ 15];"""
HAND_OVER = """if (ME == 0) { if (BUG) cached[0] = 1; else data[0] = 1; memoryBarrierBuffer(); }
    if (LID == 0 && atomicAdd(flags[0], 1) == 1) { memoryBarrierBuffer(); x = data[0]; }"""


@pytest.mark.parametrize(
    ("generator", "barrier", "hand_over"),
    [
        (DXC, "DeviceMemoryBarrierWithGroupSync", "declare the variable globallycoherent"),
        (SLANG, "DeviceMemoryBarrierWithGroupSync", "declare the variable globallycoherent"),
        (
            NAGA,
            "storageBarrier",
            "keep the data itself in atomics, or use a dispatch for each step",
        ),
    ],
)
def test_other_languages_need_no_coherent_in_a_workgroup(generator, barrier, hand_over):
    judge(compiled(EXCHANGE, generator=generator), rf".* must order buffers too: add {barrier}\(\)")
    judge(compiled(HAND_OVER, generator=generator), f".*: {hand_over}")


def test_hlsl_through_glslang():
    source = """RWStructuredBuffer<uint> data : register(u1);
    [[vk::constant_id(0)]] const bool BUG = false;
    [numthreads(16, 1, 1)] void main(uint3 id : SV_DispatchThreadID) {
        data[id.x] = 1;
        if (!BUG) DeviceMemoryBarrierWithGroupSync();
        data[32 + id.x] = data[id.x ^ 15];
    }"""
    code = compile_glsl(source, "vulkan1.1", "-D", "-e", "main", "-g")
    judge(code, r"a DeviceMemoryBarrierWithGroupSync\(\) between line 4 and line 6 would .*")


LOOK_BACK = """if (LID == 0) tile[0] = atomicAdd(flags[0], 1);
    barrier();
    uint mine = tile[0];
    if (LID == 0 && mine > 0) while (atomicOr(flags[mine], 0) == 0) {}
    memoryBarrierBuffer(); barrier();
    data[16 * mine + LID] = mine > 0 ? data[16 * (mine - 1) + (LID ^ 15)] + data[LID] : 1;
    if (!BUG || mine != 70) memoryBarrierBuffer();
    barrier();
    if (LID == 0) atomicExchange(flags[mine + 1], 1);"""
LAST_TICKET = """data[ME] = 1;
    atomicAdd(flags[1], 1);
    if (!BUG || ME != 777) memoryBarrierBuffer();
    tile[LID] = atomicAdd(flags[0], 1);
    barrier(); memoryBarrierBuffer();
    if (tile[15] != 16 * GROUPS - 1) return;
    for (uint n = LID; n < 16 * GROUPS; n += 16) x += data[n];
    if (!BUG) x += flags[1];"""


@pytest.mark.parametrize(("body", "count"), [(LOOK_BACK, 16), (LAST_TICKET, 1)])
def test_one_slip_in_a_long_chain_is_found_and_the_same_twice(body, count):
    code = compiled(body)
    assert findings(code, groups=80) == []
    first, second = (findings(code, bug=True, groups=80) for _ in range(2))
    assert first[0].count == count
    assert [(x.message, x.locations, x.advice, x.count) for x in first] == [
        (x.message, x.locations, x.advice, x.count) for x in second
    ]


SHARED_BY_ALL = """x = data[0];
    if (!BUG || ME != 9) memoryBarrierBuffer();
    if (atomicAdd(flags[0], 1) == 31) { memoryBarrierBuffer(); data[0] = 1; }"""


def test_a_verdict_on_part_of_the_readers_says_so(monkeypatch):
    code = compiled(SHARED_BY_ALL)
    judge(code, "nothing releases the read: .*")
    monkeypatch.setattr(accesses, "MOST_SHARERS", 8)
    (note,) = findings(code, bug=True)
    assert note.is_note and "only some of the invocations" in note.message


def test_a_history_too_long_to_keep_is_a_finding(monkeypatch):
    monkeypatch.setattr(history, "MOST_BYTES", 1000)
    (finding,) = findings(compiled(SHARED_BY_ALL))
    assert not finding.is_note and "unchecked" in finding.message


def test_writes_of_one_value_may_be_allowed():
    code = compiled("""memoryBarrier(); atomicAdd(flags[0], 1);
        data[0] = BUG && ME == 20 ? 8 : 7;""")
    assert findings(code)
    assert findings(code, ignore_same_value_writes=True) == []
    assert findings(code, bug=True, ignore_same_value_writes=True)

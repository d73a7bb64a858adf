"""Scenes of `data-race`."""

import numpy as np

from tests.vkscope.tools.check.mistakes.writing import (
    IMAGE,
    MODEL,
    OTHER,
    RACE,
    image,
    shader,
)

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

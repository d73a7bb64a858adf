"""Which invocations a dispatch runs, and what each is told about itself."""

import math

import numpy as np

from vkscope.cts_subset import expect
from vkscope.cts_subset.case import case
from vkscope.cts_subset.cases.glsl import glsl
from vkscope.cts_subset.cases.operands import Array
from vkscope.cts_subset.harness import Buffer, Device, Pipeline, barrier, run, vk

MARK_GROUP = glsl(
    """
    uvec3 id = gl_WorkGroupID, count = gl_NumWorkGroups;
    results[id.z * 64 + id.y * 8 + id.x] += count.z * 100 + count.y * 10 + count.x;
    """,
    size=(1,),
)


def _grid(extent: Array) -> Array:
    """Every (x, y, z), with x changing fastest."""
    return np.indices([*extent[::-1]]).reshape(3, -1)[::-1].T


@case(
    lambda size, groups: [f"maxComputeWorkGroupInvocations>={math.prod(size)}"],
    size=[(1, 1, 1), (7, 1, 1), (3, 5, 2), (1, 2, 64), (32, 32, 1)],
    groups=[(1, 1, 1), (5, 3, 2)],
)
def built_ins(device: Device, size: tuple[int, ...], groups: tuple[int, ...]) -> None:
    body = """
        uvec3 id = gl_GlobalInvocationID, all = gl_NumWorkGroups * gl_WorkGroupSize;
        uint at = ((id.z * all.y + id.y) * all.x + id.x) * 7;
        for (int axis = 0; axis < 3; axis++) {
            results[at + axis] = gl_WorkGroupID[axis];
            results[at + 3 + axis] = gl_LocalInvocationID[axis];
        }
        results[at + 6] = gl_LocalInvocationIndex;
    """
    group, local = np.divmod(_grid(np.multiply(size, groups)), size)
    wanted = np.c_[group, local, local @ (1, size[0], size[0] * size[1])].astype(np.uint32)
    expect.equal(run(device, glsl(body, size=size), ~wanted, groups=groups)[0], wanted)


@case(way=("direct", "indirect", "base"), counts=[(3, 2, 4), (2, 0, 1)])
def group_counts(device: Device, way: str, counts: tuple[int, int, int]) -> None:
    """Indirect counts are read when the dispatch runs: here a command before it writes them."""
    marks, arguments = Buffer(device, np.zeros((8, 8, 8), np.uint32)), Buffer(device, 32)
    flags = vk.VK_PIPELINE_CREATE_DISPATCH_BASE_BIT * (way == "base")
    pipeline = Pipeline(device, MARK_GROUP, {0: marks.descriptor()}, flags=flags)
    base = (1, 5, 2) if way == "base" else (0, 0, 0)
    with device.execute() as commands:
        pipeline.bind(commands)
        if way == "indirect":
            for axis, count in enumerate(counts):
                vk.vkCmdFillBuffer(commands, arguments.handle, 12 + 4 * axis, 4, count)
            barrier(commands)
            vk.vkCmdDispatchIndirect(commands, arguments.handle, 12)
        elif way == "base":
            vk.vkCmdDispatchBase(commands, *base, *counts)
        else:
            vk.vkCmdDispatch(commands, *counts)
    wanted = np.zeros((8, 8, 8), np.uint32)
    wanted[tuple((_grid(np.array(counts)) + base).T[::-1])] = np.dot(counts, (1, 10, 100))
    expect.equal(marks.array, wanted)


@case()
def many_groups_of_which_few_work(device: Device) -> None:
    body = "if (i % 4099 != 0) return; for (uint n = 0; n < i / 4099; n++) results[i / 4099] += n;"
    (sums,) = run(device, glsl(body), np.zeros(256, np.uint32), groups=16384)
    expect.equal(sums, [math.comb(n, 2) for n in range(256)])


@case()
def push_constants_update_in_part(device: Device) -> None:
    push = "layout(push_constant) uniform Push { uint start; uint words[31]; };"
    results, words = Buffer(device, np.zeros((2, 31), np.uint32)), np.arange(32, dtype=np.uint32)
    source = glsl("results[start + i] = words[i];", push, size=(31,))
    pipeline = Pipeline(device, source, {0: results.descriptor()}, push_size=128)
    with device.execute() as commands:
        pipeline.dispatch(commands, 1, words)
        pipeline.push(commands, words[31:])
        pipeline.push(commands, words[:2], offset=120)
        pipeline.dispatch(commands)
    expect.equal(results.array, [[*range(1, 32)], [*range(1, 30), 0, 1]])

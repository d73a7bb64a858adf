"""Each shader has a mistake if BUG is true, and otherwise tempts a false alarm."""

import functools

import numpy as np

from tests.vkscope.tools.check import scenes
from vkscope.cts_subset import harness as vulkan
from vkscope.cts_subset.harness import Image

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


BALLOT = "#extension GL_KHR_shader_subgroup_ballot : require"
IMAGE = "layout(binding = 1, r32ui) coherent uniform uimage2D picture;"
OTHER = "layout(binding = 1) coherent buffer Other { uint other[]; };"
POINTER = """layout(buffer_reference, buffer_reference_align = 4) buffer Words { uint at[]; };
layout(push_constant) uniform Push { Words words; };"""
MODEL = "vulkanMemoryModel", "vulkanMemoryModelDeviceScope"

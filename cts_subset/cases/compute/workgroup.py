"""Workgroup memory, barriers, and invocations that work together."""

import numpy as np

from vkscope.cts_subset import expect
from vkscope.cts_subset.case import case
from vkscope.cts_subset.cases.glsl import glsl
from vkscope.cts_subset.cases.operands import noise
from vkscope.cts_subset.harness import Device, run


@case(size=(1, 24, 128))
def scan_with_barriers_in_a_function(device: Device, size: int) -> None:
    """Each workgroup goes round a different number of times."""
    declarations = f"""
        shared uint sums[{size}];
        uint scan(uint value) {{
            uint me = gl_LocalInvocationIndex;
            for (uint step = 1; step < {size}; step *= 2) {{
                sums[me] = value;
                barrier();
                if (me >= step) value += sums[me - step];
                barrier();
            }}
            return value;
        }}
    """
    body = "for (uint n = 0; n < gl_WorkGroupID.x; n++) results[i] = scan(results[i]);"
    data = noise("u32")[: 4 * size].reshape(4, size)
    (got,) = run(device, glsl(body, declarations, size=(size,)), data, groups=4)
    for first in range(1, 4):
        data[first:] = data[first:].cumsum(1)
    expect.equal(got, data)


@case("shaderZeroInitializeWorkgroupMemory")
def zero_initialized(device: Device) -> None:
    """No workgroup sees what an earlier one left."""
    declarations = "struct Cell { vec3 v; bool b; uint n; }; shared Cell cells[64] = {};"
    body = """
        Cell cell = cells[63 - i % 64];
        results[i] = uint(cell.v.z) + uint(cell.b) + cell.n;
        barrier();
        cells[i % 64] = Cell(vec3(1), true, 1);
    """
    source = glsl(body, declarations, extensions="EXT_null_initializer")
    expect.equal(run(device, source, np.ones(64 * 700, np.uint32), groups=700)[0], 0)


@case(
    *("workgroupMemoryExplicitLayout", "workgroupMemoryExplicitLayout8BitAccess", "shaderInt8"),
    "vulkan1.2",
)
def blocks_alias(device: Device) -> None:
    declarations = """
        shared Words { uint words[64]; };
        shared Bytes { layout(offset = 4) uint8_t bytes[252]; };
    """
    body = """
        words[i % 64] = results[i];
        barrier();
        results[i] = uint(bytes[i % 64 * 3]);
    """
    extensions = "EXT_shared_memory_block EXT_shader_explicit_arithmetic_types"
    source, data = glsl(body, declarations, extensions=extensions), noise("u32").reshape(8, 64)
    (got,) = run(device, source, data, groups=8, target="vulkan1.2")
    expect.equal(got, data.view(np.uint8)[:, 4::3][:, :64])


@case()
def compare_exchange_loop(device: Device) -> None:
    body = """
        uint seen = 0, old;
        do {
            old = seen;
            seen = atomicCompSwap(results[i % 2], old, old + i);
        } while (seen != old);
    """
    (sums,) = run(device, glsl(body), np.zeros(2, np.uint32), groups=16)
    expect.equal(sums, np.arange(1024).reshape(-1, 2).sum(0))


@case("vulkanMemoryModel", "vulkanMemoryModelDeviceScope", "vulkan1.2")
def last_workgroup_acquires_all_results(device: Device) -> None:
    declarations = """
        #pragma use_vulkan_memory_model
        layout(binding = 1) buffer Parts { uint arrived; devicecoherent uint parts[]; };
    """
    body = """
        parts[i] = i * i;
        uint before = atomicAdd(
            arrived, 1, gl_ScopeDevice, gl_StorageSemanticsBuffer, gl_SemanticsAcquireRelease);
        if (before == 99) for (uint n = 0; n < 100; n++) results[0] += parts[n];
    """
    source = glsl(body, declarations, size=(1,), extensions="KHR_memory_scope_semantics")
    buffers = np.zeros(1, np.uint32), np.zeros(101, np.uint32)
    total, _ = run(device, source, *buffers, groups=100, target="vulkan1.2")
    expect.equal(total, sum(n * n for n in range(100)))

"""Outside its buffer, variable or allocation, a load gives zero and a store is dropped."""

import numpy as np
import pytest

from tests import harness
from tests.runtime.shaders import dispatch, every_engine, every_way, glsl, words

GUARD = 0xA5A5A5A5
# Some would be in range if a product wrapped at 32 bits, or if NumPy counted from the end.
WILD = np.array([8, 9, -1, -8, 2**30, 2**30 + 1, 2**31 - 1, -(2**31)], np.int32)
ACCESSES = {
    "load": "results[i] = {cell};",
    "store": "{cell} = 77u; results[i] = 0u;",
    "atomic": "results[i] = atomicAdd({cell}, 77u);",
}
SHAPES = {"uniform": "wild[2]", "by lane": "wild[lane]", "by group": "wild[group % 8u]"}
SHAPES["by both"] = "wild[(group + lane) % 8u]"


def guarded():
    """Eight words of 1, and the memory around them."""
    memory = words(24, GUARD)
    memory[8:16] = 1
    return memory[8:16], memory


@every_way
@pytest.mark.parametrize(
    ("space", "access"),
    [
        (space, access)
        for space in ("buffer", "shared", "private")
        for access in ACCESSES
        if (space, access) != ("private", "atomic")
    ],
)
def test_a_wild_index_reaches_nothing(settings, space, access):
    attempts = "".join(
        ACCESSES[access].format(cell=f"{space}_cells[{index}]") + "seen |= results[i];"
        for index in SHAPES.values()
    )
    code = glsl(f"""
        layout(local_size_x = 8) in;
        layout(binding = 0) buffer A {{ uint buffer_cells[]; }};
        layout(binding = 1) buffer B {{ int wild[]; }};
        layout(binding = 2) buffer C {{ uint results[]; }};
        shared uint shared_cells[8];
        void main() {{
            uint i = gl_GlobalInvocationID.x, lane = i % 8u, group = gl_WorkGroupID.x, seen = 0u;
            uint private_cells[8];
            for (int n = 0; n < 8; n++) private_cells[n] = 1u;
            shared_cells[lane] = 1u;
            barrier();
            {attempts}
            barrier();
            for (int n = 0; n < 8; n++) seen += 1000u * {space}_cells[n];
            results[i] = seen;
        }}""")
    for groups in (1, 20):
        (cells, memory), results = guarded(), words(8 * groups)
        dispatch(code, cells, WILD, results, groups=groups, settings=settings)
        assert (results == 8000).all()
        assert (memory == guarded()[1]).all()


@every_way
def test_a_long_run_that_crosses_the_end_keeps_its_part_inside(settings):
    code = glsl("""
        layout(local_size_x = 64) in;
        layout(binding = 0) buffer A { uint cells[]; };
        layout(binding = 1) buffer B { uint results[]; };
        void main() { uint i = gl_GlobalInvocationID.x; results[i] = cells[i]; cells[i] = i; }""")
    memory, results = words(4096, GUARD), words(4096, 9)
    dispatch(code, memory[:3000], results, groups=64, settings=settings)
    assert list(memory) == [*range(3000), *[GUARD] * 1096]
    assert list(results) == [GUARD] * 3000 + [0] * 1096


@every_way
def test_each_lane_reaches_its_own_descriptor_or_none(settings):
    code = glsl("""
        #extension GL_EXT_nonuniform_qualifier : require
        layout(local_size_x = 6) in;
        layout(binding = 0) buffer A { uint cells[]; } array[];
        layout(binding = 1) buffer B { uint results[]; };
        void main() {
            uint i = gl_GlobalInvocationID.x, group = gl_WorkGroupID.x;
            int n = int(gl_LocalInvocationID.x) - 1;
            results[i] = array[nonuniformEXT(n)].cells[group];
            results[i] += array[nonuniformEXT(n)].cells.length();
            array[nonuniformEXT(n)].cells[group] = i;
        }""")
    long, short, results = words(2, 10), words(1, 20), words(12, 9)
    dispatch(code, [long, None, short], results, groups=2, settings=settings)
    assert list(results) == [0, 12, 0, 21, 0, 0, 0, 12, 0, 1, 0, 0]
    assert (list(long), list(short)) == ([1, 7], [3])


def address_host():
    from vkscope.cts_subset.harness import Buffer, Device, Instance, run

    code = """#version 460
        #extension GL_EXT_buffer_reference : require
        layout(local_size_x = 1) in;
        layout(buffer_reference, buffer_reference_align = 4) buffer Far { uint word; };
        layout(binding = 0) buffer A { Far addresses[]; };
        layout(binding = 1) buffer B { uint results[]; };
        void main() {
            Far far = addresses[gl_WorkGroupID.x];
            results[gl_WorkGroupID.x] = far.word;
            far.word = 70u;
            results[gl_WorkGroupID.x] += atomicAdd(far.word, 7u);
        }"""
    with Instance() as instance, Device(instance, "bufferDeviceAddress") as device:
        first, second, freed = (Buffer(device, words(64, n)) for n in (1, 2, 3))
        on_host = words(1, GUARD)
        wild = [0, 4, 2**63, 2**64 - 4, first.address - 4, first.address + (1 << 20), freed.address]
        wild += [on_host.ctypes.data, first.array.ctypes.data]
        device.destroy(freed.memory)
        Buffer(device, words(64, 4))  # must not take the freed one's address
        addresses = np.array([first.address + 4, second.address + 252, *wild], np.uint64)
        for some, expected in [
            (addresses, [71, 72]),
            *((each, []) for each in addresses[2:, None]),
        ]:
            _, results = run(device, code, some, words(len(some), 9), groups=len(some))
            assert list(results) == expected + [0] * (len(some) - len(expected))
        assert list(first.array) == [1, 77, *[1] * 62]
        assert list(second.array) == [*[2] * 63, 77]
        assert on_host[0] == GUARD


@every_engine
def test_wild_freed_and_host_addresses_reach_nothing(engine):
    assert harness.run_python(address_host, VKSCOPE_ENGINE=engine).stderr == ""

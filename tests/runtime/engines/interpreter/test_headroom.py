"""The interpreter leaves the host's malloc as it found it."""

import ctypes

import numpy as np

import vkscope
from tests import harness

MAPPED_FLAG = 2  # in the size that glibc keeps just below a block


def is_mapped_afresh(size):
    libc = ctypes.CDLL(None)
    libc.malloc.restype = ctypes.c_void_p
    return bool(ctypes.c_size_t.from_address(libc.malloc(size) - 8).value & MAPPED_FLAG)


def allocate_around_a_dispatch(shader):
    kernel = vkscope.Kernel(shader)
    assert is_mapped_afresh(16 << 20)
    kernel.dispatch(values := np.zeros(1 << 14, np.uint32), groups=256)
    assert values[-1] == (1 << 14) - 1
    assert is_mapped_afresh(16 << 20)


def test_a_large_block_still_gets_a_mapping_of_its_own():
    shader = harness.compile_glsl("""
        layout(local_size_x = 64) in;
        layout(binding = 0) buffer Values { uint values[]; };
        void main() { values[gl_GlobalInvocationID.x] = gl_GlobalInvocationID.x; }""")
    harness.run_python(allocate_around_a_dispatch, str(shader), VKSCOPE_ENGINE="interpreter")

"""A subgroup that runs as several gangs gives what NumPy computes for the whole of it."""

import numpy as np
import pytest

from tests.runtime import shaders
from vkscope.runtime.base.settings import Engine, Settings
from vkscope.runtime.engines.native import width

WIDTH, GROUPS, PASSES = 128, 2, 3
SOURCE = """
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_ballot : require
#extension GL_KHR_shader_subgroup_clustered : require
#extension GL_KHR_shader_subgroup_shuffle : require
#extension GL_KHR_shader_subgroup_vote : require
layout(local_size_x = 128) in;
layout(binding = 0) buffer Inputs { uint inputs[]; };
layout(binding = 1) buffer Results { uint results[]; };
shared uint tile[128];
void main() {
    uint i = gl_GlobalInvocationID.x, own = gl_LocalInvocationIndex, at = i * 64u;
    // Subgroups go round different numbers of times, and so reach the barrier apart.
    for (uint pass = 0u; pass < 2u + (gl_SubgroupID & 1u); pass++) {
        uint x = inputs[i] + pass * own;
        BODY
    }
    barrier();
    results[i * 64u + 63u] = tile[127u - own];
}
"""


def flipped(x, bits):
    return x[:, np.arange(x.shape[1]) ^ bits]


def clustered(x, size):
    return x.reshape(-1, size).sum(1).repeat(size).reshape(x.shape)


OPERATIONS = {
    "subgroupAdd(x)": lambda x: x.sum(1, keepdims=True),
    "uint(subgroupMax(float(x)))": lambda x: x.max(1, keepdims=True),
    "subgroupInclusiveAdd(x)": lambda x: x.cumsum(1),
    "subgroupExclusiveAdd(subgroupMin(x))": lambda x: x.min(1)[:, None] * np.arange(x.shape[1]),
    "subgroupClusteredAdd(x, 4)": lambda x: clustered(x, 4),
    "subgroupClusteredAdd(x, 16)": lambda x: clustered(x, 16),
    "subgroupShuffleXor(x, 5u)": lambda x: flipped(x, 5),
    "subgroupShuffleXor(x, 9u + pass)": None,
    "subgroupShuffle(x, x % gl_SubgroupSize)": lambda x: np.take_along_axis(x, x % x.shape[1], 1),
    "subgroupBroadcast(x, 13u)": lambda x: x[:, 13:14],
    "uint(subgroupAll(x > 20u))": lambda x: (x > 20).all(1, keepdims=True),
    "subgroupBallotBitCount(subgroupBallot(x > 500u))": lambda x: (x > 500).sum(1, keepdims=True),
    "(tile[own] = x, subgroupBarrier(), tile[own ^ 12u])": lambda x: flipped(x, 12),
}


def structure_of(code, subgroup_size):
    stage = shaders.create(code, Settings(subgroup_size=subgroup_size)).stage
    return width.choose_structure(stage.program(), stage.lowered.local_size, subgroup_size)


@pytest.mark.parametrize("size", [16, 64])
def test_operations_reach_across_the_gangs(size, monkeypatch):
    monkeypatch.setattr(width, "_INSTRUCTIONS_FOR_EACH_EXCHANGE", 0)
    body = "".join(f"results[at++] = {each};\n" for each in OPERATIONS) + "subgroupBarrier();"
    code = shaders.glsl(SOURCE.replace("BODY", body))
    assert structure_of(code, size).lanes == 8
    inputs = np.random.default_rng(1).integers(0, 1000, WIDTH * GROUPS, np.uint32)
    results = np.zeros((WIDTH * GROUPS // size, size, 64), np.uint32)
    settings = Settings(engine=Engine.NATIVE, subgroup_size=size, cache=None)
    shaders.dispatch(code, inputs, results.reshape(-1), settings=settings, groups=GROUPS)

    expected, own = np.zeros_like(results), np.tile(np.arange(WIDTH), GROUPS)
    last = np.zeros(results.shape[:2], np.uint32)
    for turn in range(PASSES):
        x, taking = (inputs + turn * own).reshape(-1, size), np.s_[turn // 2 :: 1 + turn // 2]
        last[taking] = x[taking]
        for number, compute in enumerate(OPERATIONS.values(), turn * len(OPERATIONS)):
            expected[taking, :, number] = (compute(x) if compute else flipped(x, 9 + turn))[taking]
    expected[..., 63] = last.reshape(GROUPS, WIDTH)[:, ::-1].reshape(-1, size)
    np.testing.assert_array_equal(results, expected)


@pytest.mark.parametrize(
    ("ending", "lanes"),
    [
        ("results[i] = subgroupAdd(x);", 8),
        ("if (x > 9u) results[i] = subgroupShuffleXor(x, 1u);", 8),
        ("if (x > 9u) results[i] = subgroupAdd(x);", 32),
        ("if (x > 9u) continue; results[i] = subgroupAdd(x);", 32),
        ("results[i] = subgroupAdd(x); if (x > 9u) break;", 32),
        ("while (atomicAdd(results[0], 0u) == 0u) {} results[i] = subgroupAdd(x);", 32),
    ],
)
def test_gangs_are_narrow_only_if_the_subgroup_is_together_where_they_meet(ending, lanes):
    work = "for (uint n = 0u; n < 200u; n++) x = x * x + n;"
    assert structure_of(shaders.glsl(SOURCE.replace("BODY", work + ending)), 32).lanes == lanes

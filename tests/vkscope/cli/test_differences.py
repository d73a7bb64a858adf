"""Results that depend on the subgroup size or on the schedule."""

import json
import sys

import pytest

HOST = """
import os, sys
import numpy as np
from vkscope.cts_subset import harness as vulkan

source = '''#version 460
#extension GL_KHR_shader_subgroup_arithmetic : require
layout(local_size_x = 32) in;
layout(binding = 0) buffer In { float given[]; };
layout(binding = 1) buffer Mid { float partial[]; };
layout(binding = 2) buffer Out { float total[]; };
layout(binding = 3) buffer List { uint count, items[]; };
#define ME gl_GlobalInvocationID.x
void main() { %s }'''
seed = os.getpid() if sys.argv[1] == "random" else 0
given = np.random.default_rng(seed).random(64, np.float32)
with vulkan.Instance() as instance, vulkan.Device(instance) as device:
    arrays = given, *np.zeros((3, 65), np.float32)
    buffers = [vulkan.Buffer(device, each).descriptor() for each in arrays]
    for body in sys.argv[2:]:
        code = vulkan.compile_glsl(source % body, "vulkan1.1", "-g")
        vulkan.run(device, code, *buffers, groups=2)
"""
ASSUMES_32 = "partial[ME] = subgroupAdd(given[ME]);"
PARTIAL_SUMS = """float sum = subgroupAdd(given[ME]);
    if (subgroupElect()) partial[ME / gl_SubgroupSize] = sum;"""
THEIR_TOTAL = "if (ME == 0) for (uint n = 0; n < 64 / gl_SubgroupSize; n++) total[0] += partial[n];"
AMPLIFIES_ROUNDING = "if (ME == 0) count = floatBitsToUint(total[0]) % 251;"
APPENDS = "items[atomicAdd(count, 1)] = ME;"


@pytest.fixture
def check(cli, tmp_path):
    def run(options, inputs, *bodies):
        command = sys.executable, "-c", HOST, inputs, *bodies
        done = cli("check", *options.split(), "--json", "report.json", "--", *command, check=False)
        report = json.loads((tmp_path / "report.json").read_text())
        assert done.returncode == len(report["findings"]), done.stderr
        return report["findings"], report["notes"]

    return run


def test_the_first_dispatch_that_differs_is_named(check):
    bodies = "total[ME] = given[ME];", ASSUMES_32, "total[ME] = partial[ME] + 1;"
    (finding,), _ = check("--subgroup-size 8,32", "fixed", *bodies)
    assert finding["kind"] == "differing-result"
    assert "partial[0]" in finding["message"]
    assert finding["context"].startswith("dispatch 2 ")
    assert "subgroupAdd" in finding["locations"][0]["text"]


def test_scratch_and_rounding_may_differ(check):
    bodies = PARTIAL_SUMS, THEIR_TOTAL, AMPLIFIES_ROUNDING
    assert check("--subgroup-size 4,32", "fixed", *bodies) == ([], [])


def test_random_inputs_are_no_finding(check):
    findings, (note,) = check("--subgroup-size 8,32", "random", "total[ME] = given[ME];")
    assert findings == []
    assert "could not be compared" in note["message"]


def test_a_schedule_may_reorder_a_list_but_not_change_a_winner(check):
    (finding,), _ = check("--schedules 1", "fixed", APPENDS, "atomicExchange(items[0], ME);")
    assert finding["context"].startswith("dispatch 2 ")
    assert "in schedule 1" in finding["message"]

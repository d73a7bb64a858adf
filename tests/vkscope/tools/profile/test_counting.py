from collections import Counter

import numpy as np
import pytest

import vkscope
from tests import harness

HEADER = """#version 460
layout(local_size_x = {}) in;
layout(binding = 0) buffer Data {{ uint data[]; }};
shared uint tile[2048];
"""


def lines(profile, body, width=64, **options):
    """The counts of each line of `body`, which is the inside of `main`."""
    start = "void main() { uint i = gl_GlobalInvocationID.x, l = gl_LocalInvocationID.x;\n"
    source = HEADER.format(width) + start + "\n".join(body) + "\ndata[0] = 0; }"
    (kernel,) = profile(harness.compile_glsl(source, "-g"), **options)["kernels"]
    counts = {each["line"]: Counter(each["counts"]) for each in kernel["lines"]}
    return [counts.get(6 + n, Counter()) for n in range(len(body))]


@pytest.mark.parametrize("groups", [1, 3])
def test_sectors_follow_the_spread_of_a_subgroups_addresses(profile, groups):
    body = ["data[i] = 1;", "data[i + 1] = 1;", "data[2 * i] = 1;", "data[8 * i] = 1;"]
    body += ["data[5] = 1;", "data[i ^ 31] = 1;", "data[gl_WorkGroupID.x] = 1;"]
    found = [(x["sectors"], x["ideal_sectors"]) for x in lines(profile, body, groups=groups)]
    each = [(4, 4), (5, 4), (8, 4), (32, 4), (1, 1), (4, 4), (1, 1)]
    assert found == [(2 * groups * taken, 2 * groups * ideal) for taken, ideal in each]


def test_bank_passes_count_distinct_words_in_the_busiest_bank(profile):
    indices = ["l", "2 * l", "32 * l", "17 * l", "7", "l / 2 * 32", "l % 2 * 32"]
    found = lines(profile, [f"tile[{index}] = 1;" for index in indices], groups=2)
    assert [each["bank_passes"] for each in found] == [4 * n for n in (1, 2, 32, 1, 1, 16, 2)]
    assert {(x["ideal_bank_passes"], x["shared_store_bytes"]) for x in found} == {(4, 512)}


def test_a_branch_diverges_only_where_one_subgroup_goes_both_ways(profile):
    conditions = ["l < 32", "l < 33", "l % 2 == 0", "gl_WorkGroupID.x == 1", "i == 70"]
    found = lines(profile, [f"if ({each}) atomicAdd(data[1], 1);" for each in conditions], groups=3)
    assert [(each["branches"], each["divergent"]) for each in found] == [
        (6, n) for n in (0, 3, 6, 0, 1)
    ]
    assert [each["storage_atomic_bytes"] for each in found] == [4 * n for n in (96, 99, 96, 64, 1)]


def test_cases_that_share_a_block_do_not_diverge(profile):
    switch = "switch (l / 16) { case 0: case 1: data[1] = 1; break; case 2: data[2] = 1; }"
    (found,) = lines(profile, [switch], groups=2)
    assert (found["branches"], found["divergent"], found["storage_store_bytes"]) == (4, 2, 384)


def test_a_subgroup_loops_until_its_last_lane_leaves(profile):
    # Lane l makes l % 4 turns. The second subgroup has 8 lanes.
    loop, body = lines(profile, ["for (uint k = 0; k < l % 4; k++)", "data[l] = k;"], width=40)
    assert (loop["branches"], loop["divergent"]) == (2 * 4, 2 * 3)
    assert body["storage_store_bytes"] == 4 * 10 * (1 + 2 + 3)
    assert body["sectors"] == 3 * (4 + 1)


def test_a_texel_moves_as_many_bytes_as_its_format_has(profile):
    source = """#version 460
        layout(local_size_x = 8) in;
        layout(binding = 0, r32f) uniform image2D picture;
        layout(push_constant) uniform Push { vec4 color; };
        void main() { imageStore(picture, ivec2(gl_GlobalInvocationID.xy), color); }"""
    picture = np.zeros((2, 8), np.float32)
    (kernel,) = profile(source, (1, 2), [picture], push={"color": [1, 2, 3, 4]})["kernels"]
    assert kernel["counts"]["image_store_bytes"] == 16 * 4
    assert kernel["counts"]["push_constant_load_bytes"] == 16 * 16


class CallAtEveryInstruction(vkscope.Plugin):
    def instrument(self, shader):
        self.counts = [Counter() for _ in shader.instructions]
        for instruction, counts in zip(shader.instructions, self.counts, strict=True):
            instruction.insert_before(self.count, vkscope.Argument.LANES, counts)

    def count(self, lanes, counts):
        subgroups = set(zip(lanes.workgroup.tolist(), lanes.subgroup_id.tolist(), strict=True))
        counts.update(executed=lanes.count, issued=len(subgroups))


@pytest.mark.parametrize(("width", "groups"), [(1, 5), (12, 1), (12, 3), (16, 4)])
def test_runs_count_what_a_call_at_every_instruction_would(profile, width, groups):
    source = (
        HEADER.format(width)
        + """
        uint search(uint n) {
            for (uint k = 0; ; k++) {
                if (k * k > n) break;
                if (k * k == n) return k;
                if (k % 2 == 1) continue;
                data[k]++;
            }
            do { n /= 2; } while (n > 3 && data[n] != 77);
            return n;
        }
        void main() {
            uint i = gl_GlobalInvocationID.x;
            if (i == 2) return;
            switch (search(i)) { case 1: i++; case 2: i += search(i + 9); break; default: i = 0; }
            while (true) { if (i++ > 6) { data[i] = 1; break; } }
        }"""
    )
    reference = CallAtEveryInstruction()
    (kernel,) = profile(source, groups, plugins=[reference], subgroup_size=8)["kernels"]
    names = ("executed", "issued")
    found = [{x: each["counts"].get(x, 0) for x in names} for each in kernel["instructions"]]
    assert found == [{x: each[x] for x in names} for each in reference.counts]

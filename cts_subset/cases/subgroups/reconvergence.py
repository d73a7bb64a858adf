"""Which invocations are active together, after and within divergent control flow.

Each program is paired with the value that tells invocations apart at its `count()`: those of a
subgroup that have the same value must be counted together, and no others.
"""

from collections.abc import Callable
from dataclasses import dataclass
from struct import pack

import numpy as np

from vkscope.cts_subset import expect
from vkscope.cts_subset.case import case
from vkscope.cts_subset.cases.glsl import glsl
from vkscope.cts_subset.cases.operands import Array, between
from vkscope.cts_subset.harness import Device, compile_glsl, run


@dataclass(frozen=True)
class Program:
    text: str
    together: Callable[[Array], Array]


DECLARATIONS = """
    uint count() { return subgroupBallotBitCount(subgroupBallot(true)); }
    uint search(uint x) {
        for (uint n = 0; n < 9; n++) if (n == x) return n;
        return 0;
    }
    uint count_or_leave(uint x) {
        if (x % 2 == 0) return count();
        return count();
    }
"""
# Control flow that was uniform is uniform again at its merge block.
REJOINING = {
    "branch": "if (x < 3) x = count(); else x += 1;",
    "loop": "while (x > 1) { if (x == 5) break; x--; if (x == 2) continue; x--; }",
    "switch": "switch (x) { case 0: x = 4; case 1: x *= 3; break; case 2: break; default: x++; }",
    "call": "x = search(x);",
}
MAXIMAL = {
    "arms": Program("if (x < 3) r = count(); else r = count();", lambda x: x < 3),
    "returns": Program("r = count_or_leave(x);", lambda x: x % 2),
    "nested_merge": Program(
        "if (x < 5) { if (x < 2) x++; r = count(); } else r = count();", lambda x: x < 5
    ),
    "breaks": Program("for (uint n = 0; ; n++) if (n == x) { r = count(); break; }", lambda x: x),
    "continues": Program(
        "for (uint n = 0; n < 3; r = count(), n++) { if (x % 3 == n) continue; x += 3; }",
        lambda x: x * 0,
    ),
}


def _check(device: Device, program: Program, *, maximal: bool = False) -> None:
    body = f"""
        i = gl_WorkGroupID.x * 128 + gl_SubgroupID * gl_SubgroupSize + gl_SubgroupInvocationID;
        uint x = results[i], r = 0;
        {program.text}
        results[i] = r + x / 1000;
    """
    source = glsl(body, DECLARATIONS, size=(128,), extensions="KHR_shader_subgroup_ballot")
    code, x = compile_glsl(source), between("u32", 0, 8)
    (counts,) = run(device, _maximal(code) if maximal else code, x, groups=len(x) // 128)
    keys = program.together(x).reshape(-1, device.properties["subgroupSize"])
    expect.equal(counts, (keys[:, None] == keys[:, :, None]).sum(2).ravel())


def _maximal(code: bytes) -> bytes:
    """With `MaximallyReconvergesKHR`, which is newer than the oldest tools that we work with."""
    words, starts, at = np.frombuffer(code, np.uint32).tolist(), dict[int, int](), 5
    while at < len(words):
        starts.setdefault(words[at] & 0xFFFF, at)
        at += words[at] >> 16
    op_extension, op_import, op_mode, maximally_reconverges = 10, 11, 16, 6023
    first, second = starts[op_import] * 4, starts[op_mode] * 4
    extension = pack("HH32s", op_extension, 9, b"SPV_KHR_maximal_reconvergence")
    mode = pack("HHII", op_mode, 3, words[starts[op_mode] + 1], maximally_reconverges)
    return code[:first] + extension + code[first:second] + mode + code[second:]


@case("subgroup.ballot", text=REJOINING)
def after(device: Device, text: str) -> None:
    _check(device, Program(f"{text} r = count();", np.zeros_like))


@case("subgroup.ballot", "shaderMaximalReconvergence", program=MAXIMAL)
def maximal(device: Device, program: Program) -> None:
    _check(device, program, maximal=True)


@case("subgroup.vote", "shaderSubgroupUniformControlFlow")
def subgroup_uniform(device: Device) -> None:
    """In a branch that only some subgroups take, one invocation of each is elected every time."""
    body = """
        if (gl_SubgroupID % 2 == 0) for (uint n = 0; n < 3; n++) {
            if (gl_SubgroupInvocationID % 3 == n) atomicAdd(results[1], 1);
            if (subgroupElect()) atomicAdd(results[0], 1);
        }
    """
    extensions = "KHR_shader_subgroup_basic EXT_subgroup_uniform_control_flow"
    source = glsl(body, size=(128,), extensions=extensions)
    source = source.replace("main()", "main() [[subgroup_uniform_control_flow]]")
    size = device.properties["subgroupSize"]
    taking = len(range(0, 128 // size, 2))
    expect.equal(run(device, source, np.zeros(2, np.uint32))[0], [3 * taking, size * taking])

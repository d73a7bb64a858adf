"""The compiled stamps give the memory model's verdict, or leave the shader to it."""

import random

import numpy as np
import pytest

import vkscope
from tests.vkscope.tools.check.memory_model.test_reports import VULKAN, compiled, findings
from vkscope.tools.check.findings import Kind
from vkscope.tools.check.memory_model.detector import Races
from vkscope.tools.check.reporter import Reporter

SCOPES = "gl_ScopeSubgroup", "NEAR", "NEAR", "WIDE"
CLASSES = "BUFFER", "IMAGE", "gl_StorageSemanticsShared"
ORDERS = "RELEASE", "ACQUIRE", *["gl_SemanticsAcquireRelease"] * 3
BARRIERS = (
    *("barrier();", "subgroupBarrier();", "if (LID % 4 < 2) subgroupBarrier();"),
    *(f"{x}(); barrier();" for x in ("memoryBarrier", "memoryBarrierBuffer", "groupMemoryBarrier")),
    *("memoryBarrier();", "if (LID % 2 == 0) memoryBarrier();", "subgroupMemoryBarrier();"),
)


class ModelAlone(vkscope.Plugin):
    def __init__(self):
        self.reporter = Reporter({Kind.DATA_RACE}, lambda *_: None, lambda _: None)
        self.instrument = Races(self.reporter, ignore_same_value=False, has_tags=False).instrument


def generated(seed):
    choose = random.Random(seed).choice
    is_vulkan = choose([False, True])
    memory = choose(["tile", "data", "data", "cached", "picture", *["near", "open"] * is_vulkan])

    def access(partner):
        index = f"{'LID' if memory == 'tile' else 'ME'} ^ {partner}"
        if memory == "picture":
            at = f"picture, int({index})"
            forms = "x += imageLoad({}).x;", "imageStore({}, uvec4(ME));", "imageAtomicAdd({}, 1);"
        else:
            at, forms = f"{memory}[{index}]", ("x += {};", "{} = ME;", "x += atomicAdd({}, 1);")
        return choose([*forms[:2], *forms]).format(at)

    def barrier():
        classes = " | ".join(choose(CLASSES) for _ in range(3))
        how = f"{choose(SCOPES)}, {classes}, {choose(ORDERS)}"
        explicit = f"controlBarrier({choose(SCOPES[:3])}, {how});", f"memoryBarrier({how});"
        return choose([*BARRIERS, *explicit * 3, explicit[0], explicit[0]])

    lines = [access(0)]
    for _ in range(choose([1, 1, 2])):
        lines += [barrier() for _ in range(choose([1, 2, 3]))]
        lines.append(access(choose([1, 1, 2, 15])))
    return "\n".join(lines), VULKAN if is_vulkan else ""


def verdicts(seed):
    code, alone = compiled(*generated(seed)), ModelAlone()
    kernel = vkscope.Kernel(code, plugins=[alone], subgroup_size=4)
    used = {each.binding[1] for each in kernel.shader.symbols.values() if each.binding}
    kernel.dispatch(bindings={each: np.zeros(32, np.uint32) for each in used}, groups=2)
    return bool(findings(code)), bool(alone.reporter.findings)


@pytest.mark.parametrize("seed", range(20))
def test_both_tiers_give_one_verdict(seed):
    checked, by_the_model = verdicts(seed)
    assert checked == by_the_model, generated(seed)[0]

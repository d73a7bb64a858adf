"""The built-in cases pass, and between them run every instruction."""

import functools
import json
import re

import numpy as np
import pytest

from tests import harness
from tests.cts_subset import expectations
from vkscope.cts_subset.case import discover
from vkscope.cts_subset.cases.operands import INVOCATIONS
from vkscope.cts_subset.cases.shader import Shader
from vkscope.cts_subset.harness import Device, Instance
from vkscope.cts_subset.results import Job
from vkscope.cts_subset.verdicts import Failure, Skip
from vkscope.icd.boundary import registry
from vkscope.runtime.base.settings import Settings
from vkscope.runtime.capabilities import description, features
from vkscope.runtime.compiler.spirv import grammar
from vkscope.runtime.compiler.spirv.instruction import decode

GROUPS = sorted({name.partition(".")[0] for name in discover()})

# What the grammar would allow, and the specifications do not.
NOT_ALLOWED = {
    "needs an extension that we lack": r"Op.*AMD",
    "is reserved": r"IMix",
}


def instructions(code):
    imports = {}
    for instruction in decode(code):
        yield instruction.opname
        if instruction.opname == "OpExtInstImport":
            imports[instruction.result_id] = instruction.string(0)[0]
        if instruction.opname == "OpExtInst" and imports[instruction.operands[0]] == "GLSL.std.450":
            yield grammar.GLSL_INSTRUCTIONS[instruction.operands[1]]


def report(group):
    """In a child: print the group's verdicts, and the instructions of what passed."""
    create, modules = Device.create, []
    verdicts, executed = {}, set()

    def recording(device, kind, **members):
        if kind == "ShaderModule":
            modules.append(members["pCode"])
        return create(device, kind, **members)

    Device.create = recording
    with Instance() as instance:
        for name, case in discover().items():
            if name.startswith(f"{group}."):
                modules.clear()
                try:
                    with Device(instance, *case.requirements) as device:
                        case.run(device)
                    executed.update(*map(instructions, modules))
                    verdicts[name] = "passed"
                except Skip as reason:
                    verdicts[name] = f"skipped: {reason}"
                except Exception as error:
                    verdicts[name] = f"failed: {error!r}"
    print(json.dumps({"verdicts": verdicts, "executed": sorted(executed)}))


@functools.cache
def on_vkscope(group):
    return json.loads(harness.run_python(report, group, VKSCOPE_ENGINE="interpreter").stdout)


@pytest.mark.parametrize("group", GROUPS)
def test_every_case_gets_its_listed_verdict_on_the_interpreter(group):
    expectations.check("cases.txt", on_vkscope(group)["verdicts"], prefix=f"{group}.")


def test_the_list_has_no_group_that_has_gone():
    assert {name.partition(".")[0] for name in expectations.read("cases.txt")} == {*GROUPS}


@pytest.mark.parametrize("size", [4, 128])
def test_subgroup_cases_pass_at_the_extreme_sizes(size, monkeypatch):
    monkeypatch.setenv("VKSCOPE_SUBGROUP_SIZE", str(size))
    jobs = [Job(name) for name in discover() if name.startswith("subgroups.")]
    results = expectations.run(jobs, engine="interpreter")
    expectations.check("cases.txt", expectations.verdicts(results), prefix="subgroups.")


def test_passing_cases_have_every_instruction_of_every_advertised_capability():
    record = description.describe(Settings())
    capabilities = registry.spirv_capabilities(
        features.API_VERSION, features.DEVICE_EXTENSIONS, record
    )
    enabled = {
        opcode.name
        for opcode in grammar.OPCODES.values()
        if not opcode.capabilities or capabilities.intersection(opcode.capabilities)
    }
    excluded = re.compile("|".join(NOT_ALLOWED.values()))
    names = enabled | set(grammar.GLSL_INSTRUCTIONS.values())
    required = {name for name in names if not excluded.fullmatch(name)}
    assert {
        "OpIAdd",
        "OpGroupNonUniformRotateKHR",
        "OpAtomicFAddEXT",
        "Refract",
        "OpKill",
    } <= required
    assert required - set().union(*(on_vkscope(group)["executed"] for group in GROUPS)) == set()


@harness.hosted()
def test_one_wrong_value_fails_a_check_and_shows_its_operands(device):
    x = np.arange(INVOCATIONS, dtype=np.float32)
    shader = Shader()
    shader.check("OpFAdd", x, x, gives=x + x + (x == 70), within=0.5)
    with pytest.raises(Failure, match=r"70.0 70.0 in invocation 70: got 140.0, expected 141"):
        shader.run(device)

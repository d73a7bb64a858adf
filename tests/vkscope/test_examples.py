"""The example plugins, in a C application, and plugins that a package offers."""

import re
import sys

import numpy as np
import pytest

from tests import harness

ROOTS = """layout(local_size_x = 4) in;
layout(binding = 1) buffer Result { float result[]; };
void main() {
    float x = gl_GlobalInvocationID.x * 2.0;
    if (x > 0) result[gl_GlobalInvocationID.x] = sqrt(4 - x);
}
"""


@pytest.fixture
def run(tmp_path):
    def with_plugin(plugin, **options):
        shader = harness.compile_glsl(ROOTS, "-g", target="vulkan1.1")
        command = harness.dispatch_command(shader, tmp_path / "out", groups=(2, 1))
        flags = ("-m", "vkscope", "run", "--plugin", plugin)
        return harness.run(sys.executable, *flags, *command, **options)

    return with_plugin


def test_the_histogram_counts_each_invocations_instructions(run):
    lines = run(harness.EXAMPLES / "opcode_histogram.py").stdout.splitlines()
    counts = {name: count for count, name in (x.split() for x in lines if x.startswith(" "))}
    assert [counts[x] for x in ("OpFMul", "GLSL.Sqrt", "OpStore", "OpLoad")] == [
        "8",
        "7",
        "15",
        "30",
    ]


def test_the_first_nan_is_traced_to_its_line(run):
    printed = run(harness.EXAMPLES / "first_nan.py").stdout
    assert printed.count("first NaN") == 1
    assert "first NaN in invocation [3, 0, 0]: %" in printed
    assert "GLSL.Sqrt" in printed
    assert ".comp:6': '    if (x > 0) result" in printed


def test_a_flipped_sign_reaches_one_result(run, tmp_path):
    printed = run(harness.EXAMPLES / "bit_flip.py", FLIP="GLSL.Sqrt 1 31").stdout
    assert printed.count("and now gives -1.41") == 1
    assert np.fromfile(tmp_path / "out", np.float32)[1:3].tolist() == [-np.sqrt(np.float32(2)), 0]


def test_a_package_offers_plugins_that_load_only_when_named(run, tmp_path):
    (package := tmp_path / "offering-1.dist-info").mkdir()
    (package / "METADATA").write_text("Name: offering\nVersion: 1\n")
    (package / "entry_points.txt").write_text(
        "[vkscope.plugins]\nsay-one = sayings:One\nsay-all = sayings\nunasked = explosive\n"
    )
    (tmp_path / "explosive.py").write_text("raise SystemError\n")
    (tmp_path / "sayings.py").write_text(
        "import vkscope\n"
        "class One(vkscope.Plugin):\n"
        "    def close(self): print('said', type(self).__name__)\n"
        "class Two(One): pass\n"
    )
    for name, said in (("say-one", ["One"]), ("say-all", ["One", "Two"])):
        lines = run(name, PYTHONPATH=tmp_path).stdout.splitlines()
        assert [x.removeprefix("said ") for x in lines if x.startswith("said")] == said


def snippets(page):
    return re.findall(r"```python\n(.*?)```", (harness.ROOT / "docs" / page).read_text(), re.DOTALL)


def test_the_manuals_first_plugin_counts_the_same_both_ways(run, tmp_path):
    simple, fast = snippets("plugins.md")[:2]
    (tmp_path / "stores.py").write_text(f"{simple}\nclass Fast(Stores):\n{fast}")
    with (tmp_path / "stores.py").open("a") as file:
        file.write("    instruction_executed = vkscope.Plugin.instruction_executed\n")
    assert (
        len(re.findall(r"^7 stores at .*:6$", run(tmp_path / "stores.py").stdout, re.MULTILINE))
        == 2
    )

"""A file that a module names is shown only if it is that shader's source."""

import re

import pytest

import vkscope
from tests import harness

SOURCE = """#version 460
layout(binding = 1) buffer Result { float values[]; } result;
void main() {
    uint index = gl_GlobalInvocationID.x + 5000;
    result.values[index] = 1;
}
"""
SECRET = "password = hunter2;\n" * 9
OTHER_SHADER = "#version 460\nvoid main() {\n" + "    hunter2(token);\n" * 6 + "}\n"


def module_naming(path, *, has_names=True):
    """SOURCE with its lines, and without its text."""
    listing = harness.run("spirv-dis", harness.compile_glsl(SOURCE, "-g")).stdout
    listing = re.sub(r'(OpSource GLSL 460 %\w+) ".*?"\n', r"\1\n", listing, flags=re.DOTALL)
    listing = re.sub(r'OpString ".*"', f'OpString "{path}"', listing)
    return harness.assemble(
        listing if has_names else re.sub(r".*Op(Member)?Name .*\n", "", listing)
    )


@pytest.mark.parametrize(
    ("name", "text", "has_names", "is_shown"),
    [
        ("a.comp", SOURCE, True, True),
        ("a.comp", SOURCE, False, True),
        ("shader.txt", SOURCE, True, True),
        ("a.comp", "\ufeff" + SOURCE.replace("\n", "\r\n"), True, True),
        ("a.comp", SECRET, True, False),
        ("a.comp", SECRET, False, False),
        ("a.comp", OTHER_SHADER, True, False),
        ("a.comp", "\n" * 3 + SOURCE, True, False),  # edited since it was compiled
        ("a.comp", SOURCE[:80], True, False),
        ("main.c", SOURCE.replace("#version 460", "// hunter2"), True, False),
    ],
)
def test_only_the_shaders_own_source_is_read(tmp_path, name, text, has_names, is_shown):
    (path := tmp_path / name).write_text(text)
    sources = vkscope.Kernel(module_naming(path, has_names=has_names)).shader.sources
    assert sources == ({str(path): SOURCE} if is_shown else {})


def test_a_link_is_judged_by_what_it_leads_to(tmp_path):
    (tmp_path / "main.c").write_text(SOURCE.replace("#version 460", "// hunter2"))
    (tmp_path / "a.comp").symlink_to("main.c")
    assert vkscope.Kernel(module_naming(tmp_path / "a.comp")).shader.sources == {}


@pytest.mark.parametrize(
    "tool",
    [
        ("profile", "--html", "page.html", "--json", "profile.json"),
        ("check", "--json", "found.json", "--sarif", "found.sarif"),
        ("debug", "--batch", "-x", "script"),
    ],
    ids=lambda tool: tool[0],
)
def test_no_tool_shows_a_private_file(cli, tmp_path, tool):
    (tmp_path / "script").write_text("break 5\nrun\nlist\ncontinue\n")
    (tmp_path / "credentials").write_text(SECRET)
    program = harness.dispatch_command(module_naming(tmp_path / "credentials"), "out")
    done = cli(*tool, "--", *program, check=False)
    outputs = [(tmp_path / word).read_text() for word in tool if "." in word]
    assert "credentials:5" in done.stdout + done.stderr
    assert not any("hunter2" in text for text in (done.stdout, done.stderr, *outputs))

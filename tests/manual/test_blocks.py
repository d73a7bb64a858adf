"""Every code block of the manual runs, in a copy of project/, which has the files named."""

import json
import os
import re
import shlex
import shutil
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest

import vkscope
from tests import harness
from tests.manual import blocks

BLOCKS = list(blocks.runnable())
PROJECT = Path(__file__).with_name("project")
PROMPT = "(vkscope) "


def written_in(*languages):
    chosen = [block for block in BLOCKS if block.language in languages]
    return pytest.mark.parametrize("block", chosen, ids=str)


def write_script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


@pytest.fixture
def project(tmp_path):
    folder = Path(shutil.copytree(PROJECT, tmp_path / "project"))
    (folder / "examples").symlink_to(harness.EXAMPLES)
    shutil.copy(harness.lavapipe_manifest(), folder / "lvp_icd.json")
    (folder / "FOLDER").symlink_to(harness.ROOT / "tests" / "cts_subset" / "scripts")
    test = "import subprocess\ndef test_it(): subprocess.run('./application', check=True)\n"
    (folder / "test_application.py").write_text(test)
    shader = harness.compile_glsl(PROJECT / "scan.comp", "-g")
    command = harness.dispatch_command(shader, "output", words=64)
    write_script(folder / "application", f"exec {shlex.join(map(str, command))}")
    for block in BLOCKS:
        if named := re.match(r"# (\w+\.py)\n", block.text):
            (folder / named[1]).write_text(block.text)
        elif block.language == "amber":
            name = re.search(r"SHADER \w+ (\w+)", block.text)[1]
            (folder / f"{name}.amber").write_text(block.text)
    return folder


def shell(command, folder, **options):
    command = re.sub(r"\bxvfb-run\b", "xvfb-run --auto-servernum", command)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    return harness.run("bash", "-ec", command, cwd=folder, PATH=path, **options)


@written_in("sh")
def test_commands_succeed(block, project):
    lines = block.text.replace("\\\n", "").splitlines()
    commands = [line for line in lines if not line.startswith(block.left_out)]
    # Other tests run the built-in cases.
    shell(re.sub(r"vkscope cts\b", r"\g<0> --list", "\n".join(commands)), project)


@written_in("console")
def test_a_session_prints_what_is_shown(block, project):
    command, *shown = block.text.replace("\\\n", "").removeprefix("$ ").splitlines()
    if typed := [line.removeprefix(PROMPT) for line in shown if line.startswith(PROMPT)]:
        (project / "typed").write_text("\n".join(typed))
        command = command.replace(" -- ", " --batch -x typed -- ", 1)
    printed = shell(f"{command} 2>&1", project, check=False).stdout
    printed = printed.replace(f"{PROJECT}/", "")
    assert [line for line in shown if line not in printed and line != "..."] == [], printed


def run_page(sources):
    """In a child: each block, and then the tests, plugins and cases that it defines."""
    from vkscope.cts_subset.case import PACKAGE, discover
    from vkscope.cts_subset.harness import Device, Instance

    names = {"__name__": f"{PACKAGE}.manual"}
    names |= {name: np.ones(128, np.float32) for name in ("source", "result")}
    latest = None
    for where, text in sources:
        if text.startswith(" "):  # further methods of the latest class
            text = f"class {latest}({latest}):\n{text}"
        before = dict(names)
        exec(compile(text, where, "exec"), names)
        for name, value in list(names.items()):
            if value is before.get(name):
                continue
            if name.startswith("test_"):
                value()
            elif isinstance(value, type) and issubclass(value, vkscope.Plugin):
                latest = name
                with vkscope.Kernel("shader.comp", plugins=[value()]) as kernel:
                    kernel.dispatch(np.zeros(64, np.float32), np.zeros(64, np.float32))
    if "case" in names:
        with Instance() as instance:
            for case in (each for name, each in discover().items() if name.startswith("manual.")):
                with Device(instance, *case.requirements) as device:
                    case.run(device)


@pytest.mark.parametrize("page", sorted({x.page for x in BLOCKS if x.language == "python"}))
def test_a_pages_python_runs_from_top_to_bottom(page, project):
    sources = [(str(x), x.text) for x in BLOCKS if (x.page, x.language) == (page, "python")]
    harness.run_python(run_page, sources, cwd=project)


@written_in("glsl")
def test_glsl_makes_a_kernel(block):
    text = block.text
    if "main(" not in text:
        directives, statements = re.match(r"((?:#[^\n]*\n)*)(.*)", text, re.DOTALL).groups()
        text = f"{directives}void main() {{ uint i = gl_GlobalInvocationID.x;\n{statements}}}"
    assert vkscope.Kernel(harness.compile_glsl(text)).shader.instructions


@written_in("amber")
def test_a_script_is_shown_being_run(block):
    name = re.search(r"SHADER \w+ (\w+)", block.text)[1]
    assert any(f"{name}.amber" in each.text for each in BLOCKS if each.language == "console")


@written_in("suppressions")
def test_suppressions_are_accepted(block, project):
    (project / "rules").write_text(block.text)
    shell("vkscope check --suppress rules -- ./application", project)


@written_in("json", "toml")
def test_data_parses(block):
    if block.language == "toml":
        assert tomllib.loads(block.text)
    else:  # one value, or JSON Lines
        assert all(json.loads(text) for text in re.split(r"\n(?=\{)", block.text))


def test_no_block_is_in_a_language_that_nothing_runs():
    known = {"sh", "console", "python", "glsl", "amber", "suppressions", "json", "toml"}
    assert [str(block) for block in BLOCKS if block.language not in known] == []

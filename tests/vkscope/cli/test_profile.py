import copy
import hashlib
import json
import shlex
import signal
from html.parser import HTMLParser
from pathlib import Path

import pytest

from tests import harness
from vkscope.tools.profile import page, terminal

# Worked out from profiled.spvasm and the documented format. It must never be changed.
VERSION_1 = json.loads(Path(__file__).with_name("profile-version-1.json").read_text())


@pytest.fixture
def program():
    shader = harness.assemble(Path(__file__).with_name("profiled.spvasm"))
    return [str(word) for word in harness.dispatch_command(shader, "output", groups=(2, 1))]


def test_a_profile_is_in_version_1_of_the_format(cli, tmp_path, program):
    done = cli("profile", "--json", "counts.json", "--html", "page.html", "--", *program)
    expected = copy.deepcopy(VERSION_1) | {"command": program, "incomplete": []}
    expected["coverage"] = {"processes": 1, "dispatches": 1, "draws": 0, "transfers": 0}
    expected["kernels"][0]["sha256"] = hashlib.sha256(Path(program[1]).read_bytes()).hexdigest()
    expected["kernels"][0]["language"] = "GLSL"
    assert json.loads((tmp_path / "counts.json").read_text()) == expected
    assert (tmp_path / "page.html").read_text() == page.render(expected)
    lines = [" ".join(line.split()) for line in done.stderr.splitlines()]
    assert "100% 880 85.9% 50.0% 50.0% - pipeline 1: half.comp" in lines
    assert "27.3% 240 62.5% - 50.0% - half.comp:2 data[i][0] = i;" in lines


def dispatch_and_die(shader):
    import os

    import numpy as np

    import vkscope

    vkscope.Kernel(shader).dispatch(data=np.zeros(4096, np.uint8), groups=2)
    os.kill(os.getpid(), signal.SIGKILL)


def test_processes_are_merged_hottest_first_and_a_crash_loses_nothing(cli, tmp_path, program):
    dying = harness.python_command(dispatch_and_die, program[1])
    script = f"{shlex.join(program)} & {shlex.join(program)}; wait; exec {shlex.join(dying)}"
    done = cli("profile", "--json", "counts.json", "sh", "-c", script, check=False)
    profile = json.loads((tmp_path / "counts.json").read_text())
    assert done.returncode == profile["status"] == -signal.SIGKILL
    found = [(each["dispatches"], each["counts"]["executed"]) for each in profile["kernels"]]
    assert found == [(2, 2 * 880), (1, 880)]  # The last has a name, so it is another kernel.


def test_a_file_that_cannot_be_written_is_refused_before_the_program_runs(cli):
    done = cli("profile", "--html", "missing/page.html", "echo", "ran", check=False)
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr == "vkscope: cannot write missing/page.html: No such file or directory\n"


def test_a_program_without_shaders_gets_an_empty_profile(cli, tmp_path):
    done = cli("profile", "--json", "counts.json", "--html", "page.html", "--allow-no-work", "true")
    assert "the program ran no shader" in done.stderr
    assert json.loads((tmp_path / "counts.json").read_text())["kernels"] == []


class Page(HTMLParser):
    def __init__(self, profile):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(page.render(profile))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, attributes))

    def handle_data(self, text):
        self.texts.append(text)


def test_the_heat_of_a_line_is_the_root_of_its_share_of_the_hottest():
    heats = [value for _, pairs in Page(VERSION_1).tags for name, value in pairs if name == "style"]
    assert heats[1:3] == ["--heat:1.000", f"--heat:{(240 / 512) ** 0.5:.3f}"]


def test_control_characters_are_spelled_out_in_the_page():
    changed = json.dumps(VERSION_1).replace("data", r"\u001b\u202e")
    assert r"    \x1b\u202e[i][0] = i;" in Page(json.loads(changed)).texts


def test_names_and_source_stay_text_in_the_page():
    text = '<b onclick="x">&amp;'
    marked = json.dumps(text)[1:-1]
    changed = json.dumps(VERSION_1)
    for word in ("half.comp", "main", "data", "application"):
        changed = changed.replace(word, marked)
    found = Page(json.loads(changed))
    assert found.tags == Page(VERSION_1).tags
    assert f"    {text}[i][0] = i;" in found.texts


def test_names_and_source_stay_text_on_the_terminal(cli, tmp_path):
    source = Path(__file__).with_name("profiled.spvasm").read_text().replace("half", "\x1b[2J[red]")
    done = cli("profile", *harness.dispatch_command(harness.assemble(source), "output"))
    assert "pipeline 1: \\x1b[2J[red].comp" in done.stderr
    assert "\x1b" not in done.stderr


def test_without_source_the_bindings_name_a_kernel_and_blocks_are_its_hot_spots():
    profile = copy.deepcopy(VERSION_1)
    (kernel,) = profile["kernels"]
    kernel |= {"lines": [], "sources": {}}
    for each in kernel["instructions"]:
        each |= {"file": None, "line": None}
    lines = list(terminal.summary(profile))
    assert lines[1].endswith("pipeline 1: data")
    assert lines[-2].endswith("main: block %20  1 OpAccessChain, 1 OpStore, 1 OpBranch")

import os
import re
import select
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest

from tests import harness

SHADER = harness.ROOT / "tests/vkscope/tools/debug/debugged.comp"
ENDLESS = """
    layout(binding = 1) buffer Result { uint dst[]; };
    void main() { uint turns = 0; while (dst[0] == 0) dst[1] = ++turns; }
"""
OVERRUN = """
    layout(local_size_x = 8) in;
    layout(binding = 1) buffer Result { uint dst[]; };
    void main() { uint at = gl_GlobalInvocationID.x + 1; dst[at] = 1; }
"""


def program(source=SHADER):
    shader = harness.compile_glsl(source, "-g", target="vulkan1.1")
    return [str(x) for x in harness.dispatch_command(shader, "output", groups=(2, 1), words=16)]


@pytest.fixture
def scripted(cli, tmp_path):
    def run(script, *arguments):
        (tmp_path / "script").write_bytes(script.encode())
        return cli("debug", "-x", "script", *arguments, check=False)

    return run


def test_a_script_stops_in_a_c_application_and_leaves_its_results_alone(scripted, tmp_path):
    script = (
        "\ufeff# A comment\r\nbreak debugged.comp:21 invocation 11\r\n\r\nrun\r\n\tprint sum\r\n"
    )
    done = scripted(script, "--", *program())
    assert done.returncode == 0
    assert done.stderr.splitlines()[-7:] == [
        "Breakpoint 1, invocation (11,0,0)",
        f"main () at {SHADER}:21",
        "21          dst[i] = sum + p.b;",
        "(vkscope) print sum",
        "sum = 606",
        "[The program exited with status 0]",
        "vkscope: debugged 1 dispatch, 0 draws and 0 transfers in 1 process",
    ]
    assert np.fromfile(tmp_path / "output", np.int32).tolist() == [-7, 193, 395, 599] * 4


def test_breakpoints_carry_over_from_one_process_to_the_next(scripted):
    twice = f"{shlex.join(program())}; {shlex.join(program())}; exit 5"
    done = scripted("tb 21\nrun\nbreak 14\ncontinue\ninfo breakpoints", "sh", "-c", twice)
    assert done.returncode == 5
    assert f"2    breakpoint  keep  y    1     {SHADER}:14\n" in done.stderr


def test_an_error_in_a_script_names_its_line_and_ends_the_run(scripted, tmp_path):
    done = scripted("start\n\nprint nothing\ncontinue\n", *program())
    assert done.returncode == 1
    assert done.stderr.endswith('script:3: No symbol "nothing" in current context.\n')
    assert not (tmp_path / "output").exists()


def test_a_script_that_outlasts_the_program_says_so(scripted):
    done = scripted("break 9\nrun\nprint r", "true")
    assert "script:3: print r: not run, since the program has ended\n" in done.stderr


def test_with_no_terminal_and_no_script_it_refuses():
    done = harness.run(
        "setsid", "-w", sys.executable, "-m", "vkscope", "debug", "true", check=False
    )
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "-x FILE" in done.stderr


def test_it_stops_at_a_finding_in_the_guilty_invocation(scripted):
    done = scripted("run\nprint at", "--check", *program(OVERRUN))
    assert "Finding, invocation (15,0,0)\n" in done.stderr
    assert "\nat = 16\n" in done.stderr
    assert done.returncode == 1 and "vkscope: 1 finding\n" in done.stderr


@pytest.mark.parametrize("script", ["run\nquit", "detach"])
def test_a_finding_fails_the_run_however_it_ends(scripted, script):
    assert scripted(script, "--check", *program(OVERRUN)).returncode == 1


def test_a_breakpoint_in_a_shader_without_lines_says_what_to_switch_on(scripted):
    shader = harness.compile_glsl(SHADER)
    command = harness.dispatch_command(shader, "output", groups=(2, 1), words=16, repeats=2)
    done = scripted("break 21\nrun", "--check", *command)
    (advice,) = (line for line in done.stderr.splitlines() if "No lines to stop at" in line)
    assert done.returncode == 0 and "-g" in advice


def test_quit_ends_all_that_the_program_started_in_a_long_temporary_folder(cli, tmp_path):
    (deep := tmp_path / ("long" * 30)).mkdir()
    (tmp_path / "script").write_text("start\nquit")
    script = f"sh -c 'sleep {2 * harness.TIMEOUT}; :' & {shlex.join(program())}"
    # The streams stay open, and so this waits, for as long as any of them lives.
    done = cli("debug", "-x", "script", "sh", "-c", script, TMPDIR=deep)
    assert done.stderr.endswith("(vkscope) quit\n")


def test_at_a_terminal_ctrl_c_interrupts_and_quit_ends_the_program(tmp_path):
    keyboard, terminal = os.openpty()
    command = (sys.executable, "-m", "vkscope", "debug", *program(ENDLESS))
    # A session leader that opens a terminal makes it its own. The streams are still pipes.
    script = f'exec "$@" 3<>{os.ttyname(terminal)}'
    child = harness.start("setsid", "sh", "-c", script, "sh", *command, cwd=tmp_path)

    def answer(keys, until=r"\(vkscope\) $"):
        os.write(keyboard, keys)
        screen = ""
        while not re.search(until, screen):
            assert select.select([keyboard], [], [], harness.TIMEOUT)[0], screen
            screen += os.read(keyboard, 4096).decode()
        return screen

    try:
        answer(b"")
        assert "Temporary breakpoint 1" in answer(b"tbreak 4 if turns == 0\n")
        answer(b"run\n")
        answer(b"watch dst[1] if turns == 3\n")
        assert "New value = 3" in answer(b"continue\n")
        answer(b"continue\n", until="continue\r\n")
        # Until the prompt has given the terminal back, Ctrl-C would only clear the line.
        while not any(
            line.startswith("SigBlk:") and int(line.split()[1], 16)
            for line in Path(f"/proc/{child.pid}/status").read_text().splitlines()
        ):
            os.sched_yield()
        assert "Interrupted, invocation (0,0,0)" in answer(b"\x03")
        assert "turns >= 3 = true" in answer(b"print turns >= 3\n")
        os.write(keyboard, b"quit\n")
        assert harness.finish(child).stderr == ""
    finally:
        child.kill()
        os.close(keyboard), os.close(terminal)

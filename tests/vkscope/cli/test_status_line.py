import os
import pty
import select
import subprocess
import sys

from tests import harness
from tests.vkscope.cli.test_check import program

# The program goes on until it is told that the line has been seen.
THEN_WAIT = '"$@"; read line'


def test_a_terminal_shows_the_work_and_findings_so_far_and_is_then_restored():
    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "vkscope", "check", "sh", "-c", THEN_WAIT, "sh", *program()]
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": terminal}
    shown, expected = b"", b"vkscope: checked 1 dispatch; 1 finding so far"
    with subprocess.Popen(
        map(str, command), env=harness.environment(TERM="xterm"), **options
    ) as child:
        while expected not in shown and select.select([screen], [], [], harness.TIMEOUT)[0]:
            shown += os.read(screen, 4096)
        child.communicate(b"\n")
    while select.select([screen], [], [], 0)[0]:
        shown += os.read(screen, 4096)
    os.close(screen), os.close(terminal)
    status, _, report = shown.partition(b"\x1b[r")  # All of the screen scrolls again.
    assert expected in status
    assert b"vkscope: 1 finding" in report
    assert b"so far" not in report

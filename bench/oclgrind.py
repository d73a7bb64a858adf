"""Times `vkscope check` against Oclgrind's race and initialisation checks, on the same work.

    python bench/oclgrind.py [--alone] [KERNEL]...

Oclgrind runs once, and vkscope's time is its best of three. For vkscope there is the whole command,
and the first dispatch alone, with its code from the cache, and without starting Python. The
exit status is 1 if either tool reports anything, or if the dispatch's ratio is below the target.
"""

import argparse
import os
import re
import resource
import subprocess
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from tests import harness

TWINS = Path(__file__).resolve().with_suffix("")
TARGET = 30
ROUNDS = 3


def timed(*command, expected=""):
    """Wall seconds, CPU seconds, and those of any dispatch. Findings would be on stderr."""
    environment = harness.environment()
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    used, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    words = [str(word) for word in command]
    done = subprocess.run(words, cwd=TWINS, env=environment, capture_output=True, text=True)
    wall, now = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
    if done.returncode or done.stderr.partition("\n")[0] != expected:
        sys.exit(f"{' '.join(words)} said:\n{done.stderr}")
    dispatches = map(float, re.findall(r"^run (.*)$", done.stdout, re.MULTILINE))
    return wall, sum(now[:2]) - sum(used[:2]), *dispatches


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("kernels", nargs="*", default=sorted(x.stem for x in TWINS.glob("*.sim")))
    parser.add_argument("--alone", action="store_true", help="leave Oclgrind out")
    options, slowest = parser.parse_args(), TARGET
    ours = f"{'command':>12}{'its CPU':>12}{'dispatch':>12}"
    print(f"{'':10}{'vkscope':>36}{'Oclgrind':>24}{'ratio':>36}")
    print(f"{'kernel':10}{ours}{ours[:24]}{ours}")
    for name in options.kernels:
        program = harness.kernel_command(name, os.devnull)
        command = sys.executable, "-m", "vkscope", "check", "--", *program
        ours = min(timed(*command, expected="vkscope: no findings") for _ in range(ROUNDS))
        row = "".join(f"{seconds:10.2f} s" for seconds in ours)
        if not options.alone:
            theirs = timed("oclgrind-kernel", "--data-races", "--uninitialized", f"{name}.sim")
            row += "".join(f"{seconds:10.1f} s" for seconds in theirs)
            ratios = [a / b for a, b in zip((*theirs, theirs[0]), ours, strict=True)]
            row += "".join(f"{each:11.0f}x" for each in ratios)
            slowest = min(slowest, ratios[-1])
        print(f"{name:10}{row}", flush=True)
    return slowest < TARGET


if __name__ == "__main__":
    sys.exit(main())

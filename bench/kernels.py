"""Times examples/kernels on vkscope against a peer driver, then its scaling and cold start.

    python bench/kernels.py [--peer MANIFEST] [--engine NAME]... [--optimizer on|off|both]

The drivers take turns, so that they meet the same noise, and a time is the fastest dispatch after a
warm-up. The exit status is 1 if any result differs from the peer's.
"""

import argparse
import itertools
import math
import os
import re
import statistics
import subprocess
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from tests import harness

PARTS = ("kernels", "scaling", "start")
REPEATS = 6
SCALED_KERNEL, SCALED_WIDTH = "saxpy", 256
SCALED_GROUPS = (655, 6553, 65535)  # the last makes 16.8 million invocations


def timed(command, **options):
    """The seconds of the fastest dispatch, and the most memory that the host held, in bytes."""
    words = [str(word) for word in command]
    environment = harness.environment(**options)
    with subprocess.Popen(words, env=environment, stdout=subprocess.PIPE, text=True) as child:
        printed = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"{' '.join(words)} failed")
    seconds = map(float, re.findall(r"^run (.*)$", printed, re.MULTILINE)[1:])
    return min(seconds), usage.ru_maxrss << 10


def compare(contenders, peer, kernels, rounds):
    """Returns whether every result was right."""
    output, all_right = harness.SCRATCH / "result", True
    everyone = {"peer": {"driver": peer}, **contenders}
    ratios = {name: [] for name in contenders}
    print(f"{'kernel':10}{'peer':>12}" + "".join(f"{name:>28}" for name in contenders))
    for kernel in kernels:
        command = harness.kernel_command(kernel, output, REPEATS)
        best, wrong = dict.fromkeys(everyone, math.inf), set()
        for _, (name, options) in itertools.product(range(rounds), everyone.items()):
            best[name] = min(best[name], timed(command, **options)[0])
            if name == "peer":
                expected = output.read_bytes()
            elif not harness.kernel_agrees(kernel, output.read_bytes(), expected):
                wrong.add(name)
        row = f"{kernel:10}{best['peer'] * 1e3:9.2f} ms"
        for name in contenders:
            ratios[name].append(best[name] / best["peer"])
            verdict = "WRONG" if name in wrong else f"{ratios[name][-1]:.2f}x"
            row += f"{best[name] * 1e3:16.2f} ms{verdict:>9}"
        print(row, flush=True)
        all_right &= not wrong
    means = (f"{statistics.geometric_mean(each):27.2f}x" for each in ratios.values())
    print(f"{'geometric mean':22}" + "".join(means))
    return all_right


def scale(contenders):
    shader = harness.compile_glsl(harness.KERNELS / f"{SCALED_KERNEL}.comp", target="vulkan1.1")
    print(f"\n{SCALED_KERNEL + ' on':24}{'invocations':>12}{'time':>12}{'each':>12}  peak memory")
    for (name, options), groups in itertools.product(contenders.items(), SCALED_GROUPS):
        count = groups * SCALED_WIDTH
        size = {"groups": (groups, 1), "words": count, "fill": "random", "repeats": 4}
        seconds, peak = timed(harness.dispatch_command(shader, os.devnull, **size), **options)
        beyond = (peak - 2 * 4 * count) / 2**20  # counts the host's own copy of the result
        times = f"{seconds * 1e3:9.2f} ms{seconds / count * 1e9:9.2f} ns"
        print(f"{name:24}{count:12,}{times}  {beyond:.0f} MiB beyond the buffers", flush=True)


def start(rounds):
    host = harness.build_c(harness.ROOT / "bench" / "start_up.c")
    printed = [harness.run(host).stdout for _ in range(rounds)]
    print("\n" + min(printed, key=lambda text: float(text.split()[1])), end="")


def main():
    kernels = sorted(path.stem for path in harness.KERNELS.glob("*.comp"))
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--peer", type=Path, help="a driver's manifest; by default lavapipe's")
    parser.add_argument("--engine", action="append", help="a VKSCOPE_ENGINE; repeatable")
    parser.add_argument("--optimizer", choices=["on", "off", "both"], default="on")
    parser.add_argument("--kernel", action="append", choices=kernels, help="repeatable")
    parser.add_argument("--only", action="append", choices=PARTS, help="repeatable")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    switches = ["on", "off"] if arguments.optimizer == "both" else [arguments.optimizer]
    contenders = {
        engine + " unoptimised" * (on == "off"): {"VKSCOPE_ENGINE": engine, "VKSCOPE_OPTIMIZE": on}
        for engine, on in itertools.product(arguments.engine or ["auto"], switches)
    }
    parts, all_right = arguments.only or PARTS, True
    if "kernels" in parts:
        peer = arguments.peer or harness.lavapipe_manifest()
        all_right = compare(contenders, peer, arguments.kernel or kernels, arguments.rounds)
    if "scaling" in parts:
        scale(contenders)
    if "start" in parts:
        start(arguments.rounds)
    return not all_right


if __name__ == "__main__":
    sys.exit(main())

"""Times a dispatch of each example kernel under a tool, beside a plain native one.

    python bench/checker.py [--tool check|profile] [KERNEL]...

A time is the fastest dispatch after the first, so the code has been compiled. The exit status is 1
if the geometric mean of the ratios is above the target.
"""

import argparse
import os
import re
import statistics
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from tests import harness

TARGET = 12
REPEATS = 6


def fastest(tool, kernel):
    program = harness.kernel_command(kernel, os.devnull, REPEATS)
    command = sys.executable, "-m", "vkscope", tool, "--engine", "native", "--", *program
    printed = harness.run(*command).stdout
    return min(map(float, re.findall(r"^run (.*)$", printed, re.MULTILINE)[1:]))


def main():
    kernels = sorted(path.stem for path in harness.KERNELS.glob("*.comp"))
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("kernels", nargs="*", default=kernels)
    parser.add_argument("--tool", choices=["check", "profile"], default="check")
    options, ratios = parser.parse_args(), []
    print(f"{'kernel':10}{'run':>12}{options.tool:>12}")
    for kernel in options.kernels:
        plain, watched = fastest("run", kernel), fastest(options.tool, kernel)
        ratios.append(watched / plain)
        print(
            f"{kernel:10}{plain * 1e3:9.2f} ms{watched * 1e3:9.2f} ms{ratios[-1]:8.1f}x", flush=True
        )
    mean = statistics.geometric_mean(ratios)
    print(f"{'geometric mean':34}{mean:8.1f}x")
    return mean > TARGET


if __name__ == "__main__":
    sys.exit(main())

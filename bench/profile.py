"""What profiling costs: each of examples/kernels, interpreted plainly and under the profiler.

    python -m bench.profile [KERNEL...]

Each figure is the best of several dispatches through examples/dispatch.c, from submit to fence.
"""

import sys

from tests import harness

REPEATS = 7


def best_seconds(tool, kernel):
    program = harness.kernel_command(kernel, harness.SCRATCH / "output", REPEATS)
    done = harness.run(sys.executable, "-m", "vkscope", tool, "--engine", "interpreter", *program)
    return min(float(line[4:]) for line in done.stdout.splitlines() if line.startswith("run "))


def main():
    print("| Kernel | Plain | Profiled | Ratio |\n|---|---|---|---|")
    for kernel in sys.argv[1:] or sorted(path.stem for path in harness.KERNELS.glob("*.comp")):
        plain, profiled = best_seconds("run", kernel), best_seconds("profile", kernel)
        times = f"{plain * 1e3:.0f} ms | {profiled * 1e3:.0f} ms"
        print(f"| {kernel} | {times} | {profiled / plain:.1f} |")


if __name__ == "__main__":
    main()

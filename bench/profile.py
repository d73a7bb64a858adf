"""What profiling costs: each of examples/kernels, interpreted plainly and under the profiler.

    python -m bench.profile [KERNEL...]

A figure is the least CPU time of several dispatches, leaving out the copying of their buffers.
"""

import os
import re
import sys
import time

import numpy as np

import vkscope
from tests import harness
from vkscope.runtime.pipelines.compute import ComputePipeline
from vkscope.tools.profile.plugin import Profiler

REPEATS = 7


def best_seconds(name, *plugins):
    source = harness.KERNELS / f"{name}.comp"
    header = dict(re.findall(r"^// (\w+): (.*)$", source.read_text(), re.MULTILINE))
    words, groups = int(header["words"]), [int(each) for each in header["groups"].split()]
    given = np.arange(words, dtype=np.uint32)
    if header["fill"] == "random":
        given = np.random.default_rng(1).random(words, np.float32)
    result = np.zeros(words, np.uint32 if "uint dst[]" in source.read_text() else np.float32)
    kernel, seconds = vkscope.Kernel(source, plugins=plugins), []

    def timed(launch):
        start = time.process_time()
        ComputePipeline.dispatch(kernel._pipeline, launch)
        seconds.append(time.process_time() - start)

    kernel._pipeline.dispatch = timed
    for _ in range(REPEATS):
        kernel.dispatch(given, result, groups=groups)
    return min(seconds)


def main():
    os.environ.update(VKSCOPE_ENGINE="interpreter", VKSCOPE_RUN_FOLDER=str(harness.SCRATCH))
    print("| Kernel | Plain | Profiled | Ratio |\n|---|---|---|---|")
    for name in sys.argv[1:] or sorted(path.stem for path in harness.KERNELS.glob("*.comp")):
        plain, profiled = best_seconds(name), best_seconds(name, Profiler())
        times = f"{plain * 1e3:.1f} ms | {profiled * 1e3:.1f} ms"
        print(f"| {name} | {times} | {profiled / plain:.1f} |", flush=True)


if __name__ == "__main__":
    main()

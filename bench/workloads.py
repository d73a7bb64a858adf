"""Times real work on vkscope, with default settings, beside lavapipe, and prints Markdown tables.

    python -m bench.workloads [--peer MANIFEST] [--model GGUF] [--only PART]... [--rounds N]

llama.cpp and FFmpeg, built with Vulkan, must be on PATH. Each driver starts with an empty cache,
and its first run is the cold one. Then they take turns, and a figure is the best of the rounds. The
exit status is 1 if a result differs from the peer's.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from tests import harness

FILTERS = ("scale_vulkan=w=iw*3/4:h=ih*3/4", "gblur_vulkan=sigma=2:size=9", "transpose_vulkan")
FRAMES, KERNEL_REPEATS = 60, 6
PROMPT = "The three laws of motion are"
COUNTING = """layout(local_size_x = 64) in;
layout(binding = 0) buffer Counts { uint counts[]; };
void main() { counts[gl_GlobalInvocationID.x] += 1u; }"""


@dataclass(frozen=True)
class Outcome:
    output: bytes
    seconds: float
    peak_mebibytes: float


@dataclass(frozen=True)
class Driver:
    prefix: tuple[str, ...] = ()
    variables: dict[str, str] = field(default_factory=dict)

    def run(self, command, cache):
        words = [str(word) for word in (*self.prefix, *command)]
        inherited = harness.environment(**self.variables, XDG_CACHE_HOME=cache)
        environment = {name: x for name, x in inherited.items() if not name.startswith("VKSCOPE_")}
        with tempfile.TemporaryFile() as errors:
            streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": errors}
            started = time.perf_counter()
            with subprocess.Popen(words, env=environment, **streams) as child:
                output = child.stdout.read()
                _, status, usage = os.wait4(child.pid, 0)
            seconds = time.perf_counter() - started
            if status:
                errors.seek(0)
                sys.exit(f"{errors.read()[-2000:].decode(errors='replace')}{command[0]} failed")
        return Outcome(output, seconds, usage.ru_maxrss / 1024)


class Contest:
    """Pairs hold the peer's figure, and then vkscope's."""

    def __init__(self, peer, rounds):
        # ggml hides devices of type CPU, such as lavapipe, unless it is told which one to use.
        self._drivers = (
            Driver(variables={"VK_DRIVER_FILES": peer, "GGML_VK_VISIBLE_DEVICES": "0"}),
            Driver(prefix=(Path(sys.executable).with_name("vkscope"), "run", "--")),
        )
        self.rounds, self.wrong = rounds, []
        self.empty_caches()

    def empty_caches(self):
        self._caches = [tempfile.mkdtemp(dir=harness.SCRATCH) for _ in self._drivers]

    def once(self, command):
        return [x.run(command, cache) for x, cache in zip(self._drivers, self._caches, strict=True)]

    def race(self, command):
        """The pair of cold outcomes, and the pair of lists of warm ones."""
        self.empty_caches()
        cold = self.once(command)
        return cold, list(zip(*(self.once(command) for _ in range(self.rounds)), strict=True))


def best(pair, figure):
    return [min(map(figure, outcomes)) for outcomes in pair]


def seconds_of(outcome):
    return outcome.seconds


def cells(pair):
    peer, ours = pair
    return [peer, ours, ours / peer]


def rounded(number):
    return (
        f"{number:.0f}" if number >= 100 else f"{number:.1f}" if number >= 10 else f"{number:.2f}"
    )


def table(headings, rows):
    print(f"\n| {' | '.join(headings)} |\n|---|{'--:|' * (len(headings) - 1)}")
    for name, *figures in rows:
        shown = ["" if each is None else rounded(each) for each in figures]
        print(f"| {' | '.join([name, *shown])} |", flush=True)


def model(contest, file):
    def milliseconds(test, outcome):
        rows = {"Prompt" if x["n_prompt"] else "Generation": x for x in json.loads(outcome.output)}
        return 1000 / rows[test]["avg_ts"]

    command = ["llama-bench", "-m", file, "-p", 32, "-n", 8, "-r", 1, "-o", "json"]
    cold, warm = contest.race([*command, "-ngl", 99])
    if not all(row["gpu_info"] for each in cold for row in json.loads(each.output)):
        sys.exit("llama-bench found no Vulkan device")
    on_cpu = [*command, "-dev", "none", "-t", len(os.sched_getaffinity(0))]
    no_driver = Driver(variables={"VK_DRIVER_FILES": os.devnull})
    cpu = [no_driver.run(on_cpu, harness.SCRATCH) for _ in range(contest.rounds)]
    figures = {
        "Prompt, ms a token": partial(milliseconds, "Prompt"),
        "Generation, ms a token": partial(milliseconds, "Generation"),
        "Peak memory, MiB": lambda outcome: outcome.peak_mebibytes,
        "Whole process, s": seconds_of,
    }
    rows = [[name, *cells(best(warm, x)), min(map(x, cpu))] for name, x in figures.items()]
    rows.append(["Cold, peak memory, MiB", *cells([x.peak_mebibytes for x in cold]), None])
    rows.append(["Cold, whole process, s", *cells(map(seconds_of, cold)), None])
    table([file.name, "lavapipe", "vkscope", "Ratio", "CPU back end"], rows)
    theirs, ours = contest.once(["llama-simple", "-m", file, "-n", 16, "-ngl", 99, PROMPT])
    if ours.output != theirs.output:
        contest.wrong.append("greedy decoding")


def same_picture(theirs, ours):
    """Filters may round otherwise, and some leave an edge undefined."""
    a, b = (np.frombuffer(each.output[-(1 << 19) :], np.uint8) for each in (theirs, ours))
    return a.size == b.size and np.mean(abs(a.astype(int) - b) > 2) <= 0.01


def video(contest):
    rows = []
    for each in FILTERS:
        name = each.partition("_")[0]
        command = ["ffmpeg", "-v", "error", "-init_hw_device", "vulkan=vk:0"]
        command += ["-filter_hw_device", "vk", "-f", "lavfi", "-i", "testsrc2=size=1280x720"]
        command += ["-vf", f"format=yuv420p,hwupload,{each},hwdownload,format=yuv420p"]
        cold, warm = contest.race([*command, "-frames:v", FRAMES, "-f", "rawvideo", "-"])
        if not all(same_picture(cold[0], ours) for ours in (cold[1], *warm[1])):
            contest.wrong.append(name)
        rows.append([name, *cells(best(warm, seconds_of)), *cells(map(seconds_of, cold))])
    drivers = ["lavapipe, s", "vkscope, s", "Ratio"]
    table(["Filter", *drivers, "Cold: lavapipe, s", *drivers[1:]], rows)


def calls(contest):
    def figures(outcome):
        return dict(line.split("\t") for line in outcome.output.decode().splitlines())

    def microseconds(name, outcome):
        return float(figures(outcome)[name])

    host = harness.build_c(Path(__file__).with_name("calls.c"))
    cold, warm = contest.race([host, harness.compile_glsl(COUNTING, target="vulkan1.0")])
    rows = [[name, *cells(best(warm, partial(microseconds, name)))] for name in figures(cold[0])]
    table(["Work", "lavapipe, µs", "vkscope, µs", "Ratio"], rows)


def kernels(contest):
    def milliseconds(outcome):
        lines = outcome.output.decode().splitlines()
        return 1000 * min(float(line.split()[1]) for line in lines if line.startswith("run "))

    rows = []
    for source in sorted(harness.KERNELS.glob("*.comp")):
        cold, warm = contest.race(harness.kernel_command(source.stem, os.devnull, KERNEL_REPEATS))
        rows.append([source.stem, *cells(best(warm, milliseconds)), *cells(map(seconds_of, cold))])
    means = [statistics.geometric_mean(row[column] for row in rows) for column in (3, 6)]
    rows.append(["Geometric mean", None, None, means[0], None, None, means[1]])
    headings = ["Kernel", "lavapipe, ms", "vkscope, ms", "Ratio"]
    table([*headings, "Cold process: lavapipe, s", "vkscope, s", "Ratio"], rows)


def main():
    parts = {"model": model, "video": video, "calls": calls, "kernels": kernels}
    programs = {"model": ("llama-bench", "llama-simple"), "video": ("ffmpeg",)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--peer", type=Path, help="a driver's manifest; by default lavapipe's")
    parser.add_argument("--model", type=Path, help="a GGUF file")
    parser.add_argument("--only", action="append", choices=parts, help="repeatable")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    chosen = arguments.only or list(parts)
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    if "model" in chosen and not arguments.model:
        parser.error("give --model, or leave that part out with --only")
    for program in (each for part in chosen for each in programs.get(part, ())):
        if not shutil.which(program):
            parser.error(f"{program} is not on PATH")
    parts["model"] = partial(model, file=arguments.model)
    contest = Contest(arguments.peer or harness.lavapipe_manifest(), arguments.rounds)
    for part in chosen:
        parts[part](contest)
    return contest.wrong and f"These differ from the peer's: {', '.join(contest.wrong)}"


if __name__ == "__main__":
    sys.exit(main() or 0)

"""Runs llama-bench on a seeded model of 10.7 million parameters, on vkscope and on lavapipe.

    python -m bench.llama [--peer MANIFEST] [--engine NAME]...

It installs llama.cpp as scripts/applications does, so it needs micromamba.
"""

import argparse
import json
import subprocess
from pathlib import Path

from tests import harness
from tests.applications.catalogue import APPLICATIONS
from tests.applications.installation import install, install_lavapipe

SHAPE = (384, 1024, 6, 6)  # width, hidden width, heads, layers
WORK = ("-p", "64", "-n", "16", "-r", "3", "-t", "1", "-ngl", "99", "-o", "json")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--peer", type=Path, help="a manifest; by default conda-forge's lavapipe")
    parser.add_argument("--engine", action="append", help="a VKSCOPE_ENGINE; repeatable")
    arguments = parser.parse_args()
    program = install(APPLICATIONS["llama"])
    python, source = program.command
    model = harness.SCRATCH / "seeded.gguf"
    subprocess.run([python, source.with_stem("llama_model"), model, *map(str, SHAPE)], check=True)
    drivers = {"lavapipe": {"driver": arguments.peer or install_lavapipe()}}
    drivers |= {engine: {"VKSCOPE_ENGINE": engine} for engine in arguments.engine or ["auto"]}
    print(f"{'tokens a second':16}{'prompt':>10}{'generation':>12}")
    for name, options in drivers.items():
        # ggml hides devices of type CPU, such as lavapipe, unless it is told which one to use.
        environment = harness.environment(GGML_VK_VISIBLE_DEVICES=0, **options)
        command = [program.folders[-1] / "llama-bench", "-m", model, *WORK]
        done = subprocess.run(command, env=environment, capture_output=True, check=True)
        prompt, generation = (test["avg_ts"] for test in json.loads(done.stdout))
        print(f"{name:16}{prompt:10.1f}{generation:12.1f}", flush=True)


if __name__ == "__main__":
    main()

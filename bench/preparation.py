"""Times each step from SPIR-V to a runnable program, on modules that grow in one direction.

    python bench/preparation.py [--size N] [--factor N] [--llvm] [SHAPE]...

A row has processor seconds at the larger size, and how many times dearer each unit of size is there
than at the smaller one: 1 is linear.
"""

import argparse
import gc
import math
import sys
import time
from contextlib import contextmanager
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from tests.runtime.compiler import growing
from vkscope.runtime.base.settings import Settings
from vkscope.runtime.compiler.ir.preparation import prepare
from vkscope.runtime.compiler.lowering.shader import lower
from vkscope.runtime.compiler.spirv.module import Module
from vkscope.runtime.engines.interpreter.executable import Executable
from vkscope.runtime.engines.native.compilation import compile_program

SHAPES = {shape.__name__: shape for shape in growing.NESTING + growing.LENGTH}
DEEPEST = 1000
SUBGROUP_SIZE = 32


def seconds_by_step(code, with_llvm):
    seconds = {}

    @contextmanager
    def step(name):
        gc.collect()
        start = time.process_time()
        yield
        seconds[name] = time.process_time() - start

    with step("create"):
        lowered = lower(Module(code), "main", {}, SUBGROUP_SIZE)
    with step("optimise"):
        program = prepare(lowered.program, {}, Settings(), "the shader")
    with step("link"):
        Executable(program, math.prod(lowered.local_size), SUBGROUP_SIZE)
    if with_llvm:
        with step("compile"):
            compile_program(program, lowered.local_size, SUBGROUP_SIZE)
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("shapes", nargs="*", metavar="SHAPE", help=", ".join(SHAPES))
    parser.add_argument("--size", type=int, default=8000, help="the larger one")
    parser.add_argument("--factor", type=int, default=8, help="between the sizes")
    parser.add_argument("--llvm", action="store_true", help="also compile")
    options = parser.parse_args()
    if unknown := set(options.shapes) - SHAPES.keys():
        parser.error(f"there is no shape {min(unknown)}")
    seconds_by_step(growing.straight(1), options.llvm)  # which pays for the imports
    for name in options.shapes or SHAPES:
        shape = SHAPES[name]
        size = min(options.size, DEEPEST) if shape in growing.NESTING else options.size
        small, large = (
            seconds_by_step(shape(each), options.llvm) for each in (size // options.factor, size)
        )
        steps = "  ".join(f"{step} {seconds:5.2f}" for step, seconds in large.items())
        growth = sum(large.values()) / sum(small.values()) / options.factor
        print(f"{name:15}{size:7}  {steps}  growth {growth:.1f}", flush=True)


if __name__ == "__main__":
    main()

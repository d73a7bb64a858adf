"""Generated shaders must give the same bits on each engine, with the optimiser on and off.

python -m tests.runtime.engines.differential 0 5000
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

import click

from tests.runtime import shaders
from tests.runtime.engines.generated import generate
from vkscope.cts_subset.harness.shaders import compile_glsl, optimize

SUBGROUP_SIZES = (32, 4, 8, 64, 16, 128)


def disagreements(seed):
    """The ways whose results are not those of the plain interpreter."""
    shader = generate(seed)
    code = compile_glsl(shader.source, "vulkan1.3")
    if seed % 5 < 2:  # spirv-opt's phis and merged returns are another shape of input
        code = optimize(code, "-O")
    size, results = SUBGROUP_SIZES[seed % len(SUBGROUP_SIZES)], {}
    for way, settings in shaders.WAYS.items():
        results[way] = words = shaders.words(shader.words)
        settings = replace(settings, subgroup_size=size)
        shaders.dispatch(code, words, settings=settings, groups=shader.groups)
    reference = results["interpreter-plain"]
    assert reference.any()
    return [way for way, words in results.items() if (words != reference).any()]


def _fault(seed):
    try:
        return ", ".join(f"{way} differs" for way in disagreements(seed))
    except Exception as error:
        return repr(error)


@click.command(help=__doc__)
@click.argument("first", type=int)
@click.argument("end", type=int)
@click.option("--jobs", type=click.IntRange(1), help="Processes.  [default: one a CPU]")
def main(first, end, jobs):
    seeds, failed = range(first, end), 0
    with ProcessPoolExecutor(jobs) as pool:
        for seed, fault in zip(seeds, pool.map(_fault, seeds), strict=True):
            if fault:
                failed += 1
                print(f"seed {seed}: {fault}", flush=True)
    print(f"{len(seeds) - failed} of {len(seeds)} shaders agree")
    sys.exit(1 if failed or not seeds else 0)


if __name__ == "__main__":
    main()

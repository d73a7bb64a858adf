"""Generated shaders give lavapipe's results, as compiled and after spirv-opt.

GENERATED_SEEDS=10:310 in the environment runs other seeds. Of those, 126 and 138 differ on Mesa
22.3, whose results are not Mesa 26's either.
"""

import functools
import os
from pathlib import Path

import numpy as np
import pytest

from tests import harness
from tests.runtime import shaders
from tests.runtime.engines.differential import disagreements
from tests.runtime.engines.generated import generate
from vkscope.cts_subset.harness.shaders import optimize
from vkscope.runtime.compiler.ir.verifier import verify

# Short shaders, with varied statements and shapes of dispatch.
QUICK_SEEDS = (31, 33, 47, 110, 124)
_ASKED = os.environ.get("GENERATED_SEEDS")
SEEDS = range(*map(int, _ASKED.split(":"))) if _ASKED else QUICK_SEEDS


@functools.cache
def forms(seed):
    code = shaders.glsl(generate(seed).source)
    return {"compiled": code, "optimised": optimize(code, "-O")}


def host(folder, jobs):
    from vkscope.cts_subset.harness import Device, Instance, run

    with Instance() as instance:
        for name, groups, words in jobs:
            with Device(instance) as device:
                code = Path(folder, name).read_bytes()
                (results,) = run(device, code, shaders.words(words), groups=groups)
            np.save(Path(folder, f"{name}.npy"), results)


def results_of(folder, names, **options):
    jobs = []
    for seed in SEEDS:
        shader = generate(seed)
        for name in names:
            (folder / f"{seed}-{name}").write_bytes(forms(seed)[name])
            jobs.append((f"{seed}-{name}", shader.groups, shader.words))
    for first in range(0, len(jobs), 20):
        harness.run_python(host, str(folder), jobs[first : first + 20], **options)
    return {(s, name): np.load(folder / f"{s}-{name}.npy") for s in SEEDS for name in names}


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    """Vectors of 128 bits make lavapipe's subgroups 4 wide on any machine."""
    folder, driver = tmp_path_factory.mktemp("lavapipe"), harness.lavapipe_manifest()
    return results_of(folder, ["compiled"], driver=driver, LP_NATIVE_VECTOR_WIDTH=128)


@shaders.every_way
def test_generated_shaders_agree_with_lavapipe(settings, expected, tmp_path):
    variables = shaders.variables(settings) | {"VKSCOPE_SUBGROUP_SIZE": 4}
    results = results_of(tmp_path, ["compiled", "optimised"], **variables)
    assert all(each.any() for each in expected.values())
    assert [
        key for key, got in results.items() if (got != expected[key[0], "compiled"]).any()
    ] == []


# Short ones again, between them at every subgroup size and both before and after spirv-opt.
@pytest.mark.parametrize("seed", [6, 62, 141, 184, 43, 137])
def test_the_engines_agree_with_the_optimiser_on_and_off(seed):
    assert disagreements(seed) == []


@pytest.mark.parametrize("seed", SEEDS)
def test_lowered_and_optimised_programs_keep_the_invariants(seed):
    for code in forms(seed).values():
        for is_on in (False, True):
            verify(shaders.create(code, shaders.Settings(optimize=is_on)).stage.program())

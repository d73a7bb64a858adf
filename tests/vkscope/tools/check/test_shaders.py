"""Plays the scenes of mistakes/ and the pairs of bugs/, all in one host."""

import re
from pathlib import Path

import numpy as np
import pytest

from tests import harness
from tests.vkscope.tools.check import scenes
from tests.vkscope.tools.check.mistakes import (
    bounds,
    divergence,
    races,
    refusals,
    undefined,
    uninitialized,
)
from tests.vkscope.tools.check.mistakes.writing import compiled
from vkscope.cts_subset import harness as vulkan


def from_files(mistaken):
    """A pair in bugs/, run as examples/dispatch.c would run it."""

    def header(path):
        return dict(re.findall(r"^// (\w+): (.*)$", path.read_text(), re.MULTILINE))

    @scenes.scene(header(mistaken)["expect"], "")
    def run(device, bug):
        path = mistaken if bug else Path(str(mistaken).replace(".bug.", ".ok."))
        arrays = np.arange(1000, dtype=np.uint32), np.zeros(1000, np.uint32)
        vulkan.run(device, compiled(path.read_text()), *arrays, groups=int(header(path)["groups"]))

    run.source = mistaken.read_text()
    return run


for module in (bounds, races, uninitialized, divergence, undefined, refusals):
    globals().update(scenes.scenes_in(vars(module)))
for each in sorted(Path(__file__).with_name("bugs").glob("*.bug.comp")):
    globals()[each.name.partition(".")[0]] = from_files(each)
SCENES, results, test_a_mistake_and_its_twin = scenes.tests(globals())


def test_verdicts_need_neither_page_tracking_nor_one_subgroup_size():
    names = ("cross_workgroup_sum", "subgroup_reduction", "unwritten_device_memory")
    results = scenes.play(__file__, names=names, VKSCOPE_PAGE_TRACKING=0, VKSCOPE_SUBGROUP_SIZE=8)
    for name in names:
        scenes.judge(SCENES[name], *results[name])


def test_a_robust_load_says_that_robustness_is_on(results):
    assert "robustBufferAccess is on" in results["robust_load"][1][0]["advice"]


def test_options_silence_only_what_they_name():
    options = dict.fromkeys(("notes", "ignore_robust_loads", "ignore_same_value_writes"), True)
    silenced = "robust_load", "same_value_writes"
    kept = "load_past_a_range", "different_value_writes"
    results = scenes.play(__file__, options, (*silenced, *kept, "store_under_robustness2"))
    assert [results[name] for name in silenced] == [[[], []]] * 2
    for name in kept:
        scenes.judge(SCENES[name], *results[name])
    correct, mistaken = results["store_under_robustness2"]
    assert [each["is_note"] for each in correct] == [True]
    assert [each["is_note"] for each in mistaken] == [True, False]


@pytest.mark.parametrize("engine", ["interpreter", "native"])
def test_a_robust_load_is_a_note_until_its_value_matters(engine):
    names = "robust_load_of_a_tile_that_overhangs", "robust_load_after_a_neighbour"
    results = scenes.play(__file__, {"notes": True}, names, VKSCOPE_ENGINE=engine)
    are_notes = [[sorted(x["is_note"] for x in side) for side in results[name]] for name in names]
    assert are_notes == [[[True], [False, True]], [[True], [False]]]


def test_a_discarded_store_is_a_note_if_the_image_is_filled():
    [results] = scenes.play(
        __file__, {"notes": True}, ["store_past_an_image_that_is_filled"]
    ).values()
    assert [[each["is_note"] for each in side] for side in results] == [[True], [False]]


@pytest.mark.parametrize("path", sorted(harness.KERNELS.glob("*.comp")), ids=lambda x: x.stem)
def test_the_example_kernels_are_clean(path):
    import vkscope

    words = int(re.search(r"words: (\d+)", path.read_text())[1])
    source = np.random.default_rng(0).random(words, np.float32)
    if "fill: index" in path.read_text():
        source = np.arange(words, dtype=np.uint32)
    checker, result = vkscope.Checker(), np.zeros(4 * words, np.uint8)
    vkscope.Kernel(path, plugins=[checker]).dispatch(source.view(np.uint8), result, groups=3)
    assert result.any()
    assert checker.findings == []

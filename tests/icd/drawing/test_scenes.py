"""Each scene, held to lavapipe's picture of it."""

import numpy as np
import pytest

from tests import harness
from tests.icd.drawing import scenes


@pytest.fixture(scope="module")
def pictures(tmp_path_factory):
    ours, theirs = (str(tmp_path_factory.mktemp("scenes") / "pictures.npz") for _ in range(2))
    assert harness.run_python(scenes.draw_all, ours).stderr == ""
    harness.run_python(scenes.draw_all, theirs, driver=harness.lavapipe_manifest())
    return dict(np.load(ours)), dict(np.load(theirs))


@pytest.mark.parametrize("name", scenes.SCENES)
def test_a_scene_looks_as_it_does_on_lavapipe(pictures, name):
    ours, theirs = (each[name].astype(float) for each in pictures)
    assert len(np.unique(theirs)) > 8
    # Drivers may snap vertices differently, and so disagree on a pixel at an edge.
    assert np.count_nonzero(abs(ours - theirs).max(axis=-1) > 1) <= 4

import numpy as np
import pytest

import vkscope
from vkscope.tools.profile import merging
from vkscope.tools.profile.plugin import Profiler


@pytest.fixture(params=["interpreter", "native"])
def profile(request, tmp_path, monkeypatch):
    """Profiles one dispatch of a shader in this process."""
    monkeypatch.setenv("VKSCOPE_RUN_FOLDER", str(tmp_path))
    monkeypatch.setenv("VKSCOPE_ENGINE", request.param)

    def run(source, groups=1, arrays=None, push=None, plugins=(), **options):
        with vkscope.Kernel(source, plugins=[Profiler(), *plugins], **options) as kernel:
            kernel.dispatch(*(arrays or [np.zeros(8192, np.uint32)]), groups=groups, push=push)
        return merging.merge(tmp_path, ["host"], 0)

    return run

import gc

import pytest

from vkscope.runtime.base import collector


@pytest.mark.parametrize("is_ours", [False, True])
def test_only_the_drivers_own_collector_pauses_and_it_resumes(monkeypatch, is_ours):
    monkeypatch.setattr(collector, "_is_ours", is_ours)
    with collector.paused():
        with pytest.raises(ZeroDivisionError), collector.paused():
            raise ZeroDivisionError
        assert gc.isenabled() != is_ours
    assert gc.isenabled()

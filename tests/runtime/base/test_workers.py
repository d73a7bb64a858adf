import os

import pytest

from vkscope.runtime.base.workers import usable_cores


@pytest.mark.parametrize(
    ("text", "cores"),
    [("max 100000\n", 64), ("250000 100000\n", 3), ("1000 100000\n", 1), ("9000 100\n", 64)],
)
def test_a_containers_quota_limits_the_cores(tmp_path, monkeypatch, text, cores):
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: range(64))
    (tmp_path / "cpu.max").write_text(text)
    assert (usable_cores(tmp_path / "cpu.max"), usable_cores(tmp_path / "absent")) == (cores, 64)

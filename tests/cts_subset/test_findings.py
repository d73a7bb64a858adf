"""Under the checker, the built-in cases pass and have only their listed findings."""

import pytest

from tests.cts_subset import checking, expectations
from vkscope.cts_subset.case import discover
from vkscope.cts_subset.results import Job


@pytest.mark.parametrize(("engine", "count"), [("interpreter", 60), ("native", 10)])
def test_each_case_has_its_listed_findings(engine, count):
    results = checking.check(checking.share([*map(Job, discover())], count), engine)
    assert set(expectations.verdicts(results).values()) == {"passed"}


def test_the_list_has_no_name_that_has_gone():
    lists = "cases.txt", "khronos-compute.txt", "khronos-graphics.txt"
    assert {*expectations.read(checking.LIST)} <= set().union(*map(expectations.read, lists))

"""An independent driver vouches for the built-in cases' expected values."""

from tests import harness
from tests.cts_subset import expectations
from vkscope.cts_subset.case import discover
from vkscope.cts_subset.results import Job


def test_lavapipe_passes_every_case_but_those_that_it_is_listed_to_skip():
    results = expectations.run(map(Job, discover()), harness.lavapipe_manifest())
    got, listed = expectations.verdicts(results), expectations.read("lavapipe.txt")
    for name, verdict in got.items():
        # A newer Mesa than Debian 12's lacks something else first, or has what the case needs.
        may_skip = listed.get(name) == ["skipped"]
        if verdict.startswith("skipped") or (verdict == "passed" and may_skip):
            got[name] = "skipped"
    expectations.check("lavapipe.txt", got)

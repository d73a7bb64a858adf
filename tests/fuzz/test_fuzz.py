"""A short, seeded share of each of the fuzzer's targets."""

import pytest

from tests import harness

# The options, and an outcome that some cases must have.
SHARES = {
    "mutated": ("--count 600 --share 5", "run and checked on both engines"),
    "matrices": ("--count 1 --seed 2", "run and checked on both engines"),
    "generated": ("--count 1", "agreed"),
    "scripts": ("--count 400", "parsed"),
    "suppressions": ("--count 400", "applied"),
    "traces": ("--count 200", "read"),
    "cache": ("--count 15", "ran"),
}


@pytest.mark.parametrize("target", SHARES)
def test_no_input_crashes_hangs_or_raises(target):
    options, outcome = SHARES[target]
    command = harness.python_command("from tests.fuzz.__main__ import main; main()")
    assert outcome in harness.run(*command, target, *options.split()).stdout

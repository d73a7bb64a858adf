"""Damaged files are refused with the error that their reader documents, or else they work."""

import functools
import json
import shutil
from pathlib import Path

import numpy as np

from tests import harness
from tests.fuzz.mutation import mutated_bytes, mutated_text
from tests.runtime import shaders
from tests.runtime.compiler import growing
from vkscope.cli.output import TRACE, Output
from vkscope.cli.trace import Recording
from vkscope.cts_subset import amber
from vkscope.cts_subset.verdicts import Failure, Skip
from vkscope.running.refusal import RefusalError
from vkscope.runtime.base.settings import Engine, Settings
from vkscope.tools import trace as tracer
from vkscope.tools.check import suppressions
from vkscope.tools.check.findings import Finding, Kind, Site

_TESTS = harness.ROOT / "tests"
_SCRIPTS = sorted((_TESTS / "cts_subset/scripts").iterdir())
_SUPPRESSIONS = _TESTS / "vkscope/tools/check/version-1.suppressions"
_TRACE = _TESTS / "vkscope/cli/trace-version-1.jsonl"
_FINDINGS = [Finding(kind, "a" * 200, (Site("read", "", "a" * 200, 17),), "") for kind in Kind]


def _damaged(source, path, seeded):
    path.write_bytes(mutated_text(source.read_bytes(), seeded))
    return path


def script(case):
    """AmberScript and VkScript."""
    path = _damaged(case.seeded.choice(_SCRIPTS), case.folder / "script", case.seeded)
    try:
        amber.load(path)
    except Skip:
        return "skipped"
    except Failure as failure:
        assert str(failure).startswith(f"{path}:"), failure
        return "refused"
    return "parsed"


def suppression_file(case):
    path, starry = case.folder / "suppressions", b"* matching *a*a*a*a*a*a*a*a*b"
    path.write_bytes(mutated_text(_SUPPRESSIONS.read_bytes() + starry, case.seeded))
    try:
        rules = suppressions.read(path)
    except suppressions.SuppressionError:
        return "refused"
    suppressions.unsuppressed(_FINDINGS, rules)
    return "applied"


def trace(case):
    """A stored one is read only to see whether it may be replaced, and a process's as it grows."""
    _, _, records = _TRACE.read_bytes().partition(b"\n")
    written = records[: case.seeded.randrange(len(records))]
    if case.seeded.random() < 0.5:  # A write failed part of the way, and later ones did not.
        written += records[records.find(b"\n", len(written)) + 1 :]
    (case.folder / f"process{tracer.SUFFIX}").write_bytes(written)
    try:
        for event in Recording(case.folder).new_events():
            json.dumps(event), tracer.describe(event)
        Output(_damaged(_TRACE, case.folder / "stored", case.seeded), TRACE)
    except RefusalError:
        return "refused"
    return "read"


def _run_from(cache):
    words = shaders.words(1)
    settings = Settings(engine=Engine.NATIVE, cache=cache)
    shaders.dispatch(growing.selections(2), words, settings=settings)
    assert np.array_equal(words, [1])


@functools.cache
def _filled(cache):
    _run_from(cache)
    return cache


def cache(case):
    """Whatever has become of an entry, the shader gives the right answer."""
    copy = case.folder / "damaged"
    shutil.rmtree(copy, ignore_errors=True)
    shutil.copytree(_filled(case.folder / "whole"), copy)
    entries = sorted(filter(Path.is_file, copy.rglob("*")), key=lambda x: x.stat().st_size)
    entry, other = case.seeded.sample(entries, 2)
    kind = case.seeded.choice(["bytes"] * 5 + ["another's", "folder", "link"])
    content = mutated_bytes(entry.read_bytes(), case.seeded)
    entry.unlink()
    if kind == "folder":
        entry.mkdir()
    elif kind == "link":
        entry.symlink_to(other)
    else:
        entry.touch(0o600)
        entry.write_bytes(content if kind == "bytes" else other.read_bytes())
    _run_from(copy)
    return "ran"

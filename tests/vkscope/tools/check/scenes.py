"""Runs many small applications in one Vulkan host, and says what the checker found in each.

A scene is a function of a device and of whether to make its mistake. The verdicts that the tests
expect are model-labelled, from the specification.
"""

import json
import os
import re
import runpy
import tempfile
from pathlib import Path

import pytest

from tests import harness
from vkscope.tools.check import journal

MARK = "// <- here"


def scene(kind, message, *requirements, is_note=False, is_single=False):
    """With its mistake it must give findings of `kind` alone, one of which matches `message`.

    With `is_single`, that must be the only one.
    """

    def decorate(function):
        function.expected = kind, message
        function.requirements = requirements
        function.is_note, function.is_single = is_note, is_single
        return function

    return decorate


def tests(namespace, options=None, *, engines=False):
    """A module's scenes, its fixture `results`, and the test of each scene."""
    found = scenes_in(namespace)

    @pytest.fixture(scope="module", params=["interpreter", "native"] if engines else None)
    def results(request):
        variables = {"VKSCOPE_ENGINE": request.param} if engines else {}
        return play(namespace["__file__"], options, **variables)

    @pytest.mark.parametrize("name", found)
    def test(results, name):
        judge(found[name], *results[name])

    return found, results, test


def scenes_in(namespace):
    return {name: each for name, each in namespace.items() if hasattr(each, "expected")}


def play(file, options=None, names=(), **variables):
    """For each scene of `file`, the findings without its mistake and with it."""
    with tempfile.TemporaryDirectory() as folder:
        variables |= journal.Journal(Path(folder), options or {}).environment
        done = harness.run_python(_host, file, names, VKSCOPE_PLUGINS=journal.PLUGIN, **variables)
    assert "Traceback" not in done.stderr, done.stderr
    return json.loads(done.stdout)


def _host(file, names):
    from vkscope.cts_subset.harness import Device, Instance

    record, results = journal.Journal.inherited(), {}
    with Instance() as instance:
        for name, function in scenes_in(runpy.run_path(file)).items():
            for bug in (False, True) if name in (names or [name]) else ():
                with Device(instance, *function.requirements) as device:
                    function(device, bug)
                results.setdefault(name, []).append([each.to_json() for each in record.read()])
    os.write(1, json.dumps(results).encode())


def judge(function, correct, mistaken):
    kind, message = function.expected
    correct, mistaken = (
        [each for each in side if each["is_note"] == function.is_note]
        for side in (correct, mistaken)
    )
    assert correct == []
    assert {each["kind"] for each in mistaken} == {kind}, mistaken
    assert any(re.search(message, each["message"]) for each in mistaken), mistaken
    assert len(mistaken) == 1 or not function.is_single, mistaken
    lines = getattr(function, "source", "").splitlines()
    marked = {number for number, line in enumerate(lines, 1) if line.endswith(MARK)}
    assert marked <= {site["line"] for each in mistaken for site in each["locations"]}, mistaken

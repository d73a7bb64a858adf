"""Checking, inside a Python host, what the driver says and returns when it refuses."""

import os
import tempfile
from contextlib import contextmanager

from vkscope.cts_subset.harness import vk

STDERR = 2


@contextmanager
def says(*phrases):
    """The block makes the driver print one line, which has each of these phrases."""
    with tempfile.TemporaryFile("w+") as captured:
        original = os.dup(STDERR)
        os.dup2(captured.fileno(), STDERR)
        try:
            yield
        finally:
            os.dup2(original, STDERR)
            os.close(original)
        captured.seek(0)
        lines = captured.read().splitlines()
    assert len(lines) == 1, lines
    assert all(phrase in lines[0] for phrase in ("vkscope: ", *phrases)), lines


@contextmanager
def refused(*phrases, result="VkErrorUnknown"):
    """The block also ends in the binding's exception for this VkResult."""
    with says(*phrases):
        try:
            yield
        except getattr(vk, result):
            return
    raise AssertionError(f"no {result}")

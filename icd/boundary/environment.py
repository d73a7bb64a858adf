"""Keeps `os.environ` up with the host's variables, in a Python that is not the host's own."""

import contextlib
import itertools
import os

from vkscope.icd.boundary import shim

_seen: dict[bytes, bytes] | None = None


def follow_host() -> None:
    global _seen
    _seen = _of_host()


def refresh() -> None:
    """Take over what the host has changed. What a plugin has changed stays."""
    global _seen
    if _seen is None:
        return
    before, _seen = _seen, (current := _of_host())
    for name in before.keys() - current.keys():
        with contextlib.suppress(KeyError):
            del os.environb[name]
    os.environb.update(current.items() - before.items())


def _of_host() -> dict[bytes, bytes]:
    array = shim.function("vkscope_host_environment", "char **(*)(void)")() or [None]
    entries = itertools.takewhile(bool, (array[index] for index in itertools.count()))
    pairs = (shim.ffi.string(entry).partition(b"=") for entry in entries)
    return {name: value for name, _, value in pairs if name}

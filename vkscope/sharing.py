"""Tells the shim that this Python has imported vkscope, so that the driver runs in it too.

The shim cannot look in `sys.modules`: that needs the GIL, whose holder may be waiting for the
thread that asks. It looks for an empty library instead, which a fork keeps and an exec drops.
"""

import contextlib
import importlib
import os

_ffi = importlib.import_module("_cffi_backend").FFI()
_MARK = "libvkscope_imported.so"
_loaded: list[object] = []


def offer() -> None:
    if not _loaded:
        # Not pathlib, which is slow to import.
        path = os.sep.join((__file__.rpartition(os.sep)[0], "icd", "generated", _MARK))  # noqa: PTH118
        with contextlib.suppress(OSError):  # An unbuilt checkout has no driver either.
            _loaded.append(_ffi.dlopen(path))


def withdraw() -> None:
    while _loaded:
        _ffi.dlclose(_loaded.pop())

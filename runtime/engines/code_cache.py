"""What one process has worked out about a shader, kept for the next.

Every key includes all that could change an answer apart from the shader: the runtime's own source,
which an editable checkout changes without a new version, and Python, NumPy, LLVM and the CPU. So an
entry has no format to version: only the code that wrote it can ever find it.
"""

from __future__ import annotations

import dataclasses
import enum
import hashlib
import importlib.util
import io
import itertools
import marshal
import os
import sys
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np

from vkscope.runtime.base.disk_cache import DiskCache

Plain = TypeVar("Plain")  # made of numbers, strings, bytes, None and the built-in containers

_RUNTIME = Path(__file__).parents[1]
_IMPORTED_NANOSECONDS = time.time_ns()
_CPU_FACTS = ("vendor_id", "cpu family", "model", "flags", "Features", "CPU ")


@cache
def _sources(root: Path) -> list[str]:
    """As text, since hundreds of `Path`s would take longer than reading the files."""
    paths = []
    for folder, folders, names in os.walk(root):
        folders[:] = [each for each in folders if each != "__pycache__"]
        paths += [f"{folder}/{name}" for name in names if name.endswith(".py")]
    if not paths:
        raise FileNotFoundError("vkscope is installed without its source")
    return sorted(paths)


def _source_is_unchanged() -> bool:
    """Otherwise the code that is running may not be the code that the keys describe."""
    since = range(_IMPORTED_NANOSECONDS, time.time_ns())  # A later time is another machine's.
    try:
        return not any(os.stat(x).st_ctime_ns in since for x in _sources(_RUNTIME))  # noqa: PTH116
    except OSError:
        return False


def _cpu() -> list[str]:
    with Path("/proc/cpuinfo").open(encoding="ascii", errors="replace") as lines:
        first = itertools.takewhile(str.strip, lines)
        return [line for line in first if line.startswith(_CPU_FACTS)]


def _llvm() -> str | None:
    if importlib.util.find_spec("llvmlite") is None:
        return None
    import llvmlite  # which does not load LLVM

    return str(llvmlite.__version__)


@cache
def _toolchain() -> bytes | None:
    # NumPy asks the processor itself, which an emulator may make less able than /proc says.
    vector_units = np.show_config(mode="dicts").get("SIMD Extensions")
    try:
        facts = sys.version, np.__version__, _llvm(), _cpu(), vector_units
        digest = hashlib.sha256(repr(facts).encode())
        for path in _sources(_RUNTIME):
            with io.FileIO(path) as source:
                digest.update(source.readall() + b"\0")
    except OSError:
        return None
    return digest.digest()


def _spelled(key: object) -> str:
    """The same in every process, which `repr` and `hash` are not."""
    if key is None or isinstance(key, enum.Enum | int | float | str | bytes | np.generic):
        return repr(key)
    if isinstance(key, tuple | list):
        return f"({','.join(map(_spelled, key))})"
    if isinstance(key, frozenset):
        return f"{{{','.join(sorted(map(_spelled, key)))}}}"
    if dataclasses.is_dataclass(key):
        values = [getattr(key, field.name) for field in dataclasses.fields(key)]
        return type(key).__qualname__ + _spelled(values)
    raise TypeError(f"a {type(key).__name__} cannot be part of a cache's key")


class CacheEntry:
    """The place of one plain value, and of others under it. With no folder it stays empty."""

    def __init__(self, disk: DiskCache | None, digest: bytes) -> None:
        self._disk, self._digest = disk, digest

    @classmethod
    def root(cls, folder: Path | None) -> CacheEntry:
        if folder and (toolchain := _toolchain()):
            return cls(DiskCache(folder), toolchain)
        return cls(None, b"")

    def under(self, *key: object) -> CacheEntry:
        """`key` is made of numbers, strings, bytes, enums, tuples, frozensets and dataclasses."""
        digest = hashlib.sha256(self._digest + _spelled(key).encode()).digest()
        return CacheEntry(self._disk, digest)

    def load(self) -> object | None:
        content = self._disk.get(self._digest) if self._disk else None
        return marshal.loads(content) if content else None

    def store(self, value: Any) -> None:
        if self._disk and _source_is_unchanged():
            self._disk.put(self._digest, marshal.dumps(value))

    def remembered(self, compute: Callable[[], Plain]) -> Plain:
        if (value := self.load()) is None:
            self.store(value := compute())
        return cast(Plain, value)

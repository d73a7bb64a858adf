"""LLVM in this process. It aborts when an allocation fails, so these fail first."""

import importlib
import sys

from vkscope.runtime.base import room

_LIBRARY_BYTES, _WORKING_BYTES, _BYTES_PER_LINE = 256 << 20, 64 << 20, 4 << 10


def has_room(lines: int) -> bool:
    size = _WORKING_BYTES + _BYTES_PER_LINE * lines
    if "llvmlite.binding" not in sys.modules:
        size += _LIBRARY_BYTES
    return room.has_room(size)


def load() -> None:
    if has_room(0):
        importlib.import_module("vkscope.runtime.engines.native.jit")


def object_file(text: str) -> bytes:
    if not has_room(text.count("\n")):
        raise MemoryError
    from vkscope.runtime.engines.native import jit

    return jit.object_file(text)

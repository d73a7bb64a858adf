"""The C side as Python sees it: the generated declarations, libc and the shim's own symbols."""

import functools
import importlib
import os
from typing import Any

ffi: Any = importlib.import_module("vkscope.icd.generated.bindings").ffi
libc = ffi.dlopen(None)

_library: Any = None


def attach(handle: int) -> None:
    """Use the library that the loader opened, which need not be the one installed beside us."""
    global _library
    _library = ffi.cast("void *", handle)


@functools.cache
def function(name: str, c_type: str) -> Any:
    """An exported symbol, as a pointer of this type. A call through it releases Python's lock."""
    global _library
    if _library is None:
        from vkscope import manifest

        _library = libc.dlopen(os.fsencode(manifest.library()), os.RTLD_NOW)
    symbol = libc.dlsym(_library, name.encode()) if _library else None
    if not symbol:
        raise ImportError(f"the driver's library lacks {name}: install vkscope again")
    return ffi.cast(c_type, symbol)


@functools.cache
def state() -> Any:
    """The live `vkscope_state` of gate.h."""
    return function("vkscope_state", "struct vkscope_state *")


def address(pointer: Any) -> int:
    return int(ffi.cast("uintptr_t", pointer))

"""The driver's start and end inside the host's process.

At exit the gates close first, so nothing new begins. Then the queues stop, which frees the threads
that wait in a call; those calls drain; and last the plugins close. The threads are kept from
returning to the host until then, and a little longer.
"""

import atexit
import contextlib
import importlib
import io
import sys
from typing import Any

from vkscope import icd
from vkscope.icd.boundary import addresses, environment, modules, registry, shim

_kept_alive: list[Any] = []


class _Finisher:
    """`atexit` drops its functions once it has called them all, so the host's can use Vulkan."""

    def __call__(self) -> None:
        pass

    def __del__(self) -> None:
        finish()


def start(library: int, table_version: str, python_is_ours: bool) -> None:
    """Called once by the shim, with every signal blocked."""
    if table_version != registry.TABLE_VERSION:
        raise ImportError(f"{icd.__path__[0]} and the manifest's library are different builds")
    shim.attach(library)
    if python_is_ours:
        _furnish_python()
    modules.import_for_listing(python_is_ours)
    for command in ("vkGetInstanceProcAddr", "vk_icdGetPhysicalDeviceProcAddr"):
        addresses.open_gate(command)
    atexit.register(_Finisher())
    callback = shim.ffi.callback("void(void)", _finish_python if python_is_ours else finish)
    _kept_alive.append(callback)
    shim.function("vkscope_at_exit", "void **")[0] = callback


def _furnish_python() -> None:
    # Its first import takes over SIGINT. Let that happen now, when the shim will undo it.
    importlib.import_module("signal")
    environment.follow_host()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)


def finish() -> None:
    state = shim.state()
    if state.closed or state.forked:
        return
    _call("vkscope_close_gates")
    try:
        if modules.can_compute:
            _close_devices_and_plugins()
        else:  # Then there is no device.
            _call("vkscope_drain")
    finally:
        _call("vkscope_note_finished")


def _close_devices_and_plugins() -> None:
    from vkscope.runtime.device import device
    from vkscope.runtime.observation import events

    try:
        device.close_all_devices()
        _call("vkscope_drain")
    finally:
        events.shut_down()


def _call(name: str) -> None:
    shim.function(name, "void(*)(void)")()


def _finish_python() -> None:
    """Do for plugins what finalising would, which is unsafe under the host's other threads."""
    finish()
    atexit._run_exitfuncs()  # noqa: SLF001
    for stream in filter(None, (sys.stdout, sys.stderr)):
        with contextlib.suppress(OSError, ValueError):
            stream.flush()
    shim.libc.fflush(shim.ffi.NULL)  # The host's exit knows nothing of a second libc's streams.

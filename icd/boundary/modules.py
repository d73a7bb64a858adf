"""Importing the entry points, in two steps.

Once the driver is registered, every Vulkan program lists it, and most then choose another device.
So listing needs only the first step. The second, which brings NumPy, waits for a command that the
first did not define.
"""

import atexit
import contextlib
import gc
import importlib
import os
import pkgutil
import threading
from collections.abc import Iterator

from vkscope import icd

FOR_LISTING = (
    "vkscope.icd.boundary.addresses",
    "vkscope.icd.instance",
    "vkscope.icd.physical_device",
)
THREADS = "OPENBLAS_NUM_THREADS"

is_complete = False
_python_is_ours = False
_lock = threading.RLock()


def import_for_listing(python_is_ours: bool) -> None:
    global _python_is_ours
    _python_is_ours = python_is_ours
    for name in FOR_LISTING:
        importlib.import_module(name)


def import_all() -> None:
    global is_complete
    if is_complete:
        return
    from vkscope.runtime.base.workers import signals_blocked

    with _lock, signals_blocked(), _frugally() if _python_is_ours else contextlib.nullcontext():
        for module in pkgutil.iter_modules(icd.__path__, f"{icd.__name__}."):
            importlib.import_module(module.name)
        from vkscope.runtime.observation import events

        # It would run before `lifetime.finish`, which calls it once the queues have stopped.
        atexit.unregister(events.shut_down)
        is_complete = True


@contextlib.contextmanager
def _frugally() -> Iterator[None]:
    # OpenBLAS would start a thread for each core as NumPy is imported, and we use none of them.
    limit_threads = THREADS not in os.environ
    if limit_threads:
        os.environ[THREADS] = "1"
    gc.disable()  # Imports make many objects and no garbage.
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
        if limit_threads:
            os.environ.pop(THREADS, None)

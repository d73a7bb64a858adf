"""Importing the entry points, in three steps.

Once the driver is registered, every Vulkan program lists it, and most then choose another device.
So listing needs only the first step. The second, which brings NumPy, waits for a command that the
first did not define. The third waits likewise, and a program that only computes never takes it.
"""

import atexit
import contextlib
import gc
import importlib
import os
import pkgutil
import sys
import threading
from collections.abc import Iterator

from vkscope import icd
from vkscope.icd.boundary import shim

FOR_LISTING = (
    "vkscope.icd.boundary.addresses",
    "vkscope.icd.instance",
    "vkscope.icd.physical_device",
)
FOR_DRAWING = frozenset(
    {"draw", "dynamic_state", "fixed_function", "render_pass", "rendering", "surface", "swapchain"}
)
ON_DEMAND = frozenset(
    {"external", "limits", "messenger", "profiles"}
)  # Most runs need none of these.
THREADS = "OPENBLAS_NUM_THREADS"
NUMPY_BYTES = 128 << 20  # of address space. OpenBLAS calls exit if it finds none.

can_compute = False
_python_is_ours = False
_lock = threading.RLock()


def import_for_listing(python_is_ours: bool) -> None:
    global _python_is_ours
    _python_is_ours = python_is_ours
    for name in FOR_LISTING:
        importlib.import_module(name)


def import_for_computing() -> None:
    global can_compute
    if can_compute:
        return
    from vkscope.runtime.base.room import has_room
    from vkscope.runtime.base.workers import signals_blocked

    if "numpy" not in sys.modules and not has_room(NUMPY_BYTES):
        raise MemoryError
    with _lock, signals_blocked(), _frugally() if _python_is_ours else contextlib.nullcontext():
        for module in pkgutil.iter_modules(icd.__path__):
            if module.name not in FOR_DRAWING | ON_DEMAND:
                importlib.import_module(f"{icd.__name__}.{module.name}")
        _prepare_for_exit()
        can_compute = True


def import_messenger() -> None:
    importlib.import_module(f"{icd.__name__}.messenger")


def import_all() -> None:
    import_for_computing()
    for name in (*sorted(FOR_DRAWING), "external"):
        importlib.import_module(f"{icd.__name__}.{name}")


def _prepare_for_exit() -> None:
    from vkscope.icd.boundary import last_thread
    from vkscope.runtime.base import workers
    from vkscope.runtime.engines.native import llvm
    from vkscope.runtime.observation import events

    # It would run before `lifetime.finish`, which calls it once the queues have stopped.
    atexit.unregister(events.shut_down)
    if shim.function("vkscope_has_namespace", "int(*)(void)")():
        llvm.note_namespace()
    workers.start_with_next_worker("vkscope last thread", last_thread.watch)


@contextlib.contextmanager
def _frugally() -> Iterator[None]:
    from vkscope.runtime.base import collector

    # OpenBLAS would start a thread for each core as NumPy is imported, and we use none of them.
    # They would also pass for the host's, and keep the process alive after its `pthread_exit`.
    hosts_choice = os.environ.get(THREADS)
    os.environ[THREADS] = "1"
    gc.disable()  # Imports make many objects and no garbage.
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
        collector.note_own_python()
        if hosts_choice is None:
            os.environ.pop(THREADS, None)
        else:
            os.environ[THREADS] = hosts_choice

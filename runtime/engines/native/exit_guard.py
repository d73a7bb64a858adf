"""Makes the process's exit wait while LLVM is in use, since exit destroys LLVM's static objects.

The lock is a C one, which an exit handler can take without Python. Exit takes it for reading and
keeps it, and a forked child finds it free. LLVM registers destructors as it goes, so no ordinary
handler is sure to run before them, but the exiting thread's own destructors are.

Under the loader the shim does the waiting, and none if the driver has a namespace of its own.
"""

import atexit
import contextlib
import ctypes
import functools
import mmap
import os
import threading
from collections.abc import Callable, Iterator

from vkscope.runtime.base.errors import UnsupportedError

_MADV_WIPEONFORK = 18
_ACCESS, _SHARING = mmap.PROT_READ | mmap.PROT_WRITE, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS

_libc = ctypes.CDLL(None)
_libc.mmap.restype = ctypes.c_void_p
_lock = ctypes.c_void_p(_libc.mmap(None, mmap.PAGESIZE, _ACCESS, _SHARING, -1, None))
_libc.madvise(_lock, mmap.PAGESIZE, _MADV_WIPEONFORK)
_wait: Callable[[ctypes.c_void_p], object] = _libc.pthread_rwlock_rdlock
atexit.register(lambda: _wait(_lock))

_in_use = threading.Lock()
os.register_at_fork(
    before=_in_use.acquire, after_in_parent=_in_use.release, after_in_child=_in_use.release
)


def wait_with(address: int) -> None:
    """Have exit call this C function with the lock, in place of taking it."""
    global _wait
    _wait = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(address)


@functools.cache
def _guard_this_thread() -> None:
    # The last argument is any address in the library that the destructor belongs to.
    _libc["__cxa_thread_atexit_impl"](_wait, _lock, _libc.mmap)


def arm() -> None:
    """Call from the host's threads. Only the main one's destructors mean that the process ends."""
    if threading.get_native_id() == os.getpid():
        _guard_this_thread()


@contextlib.contextmanager
def holding_off_exit() -> Iterator[None]:
    with _in_use:
        if _libc.pthread_rwlock_trywrlock(_lock):
            raise UnsupportedError("the process is exiting")
        # For an exit from another thread: this precedes all that earlier compilations registered.
        _libc["__cxa_atexit"](_wait, _lock, None)
        try:
            yield
        finally:
            _libc.pthread_rwlock_unlock(_lock)

"""Which pages of a shared mapping this process has touched, according to its own page table.

MADV_DONTNEED empties a shared mapping's entries and keeps its contents, so an entry that is
present later was touched since. The kernel also maps the neighbours of a page that is read,
unless the mapping is registered with a userfaultfd. With asynchronous write protection as well,
a store clears a bit in its entry. No fault is ever handled here, and nothing needs privilege.

What a kernel offers is found by trying each method on a scratch mapping.
"""

from __future__ import annotations

import contextlib
import ctypes
import errno
import fcntl
import functools
import mmap
import os
import struct
from enum import Enum

import numpy as np
from numpy.typing import NDArray

from vkscope.runtime.base.frozen import frozen
from vkscope.runtime.base.pages import PAGE_SIZE, Pages, checked, libc
from vkscope.runtime.base.spans import Spans

# From the kernel's linux/userfaultfd.h and its documentation of /proc/pid/pagemap.
_USERFAULTFD = {"x86_64": 323, "aarch64": 282}
_USER_MODE_ONLY = 1
_API_VERSION = 0xAA
_UFFDIO_API, _UFFDIO_REGISTER, _UFFDIO_WRITEPROTECT = 0xC018AA3F, 0xC020AA00, 0xC018AA06
_WP_SHMEM, _WP_ASYNC = 1 << 12, 1 << 15
_REGISTER_MODE_WP, _WRITEPROTECT_MODE_WP = 2, 1
_PRESENT, _WRITE_PROTECTED = np.uint64(1 << 63), np.uint64(1 << 57)
_ENTRY_SIZE = 8

_FAULT_AROUND = max(64 << 10, PAGE_SIZE)


class Method(Enum):
    """Best first. The value is the userfaultfd features that it needs."""

    WRITE_PROTECTION = _WP_SHMEM | _WP_ASYNC
    EXACT_PRESENCE = _WP_SHMEM
    PRESENCE = 0


@frozen
class AccessedPages:
    present: Spans
    written: Spans | None  # None if the method cannot tell stores from loads.


class PageTable:
    """Any method may raise OSError, as when the application locks its pages."""

    def __init__(self, method: Method) -> None:
        self.method = method
        self.sees_stores = method is Method.WRITE_PROTECTION
        self.granularity = _FAULT_AROUND if method is Method.PRESENCE else PAGE_SIZE
        with contextlib.ExitStack() as descriptors:
            self._pagemap = os.open("/proc/self/pagemap", os.O_RDONLY)
            descriptors.callback(os.close, self._pagemap)
            if method is not Method.PRESENCE:
                number = ctypes.c_long(_USERFAULTFD.get(os.uname().machine, -1))
                self._faults = checked(libc.syscall(number, os.O_CLOEXEC | _USER_MODE_ONLY))
                descriptors.callback(os.close, self._faults)
                self._control(_UFFDIO_API, _API_VERSION, method.value, 0)
            self._prove()
            descriptors.pop_all()

    def watch(self, pages: Pages, whole: Spans) -> None:
        """Count none of this run of whole pages as touched."""
        if self.method is not Method.PRESENCE:
            self._control(_UFFDIO_REGISTER, pages.address, pages.size, _REGISTER_MODE_WP, 0)
        if self.sees_stores:
            self._protect(pages, whole)
        pages.advise(mmap.MADV_DONTNEED, whole.start, whole.end)

    def collect(self, pages: Pages, whole: Spans) -> AccessedPages | None:
        """The watched pages that were touched since the last call, if any were.

        Only the pages reported are reset, so a store that races with this call is either in a
        page that it reports or still on record for the next.
        """
        entries = self._entries(pages, whole.start, whole.end)
        flags = entries & (_PRESENT | _WRITE_PROTECTED)
        if not (flags != (_WRITE_PROTECTED if self.sees_stores else 0)).any():
            return None
        present, written = Spans.where(flags >= _PRESENT, whole.start, PAGE_SIZE), None
        if self.sees_stores:
            written = Spans.where(flags & _WRITE_PROTECTED == 0, whole.start, PAGE_SIZE)
            self._protect(pages, written)
        for run in present:
            pages.advise(mmap.MADV_DONTNEED, *run)
        return AccessedPages(present, written)

    def _entries(self, pages: Pages, start: int, end: int) -> NDArray[np.uint64]:
        first, count = (pages.address + start) // PAGE_SIZE, (end - start) // PAGE_SIZE
        entries = os.pread(self._pagemap, count * _ENTRY_SIZE, first * _ENTRY_SIZE)
        if len(entries) != count * _ENTRY_SIZE:
            raise OSError(errno.EIO, "the page map is cut short")
        return np.frombuffer(entries, np.uint64)

    def _protect(self, pages: Pages, spans: Spans) -> None:
        for start, end in spans:
            address = pages.address + start
            self._control(_UFFDIO_WRITEPROTECT, address, end - start, _WRITEPROTECT_MODE_WP)

    def _control(self, request: int, *members: int) -> None:
        fcntl.ioctl(self._faults, request, struct.pack(f"{len(members)}Q", *members))

    def _prove(self) -> None:
        """Sandboxes accept these calls and answer with zeros, so check a known load and store."""
        size = 8 * self.granularity
        other, pages = Pages.twice(size)
        try:
            other.array()[:] = 1
            whole, stored = Spans.of(0, size), Spans.of(size - PAGE_SIZE, PAGE_SIZE)
            self.watch(pages, whole)
            data = pages.array()
            data[stored.start] = data[0]
            touches, later = self.collect(pages, whole), self.collect(pages, whole)
            if not (
                touches
                and len(loaded := touches.present - stored) == 1
                and loaded.end <= self.granularity
                and touches.written in (None, stored)
                and later is None
            ):
                raise OSError(errno.ENOTSUP, "the page map does not show what was touched")
        finally:
            other.release()
            pages.release()


@functools.cache
def best_page_table() -> PageTable:
    """Raises the OSError of the plainest method if none works."""
    *better, plainest = Method
    for method in better:
        with contextlib.suppress(OSError):
            return PageTable(method)
    return PageTable(plainest)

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
from dataclasses import dataclass
from enum import Enum

import numpy as np
from numpy.typing import NDArray

from vkscope.runtime.base.pages import PAGE_SIZE, Pages, checked, libc
from vkscope.runtime.resources.memory.tracking.spans import Span, Spans, runs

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


@dataclass(frozen=True)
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

    def watch(self, pages: Pages, span: Span) -> None:
        """Count no page of `span` as touched."""
        span = span.rounded_out(PAGE_SIZE)
        if self.method is not Method.PRESENCE:
            self._control(_UFFDIO_REGISTER, pages.address, pages.size, _REGISTER_MODE_WP, 0)
        if self.sees_stores:
            self._protect(pages, span)
        pages.advise(mmap.MADV_DONTNEED, *span)

    def collect(self, pages: Pages, span: Span) -> AccessedPages:
        """The parts of a watched span that lie in pages touched since the last call.

        Only the pages reported are reset, so a store that races with this call is either in a
        page that it reports or still on record for the next.
        """
        whole = span.rounded_out(PAGE_SIZE)
        entries = self._entries(pages, whole)
        present = Spans(runs(entries & _PRESENT != 0, PAGE_SIZE, whole))
        written = None
        if self.sees_stores:
            written = Spans(runs(entries & _WRITE_PROTECTED == 0, PAGE_SIZE, whole))
            for run in written:
                self._protect(pages, run)
        for run in present:
            pages.advise(mmap.MADV_DONTNEED, *run)
        return AccessedPages(
            present.within(span), None if written is None else written.within(span)
        )

    def _entries(self, pages: Pages, span: Span) -> NDArray[np.uint64]:
        first = (pages.address + span.start) // PAGE_SIZE
        count = (span.end - span.start) // PAGE_SIZE
        entries = os.pread(self._pagemap, count * _ENTRY_SIZE, first * _ENTRY_SIZE)
        if len(entries) != count * _ENTRY_SIZE:
            raise OSError(errno.EIO, "the page map is cut short")
        return np.frombuffer(entries, np.uint64)

    def _protect(self, pages: Pages, span: Span) -> None:
        start, size = pages.address + span.start, span.end - span.start
        self._control(_UFFDIO_WRITEPROTECT, start, size, _WRITEPROTECT_MODE_WP)

    def _control(self, request: int, *members: int) -> None:
        fcntl.ioctl(self._faults, request, struct.pack(f"{len(members)}Q", *members))

    def _prove(self) -> None:
        """Sandboxes accept these calls and answer with zeros, so check a known load and store."""
        size = 8 * self.granularity
        other, pages = Pages.twice(size)
        try:
            other.array()[:] = 1
            whole, stored = Span(0, size), Span(size - PAGE_SIZE, size)
            self.watch(pages, whole)
            data = pages.array()
            data[stored.start] = data[0]
            touches, later = self.collect(pages, whole), self.collect(pages, whole)
            loaded = list(touches.present.without([stored]))
            if not (
                len(loaded) == 1
                and loaded[0].end <= self.granularity
                and (touches.written is None or list(touches.written) == [stored])
                and not (later.present or later.written)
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

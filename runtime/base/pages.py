"""Pages from libc's `mmap`, which cost nothing until they are touched.

Python's own `mmap` will not do: it holds a descriptor for each file mapping, and it unmaps when
the interpreter finalises, while the application may still be using its pointer.
"""

import ctypes
import mmap
import os
import weakref

import numpy as np
from numpy.typing import NDArray

from vkscope.runtime.base.rounding import round_up

PAGE_SIZE = mmap.PAGESIZE
_MAP_FIXED, _MAP_NORESERVE = 0x10, 0x4000

libc = ctypes.CDLL(None, use_errno=True)
libc.mmap.restype = ctypes.c_ssize_t
libc.mmap.argtypes = (ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_long)
libc.munmap.argtypes = (ctypes.c_void_p, ctypes.c_size_t)
libc.madvise.argtypes = libc.mprotect.argtypes = (ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int)


def checked(result: int) -> int:
    """The result of a libc call, or its errno as an OSError."""
    if result == -1:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


class Pages:
    """Zeroed bytes, which stay mapped until they are released and no array refers to them."""

    def __init__(self, size: int, file: int | None = None) -> None:
        self.size = round_up(size, PAGE_SIZE)
        self._shared = file is not None
        flags = mmap.MAP_SHARED if self._shared else mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS
        access = mmap.PROT_READ | mmap.PROT_WRITE
        descriptor = -1 if file is None else file
        self.address = checked(
            libc.mmap(None, self.size, access, flags | _MAP_NORESERVE, descriptor, 0)
        )
        # An array made from this keeps `self` alive as its base.
        self.__array_interface__ = {
            "version": 3,
            "data": (self.address, False),
            "shape": (size,),
            "typestr": "|u1",
        }

    @classmethod
    def twice(cls, size: int, file: int | None = None) -> "tuple[Pages, Pages]":
        """The same bytes at two addresses, each with page table entries of its own."""
        if file is None:
            own = os.memfd_create("vkscope")
            try:
                os.ftruncate(own, round_up(size, PAGE_SIZE))
                return cls.twice(size, own)
            finally:
                os.close(own)
        views = cls(size, file), cls(size, file)
        for view in views:  # One entry for a huge page would say too little. Failure means none.
            libc.madvise(view.address, view.size, mmap.MADV_NOHUGEPAGE)
        return views

    def array(self) -> NDArray[np.uint8]:
        return np.asarray(self)

    def advise(self, advice: int, start: int, end: int) -> None:
        checked(libc.madvise(self.address + start, end - start, advice))

    def release(self) -> None:
        """Give the contents back now, and the addresses once nothing can reach them."""
        # This fails on locked pages, which then go with the mapping.
        libc.madvise(
            self.address, self.size, mmap.MADV_REMOVE if self._shared else mmap.MADV_DONTNEED
        )
        self.unmap_when_unreachable()

    def detach(self) -> None:
        """As `release`, but others keep the file's contents. Here zeros take their place."""
        flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _MAP_NORESERVE | _MAP_FIXED
        checked(libc.mmap(self.address, self.size, mmap.PROT_READ | mmap.PROT_WRITE, flags, -1, 0))
        self.unmap_when_unreachable()

    def unmap_when_unreachable(self) -> None:
        weakref.finalize(self, libc.munmap, self.address, self.size).atexit = False

"""The files behind external memory and semaphores: sealed memfds, which start with our name."""

import fcntl
import os
import weakref

from vkscope.runtime.base.errors import InvalidExternalHandleError, TooManyObjectsError
from vkscope.runtime.base.pages import PAGE_SIZE
from vkscope.runtime.base.rounding import round_up

_SEALS = fcntl.F_SEAL_SHRINK | fcntl.F_SEAL_GROW  # A mapping past a file's end would fault.


class SharedFile:
    """Owns a descriptor. Its name says what it holds, so that no other file is taken for one."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        self.close = weakref.finalize(self, os.close, descriptor)
        self.close.atexit = False

    @classmethod
    def create(cls, kind: str, size: int) -> "SharedFile":
        try:
            file = cls(os.memfd_create(f"vkscope {kind}", os.MFD_CLOEXEC | os.MFD_ALLOW_SEALING))
            os.ftruncate(file.descriptor, round_up(size, PAGE_SIZE))
            fcntl.fcntl(file.descriptor, fcntl.F_ADD_SEALS, _SEALS)
        except OSError as error:
            raise TooManyObjectsError(f"cannot make a {kind} to export: {error.strerror}") from None
        return file

    @classmethod
    def borrow(cls, kind: str, size: int, descriptor: int) -> "SharedFile":
        """A copy of the application's descriptor, which stays its own until the import succeeds."""
        try:
            name = os.readlink(f"/proc/self/fd/{descriptor}")  # noqa: PTH115
            held = os.fstat(descriptor).st_size
        except OSError as error:
            raise InvalidExternalHandleError(f"descriptor {descriptor}: {error.strerror}") from None
        if name != f"/memfd:vkscope {kind} (deleted)":
            raise InvalidExternalHandleError(f"descriptor {descriptor} is no {kind} of vkscope's")
        if held < size:
            raise InvalidExternalHandleError(
                f"descriptor {descriptor} has {held} bytes, not {size}"
            )
        return cls(_duplicate(descriptor))

    @property
    def identity(self) -> int:
        """The same for every descriptor of this file."""
        return os.fstat(self.descriptor).st_ino

    def export(self) -> int:
        return _duplicate(self.descriptor)


def _duplicate(descriptor: int) -> int:
    try:
        return os.dup(descriptor)
    except OSError as error:
        raise TooManyObjectsError(f"cannot make a file descriptor: {error.strerror}") from None

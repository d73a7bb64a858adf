"""Refusals. Each becomes its `VkResult` and one line on stderr at the API boundary."""

import errno
import re
import traceback
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import ClassVar

from vkscope.runtime.base.messages import Notice


class Cause(StrEnum):
    """Whose doing an error is."""

    INVALID = "invalid"  # The application broke a rule.
    UNSUPPORTED = "unsupported"  # This driver cannot do what was asked.
    TIMEOUT = "timeout"
    INTERNAL = "internal"  # A bug of the driver's, or the host ran out of memory.
    CIRCUMSTANCE = "circumstance"  # What any driver may answer a valid call, such as a full pool.


class DriverError(Exception):
    """The message is one line that names the offending value."""

    result: ClassVar[str] = "VK_ERROR_UNKNOWN"
    cause: ClassVar[Cause] = Cause.CIRCUMSTANCE


class InvalidUsageError(DriverError):
    """The application broke a rule of the specification."""

    cause = Cause.INVALID


class InvalidShaderError(InvalidUsageError):
    """The SPIR-V is malformed, or beyond a stated limit."""


class LimitError(InvalidUsageError):
    """The application went past a limit of the device's, by the specification's name for it."""

    def __init__(self, message: str, limit: str, needed: int = 1) -> None:
        super().__init__(message)
        self.limit, self.needed = limit, needed


class ShaderLimitError(LimitError, InvalidShaderError):
    pass


class FeatureLimitError(LimitError):
    result = "VK_ERROR_FEATURE_NOT_PRESENT"


class UnsupportedError(DriverError):
    result = "VK_ERROR_FEATURE_NOT_PRESENT"
    cause = Cause.UNSUPPORTED


class ExtensionNotPresentError(DriverError):
    result = "VK_ERROR_EXTENSION_NOT_PRESENT"
    cause = Cause.UNSUPPORTED


class FormatNotSupportedError(DriverError):
    result = "VK_ERROR_FORMAT_NOT_SUPPORTED"
    cause = Cause.UNSUPPORTED


class InitializationError(DriverError):
    result = "VK_ERROR_INITIALIZATION_FAILED"
    cause = Cause.UNSUPPORTED


class InvalidInitializationError(InitializationError):
    cause = Cause.INVALID


class OutOfDeviceMemoryError(DriverError):
    result = "VK_ERROR_OUT_OF_DEVICE_MEMORY"


class TooManyObjectsError(DriverError):
    result = "VK_ERROR_TOO_MANY_OBJECTS"


class InvalidExternalHandleError(DriverError):
    result = "VK_ERROR_INVALID_EXTERNAL_HANDLE"
    cause = Cause.INVALID


class MemoryMapError(DriverError):
    result = "VK_ERROR_MEMORY_MAP_FAILED"
    cause = Cause.INVALID


class CompilerError(DriverError):
    """LLVM's process gave no answer."""

    cause = Cause.INTERNAL


class NoProcessError(CompilerError):
    pass


class DeviceLostError(DriverError):
    result = "VK_ERROR_DEVICE_LOST"


class TimedOutError(DeviceLostError):
    cause = Cause.TIMEOUT


# Python and the dynamic linker have no other way to say that they found no room.
_NO_ROOM = re.compile(
    r"can't start new thread|can't allocate lock|failed to map segment|cannot map zero-fill"
    r"|cannot allocate memory|out of memory",
    re.IGNORECASE,
)


def is_out_of_memory(error: BaseException) -> bool:
    """Libraries raise errors of their own over the first, so the whole chain is looked at."""
    link: BaseException | None = error
    while link and not isinstance(link, DriverError):
        if isinstance(link, MemoryError) or getattr(link, "errno", None) == errno.ENOMEM:
            return True
        if isinstance(link, RuntimeError | ImportError | OSError) and _NO_ROOM.search(str(link)):
            return True
        link = link.__context__
    return False


def explain(error: BaseException) -> str:
    """Any exception as the one line that the user sees."""
    if isinstance(error, DriverError):
        return str(error)
    if is_out_of_memory(error):
        return "out of host memory"
    frames = traceback.extract_tb(error.__traceback__)[-1:]
    place = "".join(f" at {Path(frame.filename).name}:{frame.lineno}" for frame in frames)
    return f"internal error{place}: {error!r}"


@dataclass(frozen=True)
class Failure:
    """Why a call returned an error, or a device was lost."""

    subject: str  # the entry point, such as "vkCreateBuffer", or the device as messages name it
    cause: Cause
    message: str
    limit: str | None = None  # the limit or the feature that the application went past, if any


def failure_of(subject: str, error: BaseException) -> Failure:
    cause = error.cause if isinstance(error, DriverError) else Cause.INTERNAL
    limit = error.limit if isinstance(error, LimitError) else None
    return Failure(subject, cause, explain(error), limit)


def notice_of(failure: Failure, verb: str = "") -> Notice:
    cause, text = failure.cause, f"{failure.subject}{verb}: {failure.message}"
    name = "limit" if failure.limit else cause.value
    return Notice(
        text, name, is_error=cause is not Cause.CIRCUMSTANCE, is_misuse=cause is Cause.INVALID
    )

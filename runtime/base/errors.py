"""Refusals. Each becomes its `VkResult` and one line on stderr at the API boundary."""

import traceback
from pathlib import Path
from typing import ClassVar


class DriverError(Exception):
    """The message is one line that names the offending value."""

    result: ClassVar[str] = "VK_ERROR_UNKNOWN"


class InvalidUsageError(DriverError):
    """The application broke a rule of the specification."""


class InvalidShaderError(InvalidUsageError):
    """The SPIR-V is malformed, or beyond a stated limit."""


class UnsupportedError(DriverError):
    result = "VK_ERROR_FEATURE_NOT_PRESENT"


class ExtensionNotPresentError(DriverError):
    result = "VK_ERROR_EXTENSION_NOT_PRESENT"


class FormatNotSupportedError(DriverError):
    result = "VK_ERROR_FORMAT_NOT_SUPPORTED"


class InitializationError(DriverError):
    result = "VK_ERROR_INITIALIZATION_FAILED"


class OutOfDeviceMemoryError(DriverError):
    result = "VK_ERROR_OUT_OF_DEVICE_MEMORY"


class MemoryMapError(DriverError):
    result = "VK_ERROR_MEMORY_MAP_FAILED"


class DeviceLostError(DriverError):
    result = "VK_ERROR_DEVICE_LOST"


def explain(error: BaseException) -> str:
    """Any exception as the one line that the user sees."""
    if isinstance(error, DriverError):
        return str(error)
    if isinstance(error, MemoryError):
        return "out of host memory"
    frames = traceback.extract_tb(error.__traceback__)[-1:]
    place = "".join(f" at {Path(frame.filename).name}:{frame.lineno}" for frame in frames)
    return f"internal error{place}: {error!r}"

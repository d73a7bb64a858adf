"""Any exception as the one line that the user sees."""

import traceback
from pathlib import Path

from vkscope.runtime.base.errors import DriverError


def explain(error: BaseException) -> str:
    if isinstance(error, DriverError):
        return str(error)
    if isinstance(error, MemoryError):
        return "out of host memory"
    frames = traceback.extract_tb(error.__traceback__)[-1:]
    place = "".join(f" at {Path(frame.filename).name}:{frame.lineno}" for frame in frames)
    return f"internal error{place}: {error!r}"

"""How a call ends: with a result code, and for an error one line that says why."""

import contextlib
import traceback
from dataclasses import dataclass

from vkscope.icd.boundary import registry, shim
from vkscope.runtime.base import messages
from vkscope.runtime.base.errors import DriverError, explain
from vkscope.runtime.base.settings import Settings

SUCCESS = registry.CONSTANTS["VK_SUCCESS"]
INCOMPLETE = registry.CONSTANTS["VK_INCOMPLETE"]
UNKNOWN = registry.CONSTANTS["VK_ERROR_UNKNOWN"]


@dataclass(frozen=True)
class Result:
    """A code other than VK_SUCCESS that needs no message, with the outputs if there are any."""

    code: int
    outputs: object = None


def report(command: str, error: BaseException) -> int:
    """Say what went wrong, and return its VkResult."""
    if isinstance(error, KeyboardInterrupt):
        shim.function("vkscope_interrupt", "void(*)(void)")()
        return registry.CONSTANTS["VK_ERROR_DEVICE_LOST"]
    if isinstance(error, DriverError):
        result = error.result
    elif isinstance(error, MemoryError):
        result = "VK_ERROR_OUT_OF_HOST_MEMORY"
    else:
        result = "VK_ERROR_UNKNOWN"
        with contextlib.suppress(DriverError):
            if Settings.from_environment().verbose:
                messages.write("".join(traceback.format_exception(error)))
    if message := explain(error):
        messages.say(f"{command}: {message}")
    return registry.CONSTANTS[result]

"""How a call ends: with a result code, and for an error one line that says why."""

import contextlib
import traceback

from vkscope.icd.boundary import interruptions, modules, registry
from vkscope.runtime.base import messages
from vkscope.runtime.base.errors import (
    Cause,
    DriverError,
    Failure,
    LimitError,
    failure_of,
    is_out_of_memory,
    notice_of,
)
from vkscope.runtime.base.frozen import frozen
from vkscope.runtime.base.settings import Settings

SUCCESS = registry.CONSTANTS["VK_SUCCESS"]
INCOMPLETE = registry.CONSTANTS["VK_INCOMPLETE"]
UNKNOWN = registry.CONSTANTS["VK_ERROR_UNKNOWN"]

profile_record: dict[str, object] = {}  # What the newest instance reports, if it has a profile.


@frozen
class Result:
    """A code other than VK_SUCCESS that needs no message, with the outputs if there are any."""

    code: int
    outputs: object = None


def report(command: str, error: BaseException, *, follows_another: bool = False) -> int:
    """Say what went wrong, and return its VkResult.

    A recording that has lost a command fails as a whole, and what is invalid in it from there on
    may be so for that reason alone. So plugins do not hear of that.
    """
    if interruptions.hand_back(error):
        return registry.CONSTANTS["VK_ERROR_DEVICE_LOST"]
    if isinstance(error, DriverError):
        result = error.result
    elif is_out_of_memory(error):
        result = "VK_ERROR_OUT_OF_HOST_MEMORY"
    else:
        result = "VK_ERROR_UNKNOWN"
        with contextlib.suppress(DriverError):
            if Settings.from_environment().verbose:
                messages.write("".join(traceback.format_exception(error)))
    failure = failure_of(command, error)
    if isinstance(error, LimitError) and _is_within_profile(error):
        message = f"{error}. That is vkscope's own: the device profile's {error.limit} allows it"
        failure = Failure(command, Cause.UNSUPPORTED, message)
    if failure.message:
        messages.say(f"{command}: {failure.message}")
        messages.post(notice_of(failure))
        if not (follows_another and failure.cause is Cause.INVALID):
            with contextlib.suppress(DriverError):  # Bad settings and plugins have their own lines.
                _tell_plugins(failure)
    return registry.CONSTANTS[result]


def _is_within_profile(error: LimitError) -> bool:
    reported = profile_record.get(error.limit)
    return isinstance(reported, int) and error.needed <= reported


def _tell_plugins(failure: Failure) -> None:
    """They may not be loaded yet, since the call that failed may be `vkCreateDevice`."""
    settings = Settings.from_environment()
    if settings.plugins:
        modules.import_for_computing()
        from vkscope.runtime.observation.plugins.registry import load

        load(settings.plugins, settings.plugin_path).send("call_failed", failure)

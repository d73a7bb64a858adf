"""`invalid-usage`, `timeout` and `device-lost`: what the driver itself would not go on with."""

import vkscope
from vkscope.tools.check.findings import Finding, Kind, Site

# `only` cannot leave these out, since the work that they stand for was never checked.
KINDS = frozenset({Kind.INVALID_USAGE, Kind.TIMEOUT, Kind.DEVICE_LOST})


def of_call(failure: vkscope.Failure) -> Finding:
    return Finding(
        Kind.INVALID_USAGE,
        f"invalid usage: {failure.message}",
        (Site("call", failure.subject),),
        "the driver refused this call, so the work that depends on it was not checked",
    )


def of_loss(failure: vkscope.Failure, command: vkscope.Command | None) -> Finding:
    site = Site("command", command.name if command else "a submission", actor=failure.subject)
    if failure.cause is vkscope.Cause.TIMEOUT:
        advice = "make sure that its loops end, or raise --timeout"
        return Finding(Kind.TIMEOUT, f"timeout: {failure.message}", (site,), advice)
    if failure.cause is vkscope.Cause.INVALID:
        advice = "the command breaks a rule of the specification, and nothing after it ran"
    else:
        advice = "this is a limit or a fault of the driver's, and nothing after it ran"
    return Finding(Kind.DEVICE_LOST, f"device lost: {failure.message}", (site,), advice)

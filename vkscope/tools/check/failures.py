"""`limit`, `invalid-usage`, `timeout` and `device-lost`: what the driver itself has found."""

import vkscope
from vkscope.tools.check.findings import Finding, Kind, Site

# `only` cannot leave these out, since the work that they stand for was never checked.
KINDS = frozenset({Kind.INVALID_USAGE, Kind.TIMEOUT, Kind.DEVICE_LOST, Kind.ENDLESS_LOOP})
_UNDEFINED = "go by what the device reports and has enabled: a real one may do anything here"
_REFUSED = "the driver refused this call, so the work that depends on it was not checked"


def is_refused_call(finding: Finding) -> bool:
    return finding.advice == _REFUSED


def is_refusal(finding: Finding) -> bool:
    return is_refused_call(finding) or finding.kind in KINDS - {Kind.INVALID_USAGE}


def of_limit(failure: vkscope.Failure, advice: str = _UNDEFINED) -> Finding:
    return Finding(
        Kind.LIMIT,
        f"past a limit: {failure.message}",
        (Site("call", failure.subject), Site("limit", failure.limit or "")),
        advice,
    )


def of_call(failure: vkscope.Failure) -> Finding:
    if failure.limit:
        return of_limit(failure, _REFUSED)
    return Finding(
        Kind.INVALID_USAGE,
        f"invalid usage: {failure.message}",
        (Site("call", failure.subject),),
        _REFUSED,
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

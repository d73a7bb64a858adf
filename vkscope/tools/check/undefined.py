"""`undefined-result`: what is wrong at once is reported here, and the rest when it is used."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

import vkscope
from vkscope.tools.check import wording
from vkscope.tools.check.findings import Finding, Kind
from vkscope.tools.check.reporter import Reporter

_SIGNED_DIVISIONS = ("OpSDiv", "OpSRem", "OpSMod")
_DIVISIONS = ("OpUDiv", "OpUMod", *_SIGNED_DIVISIONS)
# By the start of the opname: the cause of an undefined value, and what would mend it.
_CAUSES = {
    ("OpShift",): (
        "a shift by the operand's width or more",
        "keep the amount below the width, or select another value for those cases",
    ),
    ("OpConvertFTo",): (
        "a conversion of a value that the integer type cannot hold",
        "clamp the value before converting it",
    ),
    tuple(f"OpGroupNonUniform{each}" for each in ("Shuffle", "Broadcast", "Quad", "Rotate")): (
        "a shuffle from an invocation that is inactive or outside the subgroup",
        "shuffle where the source is active too, or select another value for those cases",
    ),
}


def cause(instruction: vkscope.Instruction) -> tuple[str, str] | None:
    """Why its result may be undefined, and the advice."""
    return next((x for names, x in _CAUSES.items() if instruction.opname.startswith(names)), None)


def instrument(reporter: Reporter, shader: vkscope.Shader) -> None:
    shader.watch_undefined_results(filter(cause, shader.instructions))
    for each in shader.instructions:
        if each.opname == "OpUnreachable":
            each.insert_before(_unreachable, reporter, each, vkscope.Argument.LANES)
        elif each.opname in _DIVISIONS and not _is_safe(shader.constant(each.operands[1])):
            values = map(vkscope.ValueOf, each.operands)
            tags = vkscope.DefinednessOf(each.operands[1])
            each.insert_before(_divide, reporter, each, vkscope.Argument.LANES, *values, tags)


def _is_safe(divisor: Any) -> bool:
    return divisor is not None and not np.isin(_signed(np.asarray(divisor)), (0, -1)).any()


def _signed(values: NDArray[Any]) -> NDArray[Any]:
    return values.view(f"i{values.dtype.itemsize}")


def _divide(
    reporter: Reporter,
    division: vkscope.Instruction,
    lanes: vkscope.Lanes,
    dividend: NDArray[Any],
    divisor: NDArray[Any],
    tags: NDArray[np.uint32] | None,
) -> None:
    faults = {"integer division by zero": divisor == 0}
    if division.opname in _SIGNED_DIVISIONS:
        dividend = _signed(dividend)
        overflows = (_signed(divisor) == -1) & (dividend == np.iinfo(dividend.dtype).min)
        faults["the most negative integer divided by -1"] = overflows
    for fault, flags in faults.items():
        if flags.any():
            # An undefined divisor is reported as that, if the quotient is used.
            guilty = flags.reshape(lanes.count, -1) & (tags is None or tags == 0)
            advice = "test the divisor first: selecting another result afterwards is too late"
            _report(reporter, division, lanes, np.flatnonzero(guilty.any(1)), fault, advice)


def _unreachable(reporter: Reporter, end: vkscope.Instruction, lanes: vkscope.Lanes) -> None:
    fault, advice = "OpUnreachable is reached", "handle the case that leads here"
    _report(reporter, end, lanes, np.arange(lanes.count), fault, advice)


def _report(
    reporter: Reporter,
    instruction: vkscope.Instruction,
    lanes: vkscope.Lanes,
    rows: NDArray[np.intp],
    fault: str,
    advice: str,
) -> None:
    def describe(position: int) -> Finding:
        row = rows[position]
        sites = (wording.site("at", instruction, wording.invocation(lanes, row)),)
        context = wording.context(lanes, row)
        return Finding(Kind.UNDEFINED_RESULT, f"undefined result: {fault}", sites, advice, context)

    reporter.in_shader(Kind.UNDEFINED_RESULT, (instruction, fault), lanes, rows, describe)

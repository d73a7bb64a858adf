"""`not-finite`: the operation that made a NaN or an infinity, and where that reached memory."""

import vkscope
from vkscope.tools.check import wording
from vkscope.tools.check.findings import Finding, Kind

_OF_NANS = {
    "OpFAdd": "it added infinities of opposite signs",
    "OpFSub": "it subtracted an infinity from itself",
    "OpFMul": "it multiplied an infinity by zero",
    "OpVectorTimesScalar": "it multiplied an infinity by zero",
    "OpFDiv": "it divided zero by zero, or an infinity by an infinity",
}
_OF_INFINITIES = {
    "OpFDiv": "it divided by zero, or by so little that the quotient overflowed",
    "OpFConvert": "the value is too large for the narrower type, and a half ends at 65,504",
}
_OUTSIDE_DOMAIN = "none of its operands was a NaN, so look for an infinity or a zero among them"
_OVERFLOW = "its operands were finite, and the result is too large for its type"


def describe(fault: vkscope.NotFinite) -> Finding:
    maker = fault.maker
    if fault.is_nan:
        what, advice = "a NaN", _OF_NANS.get(maker.opname, _OUTSIDE_DOMAIN)
    else:
        what, advice = "an infinity", _OF_INFINITIES.get(maker.opname, _OVERFLOW)
    sites = (
        wording.site("origin", maker),
        wording.site("write", fault.instruction, wording.culprit(fault)),
    )
    message = f"{what} that {maker.name} made reaches memory"
    return Finding(Kind.NOT_FINITE, message, sites, advice, wording.scene(fault))

"""Python values as GLSL macros."""

import math
import re
from collections.abc import Mapping
from numbers import Integral, Real

import numpy as np

from vkscope.runtime.base.errors import InvalidUsageError

_NAME = re.compile(r"[A-Za-z_]\w*(\([\w, ]*\))?", re.ASCII)


def options(defines: Mapping[str, object]) -> list[str]:
    for name in defines:
        if not (isinstance(name, str) and _NAME.fullmatch(name)):
            raise InvalidUsageError(f"{name!r} cannot be the name of a macro")
    return [f"-D{name}={_spelling(name, value)}" for name, value in defines.items()]


def without_absent(defines: Mapping[str, object], text: str) -> dict[str, object]:
    """Leaves out each that is False if `text` asks whether it is defined, and gives no default."""

    def is_absent(name: str, value: object) -> bool:
        if not isinstance(value, bool | np.bool_) or value:
            return False
        word = rf"[ \t(]+{re.escape(name)}\b"
        is_asked = re.search(rf"(#[ \t]*ifn?def|\bdefined){word}", text)
        return bool(is_asked) and not re.search(rf"^[ \t]*#[ \t]*define{word}", text, re.MULTILINE)

    return {name: value for name, value in defines.items() if not is_absent(name, value)}


def _spelling(name: str, value: object) -> str:
    if isinstance(value, np.bool_ | Integral):
        number = int(value)
        # Without the suffix, GLSL takes these for negative.
        return f"{number}u" if 1 << 31 <= number < 1 << 32 else str(number)
    if isinstance(value, Real) and math.isfinite(value):
        return repr(float(value))
    if isinstance(value, str) and not re.search(r"[\0\r\n]", value):
        return value
    raise InvalidUsageError(
        f"macro {name} needs a bool, a finite number or one line of GLSL, not {value!r}"
    )

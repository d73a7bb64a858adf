import numpy as np
import pytest

from vkscope.tools.check.rounding import Arithmetic

INTEGERS, FLOATS = Arithmetic(False, False, False, False), Arithmetic(True, False, False, False)
QUANTISING, TICKETS = Arithmetic(True, False, True, False), Arithmetic(False, False, False, True)


@pytest.mark.parametrize(
    "arithmetic, held, declared, ours, theirs, is_excused",
    [
        (FLOATS, "f4", "f4", [1.00001, 1e-7], [1, -1e-7], True),
        (FLOATS, "f4", "f4", [1.1, 2], [1, 2], False),
        (FLOATS, "f4", "f4", [np.nan, np.inf, 1.00001], [-np.nan, np.inf, 1], True),
        (FLOATS, "f4", "f4", [np.nan], [1], False),
        (FLOATS, "f4", "f4", [np.inf], [1], False),
        (FLOATS, "f4", "f4", [-1e38, *[1] * 20, 2], [-1e38, *[1] * 20, 1], False),
        (FLOATS, "f2", "f2", [1.004], [1], True),
        (FLOATS, "f4", "u4", [1.00001], [1], True),
        (FLOATS, "u4", "u4", [1000001], [1000000], False),
        (FLOATS, "i4", "i4", [-2], [-3], False),
        (INTEGERS, "u4", "u4", [0x3F800001], [0x3F800000], False),
        (QUANTISING, "u4", "u4", [256], [255], True),
        (QUANTISING, "u4", "u4", [250], [255], False),
        (TICKETS, "u4", "u4", [1, 2], [2, 1], True),
        (INTEGERS, "u4", "u4", [1, 2], [2, 1], False),
    ],
)
def test_what_counts_as_rounding(arithmetic, held, declared, ours, theirs, is_excused):
    ours, theirs = (np.array(each, held).view(np.uint8) for each in (ours, theirs))
    assert arithmetic.excuses(ours, theirs, np.dtype(declared)) == is_excused

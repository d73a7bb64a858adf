"""Work that never reaches a shader still ends."""

import numpy as np
import pytest

from vkscope.runtime.base.errors import DeviceLostError
from vkscope.runtime.base.watchdog import Watchdog
from vkscope.runtime.capabilities.limits import PIXEL
from vkscope.runtime.graphics.assembly import Call, assemble
from vkscope.runtime.graphics.scan import scan
from vkscope.runtime.pipelines.fixed_state import FixedState, Rectangle


def test_billions_of_instances_of_no_primitive_are_no_work():
    restarts = np.full(100_000, 255, np.uint8)
    call = Call(len(restarts), 2**32 - 1, 0, 0, 0)
    assert not list(assemble(call, FixedState(primitive_restart=True), restarts))


def test_slivers_that_cover_no_pixel_run_into_the_timeout():
    # Its box holds pixel centres, but it runs between two diagonals of them.
    side = 16384 * PIXEL
    sliver = np.array([[10, 0], [12, 0], [side + 11, side]])[..., None].repeat(100_000, axis=2)
    watchdog = Watchdog("a draw", 0.01, lambda: None)
    with pytest.raises(DeviceLostError):
        next(scan(sliver, Rectangle(0, 0, 16384, 16384), 1, False, watchdog))

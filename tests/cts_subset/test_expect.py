import numpy as np
import pytest

from vkscope.cts_subset import expect
from vkscope.cts_subset.harness import vk
from vkscope.cts_subset.verdicts import Failure


def test_equal_shows_where_arrays_differ():
    expect.equal([np.nan, 1], [np.nan, 1])
    with pytest.raises(Failure, match=r"sums: 1 of 4 .*\n  index 1, 0: got 3, expected 5"):
        expect.equal([[1, 2], [3, 4]], [[1, 2], [5, 4]], "sums")
    with pytest.raises(Failure, match="shape"):
        expect.equal([1], [1, 1])


def test_close_counts_units_in_the_last_place_of_the_actual_type():
    above = np.float32([1 + 2**-22])
    expect.close(above, 1, ulps=2)
    for actual, expected in ((above, 1), (np.float32([np.nan]), 1), (above, np.inf)):
        with pytest.raises(Failure):
            expect.close(actual, expected, ulps=1, relative=1e-9)


def test_result_refuses_success_and_other_codes():
    with expect.result(vk.VkTimeout):
        raise vk.VkTimeout
    with pytest.raises(Failure, match="got VK_SUCCESS"), expect.result(vk.VkTimeout):
        pass
    with pytest.raises(Failure, match="got VkNotReady"), expect.result(vk.VkTimeout):
        raise vk.VkNotReady

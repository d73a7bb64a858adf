"""Where Mesa's lavapipe departs from the specification.

A case leaves the affected values out on that driver alone, and still checks the rest there, so
that lavapipe can vouch for our references while every other driver is held to all of them.
"""

from enum import Enum

from vkscope.cts_subset.harness import Device, vk


class Defect(Enum):
    DOUBLE_ROUNDING = "Trunc and RoundEven of a double are wrong when its fraction is a half"
    DOUBLE_TO_HALF_OVERFLOW = "a double beyond the range of a float converts to a half's NaN"
    INDEX_PAST_THE_END = "an index beyond the bound size draws nothing, where it should be zero"

    def affects(self, device: Device) -> bool:
        return bool(device.properties.get("driverID") == vk.VK_DRIVER_ID_MESA_LLVMPIPE)

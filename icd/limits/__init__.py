"""Holds the application to what the device reported, as a layer would.

Only a run with a device profile, or with a plugin that asks, imports this. Each inspector then
follows its entry point, so a call that was refused is not reported twice, and the work goes ahead
wherever we can do it.
"""

from collections.abc import Iterable

from vkscope.icd.boundary import Struct, calls
from vkscope.icd.limits import descriptors, drawing, features, formats, resources, shaders
from vkscope.icd.limits.inspection import INSPECTORS, Watch, watches
from vkscope.runtime.device.device import Device

__all__ = ["descriptors", "drawing", "features", "formats", "resources", "shaders", "watch"]


def watch(device: Device, feature_structs: Iterable[Struct]) -> None:
    watches[device] = Watch(device, feature_structs)
    calls.inspect_with(INSPECTORS)

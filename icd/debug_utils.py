"""VK_EXT_debug_utils: names for objects, shown wherever the driver or a plugin names one.

The loader offers this extension whether or not a driver does, and drops the names unless the
driver has it too. It also delivers submitted messages itself; ours go through `messenger`. Labels
and tags are read only by layers.
"""

from vkscope.icd import constants
from vkscope.icd.boundary import Struct, entry_point, lookup
from vkscope.icd.instance import Instance
from vkscope.runtime.base.named import Named
from vkscope.runtime.commands.command_buffer import CommandBuffer
from vkscope.runtime.device.device import Device
from vkscope.runtime.device.queue import Queue

# The handles of these may be the loader's own, and no message of ours names them.
_LOADER_OBJECTS = (
    constants.VK_OBJECT_TYPE_UNKNOWN,
    constants.VK_OBJECT_TYPE_INSTANCE,
    constants.VK_OBJECT_TYPE_SURFACE_KHR,
    constants.VK_OBJECT_TYPE_DEBUG_REPORT_CALLBACK_EXT,
    constants.VK_OBJECT_TYPE_DEBUG_UTILS_MESSENGER_EXT,
)


@entry_point
def vkSetDebugUtilsObjectNameEXT(device: Device, info: Struct) -> None:
    if info.objectType in _LOADER_OBJECTS:
        return
    target = lookup(info.objectType, info.objectHandle)
    if isinstance(target, Named):
        target.name = info.pObjectName or None


@entry_point
def vkSetDebugUtilsObjectTagEXT(device: Device, info: Struct) -> None:
    pass


@entry_point
def vkSubmitDebugUtilsMessageEXT(
    instance: Instance, severity: int, types: int, data: Struct
) -> None:
    pass


@entry_point
def vkCmdBeginDebugUtilsLabelEXT(command_buffer: CommandBuffer, label: Struct) -> None:
    pass


@entry_point
def vkCmdInsertDebugUtilsLabelEXT(command_buffer: CommandBuffer, label: Struct) -> None:
    pass


@entry_point
def vkCmdEndDebugUtilsLabelEXT(command_buffer: CommandBuffer) -> None:
    pass


@entry_point
def vkQueueBeginDebugUtilsLabelEXT(queue: Queue, label: Struct) -> None:
    pass


@entry_point
def vkQueueInsertDebugUtilsLabelEXT(queue: Queue, label: Struct) -> None:
    pass


@entry_point
def vkQueueEndDebugUtilsLabelEXT(queue: Queue) -> None:
    pass

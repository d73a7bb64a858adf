"""The application's VK_EXT_debug_utils messengers, which hear of refusals and findings.

A notice may arise on a queue's thread, but a callback is only ever made on a thread of the
application's, as one of its Vulkan calls returns. That is what the specification promises, and no
lock of ours is held then. What the application submits, the loader delivers itself.
"""

import zlib

from vkscope.icd import constants
from vkscope.icd.boundary import Struct, calls, entry_point, handles
from vkscope.icd.boundary.shim import ffi
from vkscope.runtime.base import messages
from vkscope.runtime.base.messages import Notice
from vkscope.runtime.base.named import Named

_CALLBACK = "uint32_t(*)(uint32_t, uint32_t, VkDebugUtilsMessengerCallbackDataEXT *, void *)"
_NO_INSTANCE = 0


class Messenger(Named):
    kind = "debug messenger"

    def __init__(self, instance: int, info: Struct) -> None:
        super().__init__()
        self.instance = instance
        self._severities, self._types = info.messageSeverity, info.messageType
        self._callback = ffi.cast(_CALLBACK, info.pfnUserCallback)
        self._user_data = ffi.cast("void *", info.pUserData)

    def __call__(self, notice: Notice) -> None:
        level = "ERROR" if notice.is_error else "WARNING"
        severity = constants.value_of(f"VK_DEBUG_UTILS_MESSAGE_SEVERITY_{level}_BIT_EXT")
        source = "VALIDATION" if notice.is_misuse else "GENERAL"
        kind = constants.value_of(f"VK_DEBUG_UTILS_MESSAGE_TYPE_{source}_BIT_EXT")
        if not (self._callback and severity & self._severities and kind & self._types):
            return
        name = f"vkscope-{notice.name}".encode()
        lines = map(messages.printable, notice.text.split("\n"))
        texts = ffi.new("char[]", name), ffi.new("char[]", "\n".join(lines).encode())
        members = {
            "sType": constants.VK_STRUCTURE_TYPE_DEBUG_UTILS_MESSENGER_CALLBACK_DATA_EXT,
            "pMessageIdName": texts[0],
            "messageIdNumber": zlib.crc32(name) >> 1,
            "pMessage": texts[1],
        }
        data = ffi.new("VkDebugUtilsMessengerCallbackDataEXT *", members)
        self._callback(severity, kind, data, self._user_data)


def _find_instance(device: object) -> int | None:
    if device is None and (arguments := calls.arguments_in_progress()):
        if not isinstance(arguments[0], int):  # It takes no handle, as vkCreateInstance.
            return _NO_INSTANCE
        subject = (entry := handles.entries.get(arguments[0])) and entry.object
    else:
        subject = device
    instance = handles.owner_of(subject, "VkInstance")
    return instance.serial if instance else None


@entry_point
def vkCreateDebugUtilsMessengerEXT(instance: Named, info: Struct) -> Messenger:
    messenger = Messenger(instance.serial, info)
    messages.find_instance = _find_instance
    messages.listeners.append(messenger)
    return messenger


@entry_point
def vkDestroyDebugUtilsMessengerEXT(instance: object, messenger: Messenger) -> None:
    messages.deliver()
    messages.listeners.remove(messenger)


def forget(instance: Named) -> None:
    """The instance is going, with any messenger that the application has left."""
    messages.deliver()
    for each in list(messages.listeners):
        if each.instance == instance.serial:
            messages.listeners.remove(each)


def tell_chained(info: Struct, notice: Notice) -> None:
    """A messenger in VkInstanceCreateInfo's chain hears why the instance was refused."""
    for link in info.chain():
        if link.type_name == "VkDebugUtilsMessengerCreateInfoEXT":
            Messenger(_NO_INSTANCE, link)(notice)

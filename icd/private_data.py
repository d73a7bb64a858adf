"""Private data. A value is kept by object, not by handle, so it goes when the object does."""

from weakref import WeakKeyDictionary

from vkscope.icd.boundary import Struct, entry_point, lookup
from vkscope.runtime.base.errors import InvalidUsageError
from vkscope.runtime.base.named import Named
from vkscope.runtime.device.device import Device


class PrivateDataSlot(Named):
    kind = "private data slot"

    def __init__(self) -> None:
        super().__init__()
        self.values: WeakKeyDictionary[object, int] = WeakKeyDictionary()


def _owner(object_type: int, handle: int) -> object:
    if not handle:
        raise InvalidUsageError("VK_NULL_HANDLE has no private data")
    return lookup(object_type, handle)


@entry_point
def vkCreatePrivateDataSlot(device: Device, info: Struct) -> PrivateDataSlot:
    return PrivateDataSlot()


@entry_point
def vkSetPrivateData(
    device: Device, object_type: int, handle: int, slot: PrivateDataSlot, value: int
) -> None:
    slot.values[_owner(object_type, handle)] = value


@entry_point
def vkGetPrivateData(device: Device, object_type: int, handle: int, slot: PrivateDataSlot) -> int:
    return slot.values.get(_owner(object_type, handle), 0)

"""Handles: the numbers by which the application knows our objects.

A handle is only ever a key, never followed, so a wrong one gives an error. Handles form a tree, and
releasing one releases what it owns. Lookups take no lock; changes do.
"""

import collections
import itertools
import threading
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from vkscope.icd.boundary import registry
from vkscope.icd.boundary.shim import address, ffi, libc
from vkscope.runtime.base.errors import InvalidUsageError

LOADER_MAGIC = 0x01CDC0DE
# The loader reads through a dispatchable handle, so a released one stays readable for a while.
QUARANTINE = 256
_MOST_REMEMBERED = 8192

Known = TypeVar("Known")


@dataclass(slots=True, eq=False)
class Entry:
    handle: int
    type: str
    object: Any
    owner: "Entry | None"
    owned: "set[Entry]" = field(default_factory=set)
    enabled: frozenset[str] = frozenset()  # an instance's or device's versions and extensions
    error: int = 0  # a command buffer's first failure since recording began


entries: dict[int, Entry] = {}
# The same objects by type and handle, for the lookup that every call makes.
objects: dict[str, dict[int, Any]] = {name: {} for name in registry.HANDLES}
_memos: collections.defaultdict[str, list[dict[Any, Any]]] = collections.defaultdict(list)
_by_identity: dict[int, Entry] = {}
_quarantined: collections.deque[int] = collections.deque()
# Far from small integers and from every address, and never used twice.
_serials = itertools.count(0x5C0F_0000_0000_0001)
_lock = threading.RLock()


def _dispatchable() -> int:
    # From libc, because the loader still reads it after Python has finalised.
    slot = ffi.cast("uintptr_t *", libc.calloc(1, ffi.sizeof("uintptr_t")))
    if not slot:
        raise MemoryError
    slot[0] = LOADER_MAGIC
    return address(slot)


def create(type_name: str, value: object, owner: Entry | None) -> int:
    if type_name in registry.DISPATCHABLE:
        handle = _dispatchable()
    else:
        handle = getattr(value, "native_handle", None) or next(_serials)
    with _lock:
        entry = entries[handle] = _by_identity[id(value)] = Entry(handle, type_name, value, owner)
        objects[type_name][handle] = value
        if owner:
            owner.owned.add(entry)
    return handle


def find_or_create(type_name: str, value: object, owner: Entry | None) -> int:
    with _lock:
        entry = _by_identity.get(id(value))
        return entry.handle if entry else create(type_name, value, owner)


def release(entry: Entry) -> None:
    with _lock:
        release_owned(entry)
        if entries.pop(entry.handle, None) is None:
            return
        del objects[entry.type][entry.handle]
        for each in _memos[entry.type]:
            each.clear()
        if _by_identity.get(id(entry.object)) is entry:
            del _by_identity[id(entry.object)]
        if entry.owner:
            entry.owner.owned.discard(entry)
        if entry.type in registry.DISPATCHABLE:
            _quarantined.append(entry.handle)
            if len(_quarantined) > QUARANTINE:
                libc.free(ffi.cast("void *", _quarantined.popleft()))


def release_owned(entry: Entry) -> None:
    with _lock:
        for owned in list(entry.owned):
            release(owned)


class Memo(dict[Hashable, Known]):
    """What has been worked out from handles of some types. Releasing one of those empties it.

    Applications make the same calls again for each frame, so a struct's bytes are a good key.
    """

    def __init__(self, *type_names: str) -> None:
        for name in type_names:
            _memos[name].append(self)

    def keep(self, key: Hashable, value: Known) -> Known:
        if len(self) >= _MOST_REMEMBERED:
            self.clear()
        self[key] = value
        return value


def refusal(where: str, type_name: str, handle: int) -> InvalidUsageError:
    if not handle:
        problem = "is VK_NULL_HANDLE"
    elif entry := entries.get(handle):
        problem = f"{handle:#x} is a {entry.type}"
    else:
        problem = f"{handle:#x} was destroyed or never created"
    return InvalidUsageError(f"{where} must be a {type_name}, but {problem}")


def lookup(kind: str | int, handle: int) -> Any:
    """The object behind a raw handle, or None for VK_NULL_HANDLE. `kind` may be a VkObjectType."""
    type_name = kind if isinstance(kind, str) else registry.OBJECT_TYPES.get(kind)
    if type_name is None:
        raise InvalidUsageError(f"VkObjectType {kind} is not a type of handle")
    entry = entries.get(handle)
    if entry and entry.type == type_name:
        return entry.object
    if handle:
        raise refusal("the handle", type_name, handle)
    return None


def handle_of(value: object) -> int:
    """An object's handle, or VK_NULL_HANDLE if it has none."""
    entry = _by_identity.get(id(value))
    return entry.handle if entry else 0


def owner_of(value: object, type_name: str) -> Any:
    """The object of this type that is `value` or owns it, or None."""
    entry = _by_identity.get(id(value))
    while entry and entry.type != type_name:
        entry = entry.owner
    return entry and entry.object

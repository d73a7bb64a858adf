"""Writing the application's output structs, and their pNext chains, from records."""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from vkscope.icd.boundary import advertised, handles, registry
from vkscope.icd.boundary.handles import Entry
from vkscope.icd.boundary.registry import Field
from vkscope.icd.boundary.shim import ffi
from vkscope.runtime.base.errors import InvalidUsageError

# There are fewer structure types than this, so a longer chain is a loop.
LONGEST_CHAIN = 4096


def chain(data: Any) -> Iterator[tuple[str, Any]]:
    """The type and contents of each known struct after this one."""
    link = ffi.cast("VkBaseOutStructure *", data.pNext)
    for _ in range(LONGEST_CHAIN):
        if not link:
            return
        if type_name := registry.STRUCTURE_TYPES.get(link.sType):
            yield type_name, ffi.cast(f"{type_name} *", link)[0]
        link = link.pNext
    raise InvalidUsageError("a pNext chain leads back to itself")


@functools.cache
def body(type_name: str) -> Sequence[Field]:
    return [field for field in registry.fields(type_name) if field.name not in ("sType", "pNext")]


def _lookup(record: object) -> Callable[[str], Any]:
    return record.get if isinstance(record, Mapping) else lambda name: getattr(record, name, None)


def fill(type_name: str, data: Any, record: object, owner: Entry | None = None) -> bool:
    """Write every member but the pointers, which are the application's. False if text was cut."""
    fields, is_whole = body(type_name), True
    if isinstance(record, tuple | list):
        record = {field.name: value for field, value in zip(fields, record, strict=True)}
    get = _lookup(record)
    counts = {}
    rooms = {x.count: getattr(data, x.count) for x in fields if x.pointers and x.count}
    if ffi.typeof(data).kind == "union":  # Zeroing its other members would undo the one given.
        fields = [field for field in fields if get(field.name) is not None] or fields
    for field in fields:
        value = get(field.name)
        if field.pointers:
            if field.count and isinstance(value, str):
                pointer = getattr(data, field.name)
                counts[field.count] = _fill_text(pointer, rooms[field.count], value)
                is_whole &= counts[field.count] > len(value.encode())
            continue
        if field.shape:
            _fill_array(field, getattr(data, field.name), value or (), owner)
            if field.count:
                counts[field.count] = len(value or ())
        elif field.type in registry.STRUCTS:
            fill(field.type, getattr(data, field.name), record if value is None else value, owner)
        else:
            setattr(data, field.name, value or 0)
    for name, count in counts.items():
        setattr(data, name, count)
    return is_whole


def _terminated(text: str, room: int) -> bytes:
    """As many whole characters as fit before a NUL."""
    return text.encode()[: room - 1].decode(errors="ignore").encode() + b"\0" if room else b""


def _fill_text(pointer: Any, room: int, text: str) -> int:
    """The two-call idiom within a struct. Returns the size that was written, or that is needed."""
    if not pointer:
        return len(text.encode()) + 1
    content = _terminated(text, room)
    ffi.memmove(pointer, content, len(content))
    return len(content)


def _fill_array(field: Field, array: Any, values: Any, owner: Entry | None) -> None:
    memory = ffi.buffer(array)
    memory[:] = bytes(len(memory))
    if isinstance(values, str):
        values = _terminated(values, len(memory))
    if isinstance(values, bytes):
        memory[: len(values)] = values
    else:
        for index, value in enumerate(values):
            store(field.type, array, index, value, owner)


def store(type_name: str, array: Any, index: int, value: Any, owner: Entry | None) -> bool:
    """Write one element of any type, with its pNext chain. False if text was cut."""
    is_whole = True
    if type_name in registry.HANDLES:
        array[index] = 0 if value is None else handles.find_or_create(type_name, value, owner)
    elif type_name not in registry.STRUCTS:
        array[index] = value
    else:
        is_whole = fill(type_name, array[index], value, owner)
        if registry.fields(type_name)[0].name == "sType":
            for link_type, data in chain(array[index]):
                if advertised.has_struct(link_type):
                    own = _lookup(value)(link_type)
                    fill(link_type, data, value if own is None else own, owner)
    return is_whole

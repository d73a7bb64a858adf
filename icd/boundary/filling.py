"""Writing the application's output structs, and their pNext chains, from records."""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from vkscope.icd.boundary import advertised, handles, registry
from vkscope.icd.boundary.handles import Entry
from vkscope.icd.boundary.registry import Field
from vkscope.icd.boundary.shim import ffi
from vkscope.runtime.errors import InvalidUsageError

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


def fill(type_name: str, data: Any, record: object, owner: Entry | None = None) -> None:
    """Write every member but the pointers, which are the application's."""
    fields = body(type_name)
    if isinstance(record, tuple | list):
        record = {field.name: value for field, value in zip(fields, record, strict=True)}
    get = _lookup(record)
    counts = {}
    for field in fields:
        value = get(field.name)
        if field.pointers:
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


def _fill_array(field: Field, array: Any, values: Any, owner: Entry | None) -> None:
    memory = ffi.buffer(array)
    memory[:] = bytes(len(memory))
    if isinstance(values, str):
        values = values.encode()[: len(memory) - 1].decode(errors="ignore").encode()
    if isinstance(values, bytes):
        memory[: len(values)] = values
    else:
        for index, value in enumerate(values):
            store(field.type, array, index, value, owner)


def store(type_name: str, array: Any, index: int, value: Any, owner: Entry | None) -> None:
    """Write one element of any type, with its pNext chain if it has one."""
    if type_name in registry.HANDLES:
        array[index] = 0 if value is None else handles.find_or_create(type_name, value, owner)
    elif type_name not in registry.STRUCTS:
        array[index] = value
    else:
        fill(type_name, array[index], value, owner)
        if registry.fields(type_name)[0].name == "sType":
            for link_type, data in chain(array[index]):
                if advertised.has_struct(link_type):
                    own = _lookup(value)(link_type)
                    fill(link_type, data, value if own is None else own, owner)

"""Reading the application's memory: views of structs, and the conversion of one field.

How to convert a field is decided once, when its struct or command is first used. A view holds the
application's pointer and no data, so it must not outlive the call.
"""

import functools
from collections.abc import Callable, Iterator
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from vkscope.icd.boundary import filling, handles, registry
from vkscope.icd.boundary.registry import Field
from vkscope.icd.boundary.shim import address, ffi
from vkscope.runtime.base.errors import InvalidUsageError
from vkscope.runtime.base.rounding import divide_up

Convert = Callable[[Any], Any]


class Struct:
    """A struct or union of the application's, with the specification's member names."""

    __slots__ = ("_data",)
    type_name: str

    def __init__(self, data: Any) -> None:
        self._data = data

    if TYPE_CHECKING:

        def __getattr__(self, member: str) -> Any: ...

    @staticmethod
    def at(type_name: str, location: int) -> "Struct":
        return _view_type(type_name)(ffi.cast(f"{type_name} *", location)[0])

    def chain(self) -> Iterator["Struct"]:
        """The structs that pNext leads to, without those that the registry does not know."""
        for type_name, data in filling.chain(self._data):
            yield _view_type(type_name)(data)

    def find(self, type_name: str) -> "Struct | None":
        if not self._data.pNext:
            return None
        wanted = _view_type(type_name)
        return next((link for link in self.chain() if type(link) is wanted), None)

    def members(self) -> dict[str, Any]:
        """Every member but sType and pNext. Not for structs that may hold ignored pointers."""
        return {field.name: getattr(self, field.name) for field in filling.body(self.type_name)}

    def fill(self, record: object) -> None:
        """Write an output that an input struct points to."""
        filling.fill(self.type_name, self._data, record)

    def write(self, member: str, values: list[int]) -> None:
        """Write an array of numbers that an input struct points to, unless it is NULL."""
        if pointer := getattr(self._data, member):
            pointer[0 : len(values)] = values

    def array_bytes(self, member: str, count: int) -> bytes:
        """The elements that a member points to, unconverted. Empty if it is NULL."""
        if not (pointer := getattr(self._data, member)):
            return b""
        content: bytes = ffi.buffer(pointer[0:count])[:]
        return content

    def __bytes__(self) -> bytes:
        return bytes(ffi.buffer(ffi.addressof(self._data)))


def bytes_at(location: int, size: int) -> bytes:
    return bytes(ffi.buffer(ffi.cast("char *", location), size))


def handle_at(type_name: str, location: int) -> Any:
    return handles.lookup(type_name, ffi.cast("uint64_t *", location)[0])


@functools.cache
def _view_type(type_name: str) -> type[Struct]:
    if type_name != registry.canonical(type_name):
        return _view_type(registry.canonical(type_name))
    members = {
        field.name: property(
            reader(field, lambda name: attrgetter(f"_data.{name}"), f"{type_name}.{field.name}")
        )
        for field in registry.fields(type_name)
    }
    return type(type_name, (Struct,), {"__slots__": (), "type_name": type_name, **members})


def _text(characters: Any) -> str:
    return str(ffi.string(characters), errors="replace")


def _element(type_name: str, optional: bool, where: str) -> Convert | None:
    """How to convert one value of a type; None if it is a number already."""
    if type_name in registry.STRUCTS:
        # Looked up at each use, because some structs point to their own type.
        return lambda data: _view_type(type_name)(data)
    if type_name not in registry.HANDLES:
        return None
    live = handles.objects[type_name]

    def convert(handle: int) -> Any:
        try:
            return live[handle]
        except KeyError:
            if handle or not optional:
                raise handles.refusal(where, type_name, handle) from None
            return None

    return convert


def _array(field: Field, where: str) -> Callable[[Any, int], Any]:
    """How to convert a pointer and a count."""
    if field.type == "void" or field.name == "pCode":
        if field.const:
            return lambda pointer, size: ffi.buffer(pointer, size)[:]
        return lambda pointer, size: memoryview(ffi.buffer(pointer, size))
    element = (
        _text if field.type == "char" else _element(field.type, field.optional_elements, where)
    )

    def convert(pointer: Any, count: int) -> list[Any]:
        values: list[Any] = (
            ffi.unpack(pointer, divide_up(count, field.count_divisor)) if count else []
        )
        return [*map(element, values)] if element else values

    return convert


def reader(field: Field, getter: Callable[[str], Convert], where: str) -> Convert:
    """A function from a struct or an argument list to one field's Python value.

    `getter(name)` gives the function that fetches a field of the same source, unconverted.
    """
    get = getter(field.name)
    element = _element(field.type, field.optional, where)
    if field.shape and field.type == "char":
        return lambda source: _text(get(source))
    if field.shape:
        array, get_size = _array(field, where), getter(field.count) if field.count else None
        size = field.shape[0]
        return lambda source: array(get(source), min(size, get_size(source)) if get_size else size)
    if not field.pointers and element and field.type in registry.HANDLES:
        find = handles.objects[field.type].get
        return lambda source: find(get(source)) or element(get(source))
    if not field.pointers:
        return (lambda source: element(get(source))) if element else get
    if field.count:
        return _counted(field, get, getter(field.count), where)
    is_struct = field.type in registry.STRUCTS and field.pointers == 1
    if field.type == "char":
        follow: Convert = _text
    elif field.type == "void" or field.pointers > 1:
        return lambda source: address(get(source))
    else:
        follow = (lambda pointer: element(pointer[0])) if element else (lambda pointer: pointer[0])

    def read(source: Any) -> Any:
        if pointer := get(source):
            return _view_type(field.type)(pointer[0]) if is_struct else follow(pointer)
        if field.optional:
            return None
        raise InvalidUsageError(f"{where} is NULL")

    return read


def _counted(field: Field, get: Convert, get_count: Convert, where: str) -> Convert:
    array = _array(field, where)

    def read(source: Any) -> Any:
        pointer, count = get(source), get_count(source)
        if pointer:
            return array(pointer, count)
        if count and not field.optional:
            raise InvalidUsageError(f"{where} is NULL, but {field.count} is {count}")
        return array(pointer, 0)

    # Recording is mostly short arrays of structs and of live handles, so these go a shorter way.
    def read_structs(source: Any) -> Any:
        pointer, count = get(source), get_count(source)
        if not (count and pointer):
            return read(source) if count else []
        view = _view_type(field.type)
        return [view(pointer[0])] if count == 1 else [*map(view, pointer[0:count])]

    def read_handles(source: Any) -> Any:
        if not (count := get_count(source)):
            return []
        if count == 1 and (pointer := get(source)) and (found := find(pointer[0])):
            return [found]
        return read(source)

    if field.type in registry.HANDLES:
        find = handles.objects[field.type].get
        return read_handles
    return read_structs if field.type in registry.STRUCTS else read

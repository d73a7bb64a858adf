"""Delivering what an entry point returned through its command's output parameters."""

from collections.abc import Callable, Sequence
from operator import attrgetter, itemgetter
from typing import Any

from vkscope.icd.boundary import filling, handles, registry, results
from vkscope.icd.boundary.handles import Entry
from vkscope.icd.boundary.registry import Field
from vkscope.icd.boundary.results import INCOMPLETE, SUCCESS, Result
from vkscope.icd.boundary.shim import ffi
from vkscope.runtime.base.errors import DriverError
from vkscope.runtime.base.frozen import frozen

Arguments = Sequence[Any]

# A handle belongs to its command's first parameter, but for these.
OWNERS = {
    "vkAllocateCommandBuffers": "pAllocateInfo->commandPool",
    "vkAllocateDescriptorSets": "pAllocateInfo->descriptorPool",
    "vkGetSwapchainImagesKHR": "swapchain",
}


def argument(command: str, path: str) -> Callable[[Arguments], Any]:
    """The function that fetches "parameter" or "parameter->member" from a call's C arguments."""
    name, _, member = path.partition("->")
    get = itemgetter([field.name for field in registry.fields(command)].index(name))
    get_member = attrgetter(member or name)
    return (lambda arguments: get_member(get(arguments))) if member else get


def is_output(command: str, field: Field) -> bool:
    """Whether the value is returned. Bytes that the caller has sized are written in place."""
    sizes = {each.name for each in registry.fields(command) if not each.pointers}
    in_place = field.type == "void" and field.count in sizes
    return bool(field.pointers) and not field.const and not in_place


@frozen
class Output:
    """A value or an array whose length the caller has fixed."""

    command: str
    field: Field
    pointer: Callable[[Arguments], Any]
    count: Callable[[Arguments], Any] | None
    owner: Callable[[Arguments], Any]

    def owner_entry(self, arguments: Arguments) -> Entry | None:
        return handles.entries.get(self.owner(arguments))

    def deliver(self, arguments: Arguments, value: Any) -> int:
        pointer, owner = self.pointer(arguments), self.owner_entry(arguments)
        if self.field.type == "void":
            value = ffi.cast("void *", value)
        whole = [
            filling.store(self.field.type, pointer, index, each, owner)
            for index, each in enumerate(value if self.count else [value])
        ]
        return SUCCESS if all(whole) else INCOMPLETE

    def clear(self, arguments: Arguments) -> None:
        """Leave what the specification requires of a failed call."""


class Created(Output):
    def deliver(self, arguments: Arguments, value: Any) -> int:
        pointer, owner = self.pointer(arguments), self.owner_entry(arguments)
        codes = []
        for index, each in enumerate(value if self.count else [value]):
            pointer[index] = 0
            if isinstance(each, DriverError):
                codes.append(results.report(self.command, each))
            elif isinstance(each, Result):
                codes.append(each.code)
            elif each is not None:
                pointer[index] = handles.create(self.field.type, each, owner)
        return min(codes, default=SUCCESS)

    def clear(self, arguments: Arguments) -> None:
        for index in range(self.count(arguments) if self.count else 1):
            self.pointer(arguments)[index] = 0


class Enumerated(Output):
    """The two-call idiom: first the count, then as many elements as there is room for."""

    def deliver(self, arguments: Arguments, value: Any) -> int:
        assert self.count
        pointer, count = self.pointer(arguments), self.count(arguments)
        if not pointer:
            count[0] = len(value)
            return SUCCESS
        if self.field.type == "void":
            count[0] = len(value) if len(value) <= count[0] else 0
            ffi.memmove(pointer, value, count[0])
        else:
            count[0] = min(count[0], len(value))
            if super().deliver(arguments, list(value)[: count[0]]) == INCOMPLETE:
                return INCOMPLETE
        return SUCCESS if count[0] == len(value) else INCOMPLETE

    def clear(self, arguments: Arguments) -> None:
        assert self.count
        self.count(arguments)[0] = 0


def outputs(command: str) -> list[Output]:
    fields = registry.fields(command)
    written = {field.name: field for field in fields if is_output(command, field)}
    counts = {field.count for field in written.values()}
    owner = argument(command, OWNERS.get(command, fields[0].name))

    def output(field: Field) -> Output:
        kind = Output
        if field.count in written:
            kind = Enumerated
        elif field.type in registry.HANDLES and command.startswith(("vkCreate", "vkAllocate")):
            kind = Created
        count = argument(command, field.count) if field.count else None
        return kind(command, field, argument(command, field.name), count, owner)

    return [output(field) for field in written.values() if field.name not in counts]

"""`vk` is the `vulkan` module, made safe for nested structures.

The binding copies a structure into its parent and then frees what the copy points to, unless the
caller holds on to the original. Structures made through `vk` keep their members alive.
"""

import inspect
import re
import traceback
from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

import vulkan

ffi: Any = vulkan.ffi
_members: WeakKeyDictionary[Any, object] = WeakKeyDictionary()


def _keeping_members(construct: Callable[..., Any]) -> Callable[..., Any]:
    def structure(*positional: Any, **named: Any) -> Any:
        made = construct(*positional, **named)
        _members[made] = (positional, named)
        return made

    return structure


class _Binding:
    def __getattr__(self, name: str) -> Any:
        # The module lacks the flags that later versions added; its C declarations have them.
        value = getattr(vulkan if hasattr(vulkan, name) else vulkan.lib, name)
        if name.startswith("Vk") and inspect.isfunction(value):
            value = _keeping_members(value)
        setattr(self, name, value)
        return value


vk: Any = _Binding()
vk.VK_WHOLE_SIZE = 2**64 - 1  # The binding's is -1, which it cannot pass.


def version(major: int, minor: int) -> int:
    return major << 22 | minor << 12


def describe_error(error: Exception) -> str:
    """Which command gave which `VkResult`, from the binding's exception."""
    command = traceback.extract_tb(error.__traceback__)[-1].name
    return f"{command} returned {re.sub('(?<=.)(?=[A-Z])', '_', type(error).__name__).upper()}"


def plain(value: Any) -> Any:
    """A copy of C data as Python's strings, lists and dictionaries."""
    if not isinstance(value, ffi.CData):
        return value
    kind = ffi.typeof(value)
    if kind.kind == "struct":
        names = (name for name, _ in kind.fields if name not in ("sType", "pNext"))
        return {name: plain(getattr(value, name)) for name in names}
    return ffi.string(value).decode() if kind.item.cname == "char" else [*map(plain, value)]

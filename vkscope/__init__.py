"""A Vulkan driver that you can see into.

These names are the public interface. Everything in a subpackage is private.
"""

import importlib
from typing import TYPE_CHECKING, Any

# Importing any part of the driver runs this file, so the names are imported only when used.
if TYPE_CHECKING:
    from vkscope.public import *  # noqa: F403


def __getattr__(name: str) -> Any:
    if not (name[0].isupper() or name == "__all__"):
        raise AttributeError(f"module 'vkscope' has no attribute {name!r}")
    return getattr(importlib.import_module("vkscope.public"), name)


def __dir__() -> list[str]:
    return [*globals(), *__getattr__("__all__")]

"""A Vulkan driver that you can see into.

These names are the public interface. Everything in a subpackage is private.
"""

import importlib
from typing import TYPE_CHECKING, Any

from vkscope import sharing

# Importing any part of the driver runs this file, so the names are imported only when used.
if TYPE_CHECKING:
    from vkscope.public import *  # noqa: F403
    from vkscope.tools.capture.capture import Capture as Capture
    from vkscope.tools.capture.model import CaptureError as CaptureError
    from vkscope.tools.check.checker import Checker as Checker
    from vkscope.tools.check.findings import Finding as Finding

# These are built on the others.
_TOOLS = {
    "Capture": "tools.capture.capture",
    "CaptureError": "tools.capture.model",
    "Checker": "tools.check.checker",
    "Finding": "tools.check.findings",
}

sharing.offer()


def __getattr__(name: str) -> Any:
    if not (name[0].isupper() or name == "__all__"):
        raise AttributeError(f"module 'vkscope' has no attribute {name!r}")
    sharing.offer()  # The pytest plugin may have withdrawn it.
    found = getattr(importlib.import_module(f"vkscope.{_TOOLS.get(name, 'public')}"), name)
    globals()[name] = found = [*found, *_TOOLS] if name == "__all__" else found
    return found


def __dir__() -> list[str]:
    return [*globals(), *__getattr__("__all__")]

"""A Vulkan driver that you can see into.

These names are the public interface. Everything in a subpackage is private.
"""

from vkscope.runtime.plugins.interface import Command, HostAccess, Memory, Origin, Plugin

__all__ = ["Command", "HostAccess", "Memory", "Origin", "Plugin"]

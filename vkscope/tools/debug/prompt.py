"""The prompt with every command: importing a module of commands is what registers them."""

from vkscope.tools.debug import breakpoint_commands, inspecting_commands, running_commands
from vkscope.tools.debug.commands import Prompt

__all__ = ["Prompt", "breakpoint_commands", "inspecting_commands", "running_commands"]

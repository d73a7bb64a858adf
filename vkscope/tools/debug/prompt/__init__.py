"""The gdb-like front end: turns command lines into requests, and their replies into text.

Importing a module of commands is what registers them.
"""

from vkscope.tools.debug.prompt import breakpoint_commands, inspecting_commands, running_commands
from vkscope.tools.debug.prompt.commands import Prompt

__all__ = ["Prompt", "breakpoint_commands", "inspecting_commands", "running_commands"]

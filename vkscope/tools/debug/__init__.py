"""The debugger. Its engine runs in the program's processes, and its front ends in the command's.

`plugin` decides when to stop, from the `recording` of a batch. At a stop, `answers` serves the
typed `requests` that come over the `link` from the `prompt` or from an editor, through `dap`.
Expressions go from `syntax` through `evaluation`, which finds names in a `frame`, to `display`.
"""


class CommandError(Exception):
    """One line for the user. The session goes on."""

"""The debugger. It runs in the program's processes, and the command relays its prompt.

`plugin` decides when to stop, from the `recording` of a batch. `commands` reads a command line;
those in `breakpoint_commands` need no program, and those in `stopped_commands` need a stop.
Expressions go from `syntax` through `evaluation`, which finds names in a `frame`, to `display`.
"""


class CommandError(Exception):
    """One line for the user. The session goes on."""

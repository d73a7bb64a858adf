"""Decides where LLVM runs: in the host's process, or in one of its own.

In the host's it cannot be stopped, it aborts when memory runs out, llvmlite loses 1.5 KiB on each
use, and exit destroys its static objects under it, unless the driver has a namespace of its own.
But a second process is one more thing to go wrong in someone else's program. So LLVM stays at home
just where none of this can matter, which is the usual case.
"""

import itertools
from contextlib import suppress

from vkscope.runtime.base.errors import NoProcessError
from vkscope.runtime.engines.native import llvm_here

MOST_LINES_AT_HOME = 25_000
MOST_SQUARED_LINES_AT_HOME = 5000**2  # summed over basic blocks, in which LLVM can be quadratic
MOST_USES_AT_HOME = 256

_survives_exit = False
_uses = itertools.count()


def note_namespace() -> None:
    """This Python's libraries are in a namespace whose static objects are never destroyed."""
    global _survives_exit
    _survives_exit = True


def prepare() -> None:
    """Gets LLVM ready, for a caller that is sure to need it. Any failure will come again."""
    with suppress(Exception):
        if _survives_exit:
            llvm_here.load()
        else:
            from vkscope.runtime.engines.native import llvm_process

            llvm_process.start_ahead()


def _is_modest(text: str) -> bool:
    blocks = [block.count("\n") + 1 for block in text.split(":\n")]
    return (
        sum(blocks) <= MOST_LINES_AT_HOME
        and sum(lines * lines for lines in blocks) <= MOST_SQUARED_LINES_AT_HOME
        and llvm_here.has_room(sum(blocks))
    )


def object_file(text: str) -> bytes:
    may_stay = _survives_exit and _is_modest(text)
    if may_stay and next(_uses) < MOST_USES_AT_HOME:
        return llvm_here.object_file(text)
    from vkscope.runtime.engines.native import llvm_process

    try:
        return llvm_process.object_file(text)
    except NoProcessError:
        if may_stay:
            return llvm_here.object_file(text)
        raise

"""Whether a file that is open in an editor is a shader's source.

The name in a module is whatever its compiler was told: a path from some other folder, a label, or
nothing. The text is surer, and also finds a shader that is a string in the host's own source.
"""

from functools import lru_cache
from pathlib import Path, PurePath

_MOST_BYTES = 16 << 20  # A program's arguments are searched too, and one may be a model's weights.


def lines_holding(path: str, source: str) -> range:
    """The lines of the file at which it has this text, counted from 1. Empty if it has not."""
    try:
        return _lines_holding(path, Path(path).stat().st_mtime_ns, source)
    except (OSError, ValueError):
        return range(0)


@lru_cache(maxsize=256)
def _lines_holding(path: str, _modified: int, source: str) -> range:
    if not (source.strip() and Path(path).is_file()) or Path(path).stat().st_size > _MOST_BYTES:
        return range(0)
    text = Path(path).read_text("utf-8-sig", "replace")
    source = source.removeprefix("\N{BYTE ORDER MARK}").replace("\r\n", "\n").rstrip()
    if (start := text.find(source)) < 0:
        return range(0)
    first = text.count("\n", 0, start) + 1
    return range(first, first + source.count("\n") + 1)


def is_named(path: str, file: str) -> bool:
    """Whether the module's name for a file is the end of this path."""
    parts = tuple(each for each in PurePath(file).parts if each != "..")
    return bool(parts) and PurePath(path).parts[-len(parts) :] == parts

"""A file for each process of a run: how tools get their results out, whatever ends the process.

Records are lines of JSON, each written as it happens, and counters live in a file that is mapped
into memory. So nothing is left to save, and a crash loses nothing. Nothing here needs NumPy.
"""

import fcntl
import json
import mmap
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from vkscope.running.refusal import RefusalError
from vkscope.runtime.observation.plugins.registry import RUN_FOLDER_VARIABLE

Record = dict[str, Any]

_COUNTER_BYTES = 8


def is_open(folder: str | Path) -> bool:
    """Once a run has ended its folder is gone, though a daemon may still inherit the name."""
    return os.access(folder, os.W_OK)


def environment_for(tool: str, folder: Path) -> dict[str, str]:
    """Keeps a tool in this folder, even where the program starts a run of its own."""
    return {_variable(tool): str(folder)}


def _variable(tool: str) -> str:
    return f"{RUN_FOLDER_VARIABLE}_{tool.upper()}"


def folder_of(tool: str) -> Path:
    """That of the run which loaded this tool into this process. Raises KeyError outside a run."""
    return Path(os.environ.get(_variable(tool)) or os.environ[RUN_FOLDER_VARIABLE])


def inherited_folder(tool: str) -> Path | None:
    """None outside a run, or after its end."""
    is_in_run = RUN_FOLDER_VARIABLE in os.environ and is_open(folder_of(tool))
    return folder_of(tool) if is_in_run else None


class RecordWriter:
    """This process's file. It holds a lock, which tells a reader that more may come."""

    def __init__(self, folder: Path, suffix: str) -> None:
        self._descriptor = tempfile.mkstemp(suffix, dir=folder)[0]
        fcntl.flock(self._descriptor, fcntl.LOCK_EX)

    def append(self, record: Record) -> None:
        line = f"{json.dumps(record)}\n".encode()
        while line:  # A full disk takes part of it, and raises only on the next try.
            line = line[os.write(self._descriptor, line) :]

    def close(self) -> None:
        os.close(self._descriptor)


def has_writer(path: Path) -> bool:
    with path.open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


class RecordReader:
    """Every process's file, any of which may still be growing."""

    def __init__(self, folder: Path, suffix: str) -> None:
        self._folder, self._suffix = folder, suffix
        self._positions: dict[Path, int] = {}

    def unread(self) -> dict[Path, Iterator[Record]]:
        """The records that no earlier call gave, by file, in the order of their last writes."""
        paths = sorted(self._folder.glob(f"*{self._suffix}"), key=os.path.getmtime)
        return {path: self._read(path) for path in paths}

    def _read(self, path: Path) -> Iterator[Record]:
        # Stop at the present end, or one busy process would hide the others.
        position, end = self._positions.get(path, 0), path.stat().st_size
        if position < end:
            with path.open("rb") as file:
                file.seek(position)
                while position < end and (line := file.readline()).endswith(b"\n"):
                    position = self._positions[path] = position + len(line)
                    try:
                        record = json.loads(line)
                    except ValueError:  # Without it, no verdict could be trusted.
                        raise RefusalError(
                            f"a record in {path} was cut short: was the disk full?"
                        ) from None
                    yield record


def map_counters(folder: Path, count: int) -> tuple[str, memoryview]:
    """A new file's name, and its counters, which start at zero."""
    descriptor, name = tempfile.mkstemp(dir=folder)
    try:
        # A full disk is then an error here, and not a SIGBUS later.
        os.posix_fallocate(descriptor, 0, _COUNTER_BYTES * count)
        return name, memoryview(mmap.mmap(descriptor, _COUNTER_BYTES * count)).cast("q")
    finally:
        os.close(descriptor)


def read_counters(name: str) -> memoryview:
    return memoryview(Path(name).read_bytes()).cast("q")

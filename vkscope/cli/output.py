"""The files that a command is asked to write.

A forgotten file name turns the next word into one, so a file is replaced only if it is empty or
begins as this output does. An earlier report goes before the program starts: if we are killed, it
must not pass for this run's.
"""

import contextlib
import os
import re
import stat
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

import click

from vkscope.running.refusal import RefusalError

FILE = click.Path(path_type=Path, readable=False)
_OPENING_BYTES = 4096
_STANDARD_STREAMS = ("/dev/stdout", "/dev/stderr")
_DESCRIPTOR_FOLDERS = ("/dev/fd", "/proc/self/fd")


@dataclass(frozen=True)
class Format:
    name: str
    opening: str  # a regular expression for how it begins, with all white space taken out

    def describes(self, path: Path) -> bool:
        with path.open("rb") as file:
            opening = file.read(_OPENING_BYTES).decode("utf-8-sig", "replace")
        return bool(re.match(self.opening, "".join(opening.split())))


FINDINGS = Format("a report of vkscope check", r'\{"version":\d+,"findings":\[')
SARIF = Format("a SARIF log", r'\{("version":"2\.1\.0",("runs"|"\$schema")|"\$schema":"[^"]*sarif)')
TRACE = Format("a vkscope trace", r'\{"format":"vkscope-trace"')
PROFILE = Format("a vkscope profile", r'\{"format":"vkscope-profile"')
PROFILE_PAGE = Format("a vkscope profile's page", r"<!doctypehtml>.*<title>vkscopeprofile")
JUNIT = Format("a JUnit report", r"(<\?xml[^>]*>)?<testsuite")


class Output:
    """Making one refuses what cannot or must not be written, and changes nothing."""

    def __init__(self, path: Path, format: Format) -> None:
        self.path, self._format = path, format
        self._mode = 0o666
        with self._refusing():
            exists = path.exists()
            # Ours may lead to a log, which is added to and never replaced.
            is_ours = str(path) in _STANDARD_STREAMS or str(path.parent) in _DESCRIPTOR_FOLDERS
            self.is_stream = is_ours or (exists and not path.is_file())
            self._spare_other_files()
            if not path.is_fifo():  # Closing one would end its reader.
                path.open("a").close()
            if not exists:
                path.resolve().unlink()

    def discard(self) -> None:
        """Remove an earlier run's file."""
        if not self.is_stream and self.path.exists():
            self._mode = stat.S_IMODE(self.path.stat().st_mode)
            try:
                self.path.resolve().unlink()
            except OSError:  # It is mounted there, or its folder is not ours.
                os.truncate(self.path, 0)

    @contextlib.contextmanager
    def open(self) -> Iterator[TextIO]:
        with self._refusing():
            self._spare_other_files()  # The program may have written one.
            if not self.path.exists():
                self.path.touch(self._mode)
            with self.path.open(
                "a" if self.is_stream else "w", encoding="utf-8", errors="backslashreplace"
            ) as file:
                yield file

    def write(self, text: str) -> None:
        with self.open() as file:
            file.write(text)

    def _spare_other_files(self) -> None:
        path = self.path
        if path.is_block_device():
            raise RefusalError(f"will not overwrite {path}, which is a disk")
        has_content = not self.is_stream and path.exists() and path.stat().st_size
        if has_content and not self._format.describes(path):
            raise RefusalError(
                f"will not overwrite {path}, which is not {self._format.name}: "
                "name another file, or delete it first"
            )

    @contextlib.contextmanager
    def _refusing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise RefusalError(f"cannot write {self.path}: {error.strerror}") from None


def keep_apart(outputs: Sequence[Output], command: Sequence[str]) -> None:
    """Refuse a file that two options name, or that the program is given as well."""
    taken = {os.path.realpath(word): "the program's command" for word in command}
    for output in outputs:
        if not output.is_stream:
            name = os.path.realpath(output.path)
            if name in taken:
                raise RefusalError(f"will not write {output.path}, which {taken[name]} names too")
            taken[name] = "another option"

"""Which of the editor's files shows a shader's text; and texts that only the adapter has."""

from dataclasses import dataclass
from pathlib import Path, PurePath
from urllib.parse import unquote, urlparse

from vkscope.tools.debug import CommandError, editor_files
from vkscope.tools.debug.dap.wire import Arguments, Body


@dataclass(frozen=True)
class Shown:
    source: Body
    offset: int  # from a line of the shader's text to the editor's number for it


class Sources:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._paths: dict[str, None] = {}  # that the editor has named, the latest last
        self._references: dict[str, int] = {}  # by text
        self.first_line = self.first_column = 1
        self._uses_uris = False

    def configure(self, arguments: Arguments) -> None:
        self.first_line = int(arguments.get("linesStartAt1", True))
        self.first_column = int(arguments.get("columnsStartAt1", True))
        self._uses_uris = arguments.get("pathFormat", "path") == "uri"

    def note(self, path: str) -> None:
        self._paths[str(Path(path).absolute())] = None

    def path_of(self, source: Arguments) -> str:
        if reference := source.get("sourceReference", 0):
            return str(self._copy(reference))
        path = source.required("path", str)
        path = unquote(urlparse(path).path) if self._uses_uris else path
        self.note(path)
        return str(Path(path).absolute())

    def showing(self, file: str, text: str) -> Shown | None:
        """A file with that text; or else the text itself; or with none, a file of that name."""
        paths = [str(Path(file).absolute()), *reversed(self._paths)]
        for path in paths:
            if lines := editor_files.lines_holding(path, text):
                return self._file(path, lines.start)
        if text:
            return self.held(PurePath(file).name, text)
        named = (x for x in paths if editor_files.is_named(x, file) and x in self._paths)
        return next((self._file(each, 1) for each in named), None)

    def _file(self, path: str, start: int) -> Shown:
        spelled = Path(path).as_uri() if self._uses_uris else path
        return Shown({"name": Path(path).name, "path": spelled}, start + self.first_line - 2)

    def held(self, name: str, text: str) -> Shown:
        """The text is also kept in a file, so that a breakpoint in it is like any other."""
        if text not in self._references:
            reference = self._references[text] = len(self._references) + 1
            self._copy(reference).write_text(text, "utf-8", "replace", newline="")
        return Shown({"name": name, "sourceReference": self._references[text]}, self.first_line - 1)

    def content(self, reference: int) -> str:
        for text, each in self._references.items():
            if each == reference:
                return text
        raise CommandError(f"There is no source number {reference}.")

    def _copy(self, reference: int) -> Path:
        return self._folder / f"source-{reference}"

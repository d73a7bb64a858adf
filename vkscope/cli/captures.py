"""What `check --capture` and `capture` share: the folder, and the account of what went into it."""

import shlex
import tempfile
from collections.abc import Hashable
from pathlib import Path

import click

from vkscope.running.refusal import RefusalError
from vkscope.running.verdict import counted
from vkscope.runtime.base import messages
from vkscope.tools.capture.request import Request
from vkscope.tools.check.findings import Finding

FOLDER = click.Path(path_type=Path, readable=False)


class Captures:
    """Nothing in the folder is ever replaced: a name that is taken gets a number."""

    def __init__(self, folder: Path) -> None:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
        except OSError as error:
            reason = "it is not a folder" if isinstance(error, FileExistsError) else error.strerror
            raise RefusalError(f"cannot save captures in {folder}: {reason}") from None
        self.folder = folder
        self.files: dict[Path, str] = {}  # and the dispatch in each
        self.errors: list[str] = []
        self.pipelines: dict[str, None] = {}
        self._by_finding: dict[Hashable, Path] = {}

    def request(
        self,
        run_folder: Path,
        pipelines: tuple[str, ...] = (),
        numbers: tuple[tuple[int, int], ...] = (),
    ) -> Request:
        return Request(str(self.folder.absolute()), str(run_folder), pipelines, numbers)

    def collect(self, request: Request) -> None:
        for answer in request.answers():
            if "error" in answer:
                self.errors.append(answer["error"])
            elif "pipeline" in answer:
                self.pipelines[answer["pipeline"]] = None
            else:
                path = self.folder / answer["file"]
                self.files[path] = answer["of"]
                for each in map(Finding.from_json, answer["findings"]):
                    for key in (each.identity, *each.causes):
                        self._by_finding.setdefault(key, path)

    def line_for(self, finding: Finding) -> str:
        paths = map(self._by_finding.get, (finding.identity, *finding.causes))
        if path := next(filter(None, paths), None):
            return messages.printable(f"  saved as {shlex.quote(str(path))}")
        if finding.subgroup_sizes and "shader of" not in finding.context:
            return "  not saved"
        return "  not saved: a capture holds one dispatch, which alone would not show this"

    def announce(self) -> None:
        for error in dict.fromkeys(self.errors):
            messages.say(error)
        messages.say(f"saved {counted(len(self.files), 'capture', 'captures')} in {self.folder}")

"""How findings get from the processes of a run to whoever started it. Nothing here needs NumPy.

Each process appends JSON lines to a file of its own, one system call for each, so a crash loses
none. The counts of a finding's lines add up.
"""

from __future__ import annotations

import json
import os
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from vkscope.tools.check.findings import Finding, collapse

VARIABLE = "VKSCOPE_CHECK_JOURNAL"  # private: the folder and the checker's options, as JSON
PLUGIN = f"{__package__}.recorder"
_SUFFIX = ".findings"


class Journal:
    def __init__(self, folder: Path, options: Mapping[str, Any]) -> None:
        self._folder, self.options = folder, options
        self._positions: dict[Path, int] = {}
        self._file: int | None = None

    @classmethod
    def inherited(cls) -> Journal | None:
        """None also if the run is over, and a daemon has outlived it."""
        folder, options = json.loads(os.environ.get(VARIABLE, '["", {}]'))
        return cls(Path(folder), options) if os.access(folder, os.W_OK) else None

    @property
    def environment(self) -> dict[str, str]:
        return {VARIABLE: json.dumps([str(self._folder), self.options])}

    def open(self) -> None:
        """Begin this process's file."""
        self._file = tempfile.mkstemp(_SUFFIX, dir=self._folder)[0]

    def write(self, finding: Finding) -> None:
        assert self._file is not None
        os.write(self._file, f"{json.dumps(finding.to_json())}\n".encode())

    @property
    def is_empty(self) -> bool:
        """Whether no process has loaded the checker."""
        return not any(self._folder.glob(f"*{_SUFFIX}"))

    def read(self) -> list[Finding]:
        """What no earlier call gave."""
        lines: list[bytes] = []
        for path in sorted(self._folder.glob(f"*{_SUFFIX}"), key=os.path.getmtime):
            with path.open("rb") as file:
                file.seek(self._positions.get(path, 0))
                *whole, unfinished = file.read().split(b"\n")
                self._positions[path] = file.tell() - len(unfinished)
            lines += whole
        return collapse(Finding.from_json(json.loads(line)) for line in lines)

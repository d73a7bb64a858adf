"""How findings get from the processes of a run to whoever started it. Nothing here needs NumPy.

Each process has a file of records, in which the counts of a finding add up.
"""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any

from vkscope.running import records
from vkscope.tools.check.findings import Finding, Kind, collapse
from vkscope.tools.check.suppressions import Rule

VARIABLE = "VKSCOPE_CHECK_JOURNAL"  # private: the folder and the checker's options, as JSON
PLUGIN = f"{__package__}.recorder"
_SUFFIX = ".findings"
DIFFERENCES = ".differences"
_RULES = "suppressions.json"


@dataclass(frozen=True)
class Comparing:
    """A run's part in comparing results. It travels as the option `comparing`."""

    folder: str  # for its records of `DIFFERENCES`, and what it stores
    is_kept: bool  # Another run will be compared with it.
    baseline: str = ""  # the folder of the one that it is compared with
    label: str = ""  # such as "with subgroups of 8"
    baseline_label: str = ""
    advice: str = ""


class Journal:
    def __init__(self, folder: Path, options: Mapping[str, Any]) -> None:
        self._folder, self.options = folder, options
        self._reader = records.RecordReader(folder, _SUFFIX)

    @classmethod
    def inherited(cls) -> Journal | None:
        """None also if the run is over, and a daemon has outlived it."""
        folder, options = json.loads(os.environ.get(VARIABLE, '["", {}]'))
        return cls(Path(folder), options) if records.is_open(folder) else None

    @property
    def environment(self) -> dict[str, str]:
        return {VARIABLE: json.dumps([str(self._folder), self.options])}

    def share_rules(self, rules: Sequence[Rule]) -> None:
        (self._folder / _RULES).write_text(json.dumps([*map(astuple, rules)]))

    def rules(self) -> list[Rule]:
        try:
            rows = json.loads((self._folder / _RULES).read_text())
        except FileNotFoundError:
            return []
        return [Rule(kind and Kind(kind), *others) for kind, *others in rows]

    def writer(self) -> records.RecordWriter:
        """Begin this process's file."""
        return records.RecordWriter(self._folder, _SUFFIX)

    def unread(self) -> list[Finding]:
        """The records that no earlier call gave. Some may retract earlier ones."""
        return [Finding.from_json(x) for file in self._reader.unread().values() for x in file]

    def read(self) -> list[Finding]:
        return collapse(self.unread())

"""What a run asks its processes to capture, and what they answer. Nothing here needs NumPy."""

from __future__ import annotations

import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path

from vkscope.running import records

SUFFIX = ".vkcap"
OF_FINDINGS, OF_CHOICE = f"{__package__}.findings", f"{__package__}.choice"  # the plugins
ANSWERS = ".captures"
_VARIABLE = "VKSCOPE_CAPTURE_REQUEST"  # private


@dataclass(frozen=True)
class Request:
    folder: str
    run_folder: str
    pipelines: tuple[str, ...] = ()
    numbers: tuple[tuple[int, int], ...] = ()  # firsts and lasts

    @classmethod
    def inherited(cls) -> Request | None:
        """None also if the run is over, and a daemon has outlived it."""
        request = cls(**json.loads(os.environ[_VARIABLE])) if _VARIABLE in os.environ else None
        return request if request and records.is_open(request.run_folder) else None

    @property
    def environment(self) -> dict[str, str]:
        return {_VARIABLE: json.dumps(asdict(self))}

    def answers(self) -> list[records.Record]:
        """Each has a `file` and its `findings`, an `error`, or a `pipeline` that ran."""
        reader = records.RecordReader(Path(self.run_folder), ANSWERS)
        return [each for file in reader.unread().values() for each in file]

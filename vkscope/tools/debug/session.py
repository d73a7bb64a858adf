"""What the user has asked for, which outlasts each of the program's processes.

It is a file in the run's folder. A stopped process may change it; otherwise only the command may.
"""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from pathlib import Path

_FILE = "debugger-session"


class Kind(StrEnum):
    ENTRY = "entry"  # the start of a shader
    LINE = "line"
    FUNCTION = "function"
    RESULT = "result"
    WATCH = "watch"


@dataclass
class Breakpoint:
    kind: Kind
    name: str = ""  # a file, a function, or the expression to watch
    at: int = 0  # a line or a result id
    filters: dict[str, str] = field(default_factory=dict)  # such as {"invocation": "3,0,0"}
    condition: str = ""
    number: int = 0
    is_in_editor: bool = False  # `name` is a path, and that file may hold the shader's text
    is_temporary: bool = False
    is_enabled: bool = True
    hits: int = 0
    ignored: int = 0  # how many more hits will not stop

    @property
    def title(self) -> str:
        noun = "Temporary breakpoint" if self.is_temporary else "Breakpoint"
        return f"{'Watchpoint' if self.kind == Kind.WATCH else noun} {self.number}"

    def __str__(self) -> str:
        place = {
            Kind.ENTRY: "shader entry",
            Kind.LINE: f"{self.name}:{self.at}" if self.name else f"line {self.at}",
            Kind.RESULT: f"%{self.at}",
        }.get(self.kind, self.name)
        words = [place, *(f"{key} {value}".strip() for key, value in self.filters.items())]
        return " ".join(words) + (f" if {self.condition}" if self.condition else "")


@dataclass
class Session:
    breakpoints: list[Breakpoint] = field(default_factory=list)
    numbered: int = 0
    stops_next: bool = False  # at the first instruction of whatever batch begins next
    is_detached: bool = False

    def save(self, folder: Path) -> str:
        (draft := folder / f"{_FILE}.draft").write_text(text := json.dumps(asdict(self)))
        draft.rename(folder / _FILE)
        return text

    @staticmethod
    def read(folder: Path) -> str:
        return (folder / _FILE).read_text()

    @classmethod
    def parse(cls, text: str) -> Session:
        fields = json.loads(text)
        breakpoints = [Breakpoint(**x | {"kind": Kind(x["kind"])}) for x in fields["breakpoints"]]
        return cls(**fields | {"breakpoints": breakpoints})

"""How objects are named in messages and events."""

import itertools
from typing import ClassVar


class Named:
    """An object with a serial number within its kind, and the application's name for it."""

    kind: ClassVar[str] = "object"
    _serials: ClassVar["dict[str, itertools.count[int]]"] = {}

    def __init__(self) -> None:
        self.serial = next(self._serials.setdefault(self.kind, itertools.count(1)))
        self.name: str | None = None

    def __str__(self) -> str:
        return f'{self.kind} "{self.name}"' if self.name else f"{self.kind} {self.serial}"

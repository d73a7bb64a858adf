"""How objects are named in messages and events."""

import itertools
from collections.abc import Callable
from typing import ClassVar


class Named:
    """An object with a serial number within its kind, and the application's name for it."""

    kind: ClassVar[str] = "object"
    _serials: ClassVar["dict[str, itertools.count[int]]"] = {}

    def __init__(self) -> None:
        self.serial = next(self._serials.setdefault(self.kind, itertools.count(1)))
        self.name: str | None = None
        self.is_destroyed = False  # kept only for tools

    def __str__(self) -> str:
        return f'{self.kind} "{self.name}"' if self.name else f"{self.kind} {self.serial}"


ChangeListener = Callable[[Named], None]


class Revisable(Named):
    """An object whose changes invalidate the command buffers that have recorded it."""

    def __init__(self, listener: ChangeListener | None = None) -> None:
        super().__init__()
        self.revision = 0
        self._listener = listener

    def revise(self) -> None:
        self.revision += 1
        if self._listener:
            self._listener(self)

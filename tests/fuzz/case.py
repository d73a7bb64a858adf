"""What a target is given."""

import random
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Case:
    seeded: random.Random
    folder: Path  # for any files, and kept from one case to the next
    is_checked: bool
    is_compiled: bool

    @classmethod
    def numbered(cls, number, folder, share):
        return cls(random.Random(number), folder, number % share == 0, number % share**2 == 0)

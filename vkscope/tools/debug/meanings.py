"""What a name in the source can stand for."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeAlias

from vkscope import SourceVariable


@dataclass(frozen=True, eq=False)
class Formula:
    """A name that the compiler left nothing for, since this expression gives its value."""

    text: str
    local: Names  # as they were where it was declared


Meaning: TypeAlias = list[SourceVariable] | Formula  # a variable's parts, or a formula
Names: TypeAlias = dict[str, Meaning]

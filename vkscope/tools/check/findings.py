"""A finding, as people and programs read it. Nothing here needs NumPy."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import asdict, dataclass, fields, replace
from enum import StrEnum
from pathlib import PurePath
from typing import Any

from vkscope.tools.text import escaped


class Kind(StrEnum):
    OUT_OF_BOUNDS = "out-of-bounds"
    DATA_RACE = "data-race"
    UNINITIALIZED = "uninitialized"
    BARRIER_DIVERGENCE = "barrier-divergence"
    UNDEFINED_RESULT = "undefined-result"
    NOT_FINITE = "not-finite"
    DIFFERING_RESULT = "differing-result"
    ENDLESS_LOOP = "endless-loop"
    MISSING_BARRIER = "missing-barrier"
    HOST_ACCESS = "host-access"
    LIMIT = "limit"
    INVALID_USAGE = "invalid-usage"
    TIMEOUT = "timeout"
    DEVICE_LOST = "device-lost"

    @classmethod
    def named(cls, name: str) -> Kind:
        if name not in list(cls):
            raise ValueError(f"{name!r} is not a kind of finding: choose from {', '.join(cls)}")
        return cls(name)


_ABOUT_COMMANDS = (
    Kind.MISSING_BARRIER,
    Kind.HOST_ACCESS,
    Kind.LIMIT,
    Kind.INVALID_USAGE,
    Kind.TIMEOUT,
    Kind.DEVICE_LOST,
)


@dataclass(frozen=True)
class Site:
    """One of the places that a finding is about."""

    role: str  # what happened there, such as "write" or "origin"
    text: str  # the source line, or else the instruction or the command
    file: str | None = None
    line: int | None = None
    actor: str = ""  # who did it, such as an invocation

    @property
    def position(self) -> str:
        return f"{PurePath(self.file).name}:{self.line}" if self.file else ""


@dataclass(frozen=True)
class Finding:
    """It describes the first occurrence, and counts them all."""

    kind: Kind
    message: str
    locations: tuple[Site, ...]
    advice: str  # what would mend it
    context: str = ""  # the workgroup and the dispatch
    count: int = 1
    is_note: bool = False  # the result is defined, so it fails no run
    subgroup_sizes: tuple[int, ...] = ()  # at which it occurred
    device_profiles: tuple[str, ...] = ()  # under which it occurred

    @property
    def identity(self) -> Hashable:
        """What duplicates share, in any process."""
        sites = frozenset((x.role, x.text, x.file, x.line) for x in self.locations)
        # A command's name says little, so there the fault and the objects' names count too.
        is_host = self.kind in _ABOUT_COMMANDS or not self.subgroup_sizes
        return self.kind, self.is_note, sites, is_host and re.sub(r"[\d,]+", "", self.message)

    def to_json(self) -> dict[str, Any]:
        members = asdict(self)
        if not self.device_profiles:
            del members["device_profiles"]
        return members

    @classmethod
    def from_json(cls, members: Mapping[str, Any]) -> Finding:
        known = {each.name: members[each.name] for each in fields(cls) if each.name in members}
        known["kind"] = Kind(known["kind"])
        known["locations"] = tuple(Site(**each) for each in known["locations"])
        known["subgroup_sizes"] = tuple(known["subgroup_sizes"])
        known["device_profiles"] = tuple(known.get("device_profiles", ()))
        return cls(**known)

    def lines(self) -> list[str]:
        """The report. Names and source are the application's, so control characters are escaped."""
        rows = [[escaped(x) for x in (x.role, x.position, x.text, x.actor)] for x in self.locations]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        table = [
            "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True) if width)
            for row in rows
        ]
        more = f"{self.count - 1:,} more like it" if self.count > 1 else ""
        body = [*table, "; ".join(filter(None, (self.context, more))), self.advice]
        title = f"note: {self.message}" if self.is_note else self.message
        return [escaped(title), *(f"  {escaped(line).rstrip()}" for line in body if line)]

    def __str__(self) -> str:
        return "\n".join(self.lines())


def collapse(findings: Iterable[Finding]) -> list[Finding]:
    """The first of each set of duplicates, with their counts added. A negative one retracts."""
    distinct: dict[Hashable, Finding] = {}
    for each in findings:
        if first := distinct.get(each.identity):
            sizes = tuple(sorted({*first.subgroup_sizes, *each.subgroup_sizes}))
            profiles = tuple(dict.fromkeys((*first.device_profiles, *each.device_profiles)))
            count = first.count + each.count
            each = replace(first, count=count, subgroup_sizes=sizes, device_profiles=profiles)
        distinct[each.identity] = each
    return [each for each in distinct.values() if each.count > 0]

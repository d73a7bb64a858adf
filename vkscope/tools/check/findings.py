"""A finding, as people and programs read it. Nothing here needs NumPy."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace
from enum import StrEnum
from functools import reduce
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
_OPTIONAL_MEMBERS = "device_profiles", "causes"
_MOST_ROWS = 6


@dataclass(frozen=True)
class Site:
    """One of the places that a finding is about."""

    role: str  # what happened there, such as "write" or "origin"
    text: str  # the source line, or else the instruction or the command
    file: str | None = None
    line: int | None = None
    actor: str = ""  # who did it, such as an invocation

    @property
    def identity(self) -> Hashable:
        return self.role, self.text, self.file, self.line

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
    causes: tuple[str, ...] = ()  # keys that it shares with the findings that it is merged with

    @property
    def identity(self) -> Hashable:
        """What duplicates share, in any process."""
        sites = frozenset(each.identity for each in self.locations)
        # A command's name says little, so there the fault and the objects' names count too.
        is_host = self.kind in _ABOUT_COMMANDS or not self.subgroup_sizes
        return self.kind, self.is_note, sites, is_host and re.sub(r"[\d,]+", "", self.message)

    def to_json(self) -> dict[str, Any]:
        members = asdict(self)
        for name in _OPTIONAL_MEMBERS:
            if not members[name]:
                del members[name]
        return members

    @classmethod
    def from_json(cls, members: Mapping[str, Any]) -> Finding:
        known = {each.name: members[each.name] for each in fields(cls) if each.name in members}
        known["kind"] = Kind(known["kind"])
        known["locations"] = tuple(Site(**each) for each in known["locations"])
        known["subgroup_sizes"] = tuple(known["subgroup_sizes"])
        known |= {name: tuple(known.get(name, ())) for name in _OPTIONAL_MEMBERS}
        return cls(**known)

    def lines(self) -> list[str]:
        """The report. Names and source are the application's, so control characters are escaped."""
        shown, others = self.locations[:_MOST_ROWS], self.locations[_MOST_ROWS:]
        rows = [[escaped(x) for x in (x.role, x.position, x.text, x.actor)] for x in shown]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        table = [
            "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True) if width)
            for row in rows
        ]
        if others:
            table.append(f"and {_listed(others)}")
        more = f"{self.count - 1:,} more like it" if self.count > 1 else ""
        body = [*table, "; ".join(filter(None, (self.context, more))), self.advice]
        title = f"note: {self.message}" if self.is_note else self.message
        return [escaped(title), *(f"  {escaped(line).rstrip()}" for line in body if line)]

    def __str__(self) -> str:
        return "\n".join(self.lines())


def _listed(sites: Sequence[Site]) -> str:
    """Such as `at scan.comp:15, 17`."""
    lines: dict[str, dict[str, None]] = {}
    for each in sites:
        if each.file:
            lines.setdefault(PurePath(each.file).name, {})[str(each.line)] = None
    parts = [f"{name}:{', '.join(numbers)}" for name, numbers in lines.items()]
    if unplaced := sum(not each.file for each in sites):
        parts.append(f"{unplaced} more instruction" + ("s" if unplaced > 1 else ""))
    return f"at {'; '.join(parts)}"


def _together(first: Finding, other: Finding) -> Finding:
    return replace(
        first,
        count=first.count + other.count,
        subgroup_sizes=tuple(sorted({*first.subgroup_sizes, *other.subgroup_sizes})),
        device_profiles=tuple(dict.fromkeys((*first.device_profiles, *other.device_profiles))),
    )


def collapse(findings: Iterable[Finding]) -> list[Finding]:
    """The first of each set of duplicates, with their counts added. A negative one retracts."""
    distinct: dict[Hashable, Finding] = {}
    for each in findings:
        first = distinct.get(each.identity)
        distinct[each.identity] = _together(first, each) if first else each
    return [each for each in distinct.values() if each.count > 0]


def by_cause(findings: Sequence[Finding]) -> list[Finding]:
    """Merges those that a chain of shared causes joins. The first takes the others' locations."""
    firsts = list(range(len(findings)))  # for each, an earlier one of its group, or itself

    def first_of(number: int) -> int:
        while firsts[number] != number:
            number = firsts[number]
        return number

    holders: dict[Hashable, int] = {}
    for number, each in enumerate(findings):
        for cause in each.causes:
            holder = holders.setdefault((each.kind, each.is_note, cause), number)
            first, other = sorted((first_of(holder), first_of(number)))
            firsts[other] = first
    groups: dict[int, list[Finding]] = {}
    for number, each in enumerate(findings):
        groups.setdefault(first_of(number), []).append(each)
    return list(map(_merged, groups.values()))


def _merged(group: Sequence[Finding]) -> Finding:
    first, *others = group
    known = {each.identity for each in first.locations}
    locations = list(first.locations)
    for site in (site for each in others for site in each.locations):
        if site.identity not in known:
            known.add(site.identity)
            locations.append(site)
    causes = tuple(dict.fromkeys(cause for each in group for cause in each.causes))
    whole = replace(reduce(_together, group), locations=tuple(locations), causes=causes)
    return replace(whole, advice=_advice(group)) if others else whole


def _advice(group: Sequence[Finding]) -> str:
    """Each clause once, whatever lines it names."""
    clauses: dict[str, str] = {}
    for clause in (clause for each in group for clause in each.advice.split("; ")):
        clauses.setdefault(re.sub(r"\d+", "", clause), clause)
    return "; ".join(clauses.values())

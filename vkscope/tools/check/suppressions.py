"""Suppression files. After a line `vkscope-suppressions 1`, each line is a rule:

    KIND [at FILE[:LINE]] [matching TEXT]

Words are quoted as in a shell, and `#` starts a comment. In a pattern only `*` is special.
"""

from __future__ import annotations

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from vkscope.tools.check.findings import Finding, Kind, Site

HEADER = ("vkscope-suppressions", "1")


class SuppressionError(Exception):
    pass


@dataclass(frozen=True)
class Rule:
    kind: Kind | None  # None is any
    file: str | None = None
    line: int | None = None
    text: str | None = None

    def covers(self, finding: Finding) -> bool:
        texts = [finding.message, finding.context]
        texts += [text for each in finding.locations for text in (each.text, each.actor)]
        return (
            self.kind in (None, finding.kind)
            and (self.file is None or any(map(self._is_at, finding.locations)))
            and (self.text is None or any(_fits(f"*{self.text}*", each) for each in texts))
        )

    def _is_at(self, site: Site) -> bool:
        is_there = site.file and _fits(f"*/{self.file}", f"//{site.file}")
        return bool(is_there) and self.line in (None, site.line)


def unsuppressed(findings: Sequence[Finding], rules: Sequence[Rule]) -> list[Finding]:
    return [each for each in findings if not any(rule.covers(each) for rule in rules)]


def read(path: Path) -> list[Rule]:
    """Raises SuppressionError, which names the line."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except (OSError, UnicodeError) as error:
        reason = error.strerror if isinstance(error, OSError) else "it is not UTF-8"
        raise SuppressionError(f"cannot read {path}: {reason}") from None
    rules: list[Rule] = []
    has_header = False
    for number, line in enumerate(lines, 1):
        try:
            words = shlex.split(line, comments=True)
            if words and has_header:
                rules.append(_rule(words))
            elif words and not (has_header := tuple(words) == HEADER):
                raise ValueError(f"the file must start with {' '.join(HEADER)!r}, not {line!r}")
        except ValueError as error:
            raise SuppressionError(f"{path}:{number}: {error}") from None
    return rules


def _rule(words: list[str]) -> Rule:
    kind = None if words[0] == "*" else Kind.named(words[0])
    clauses = dict(zip(words[1::2], words[2::2], strict=False))
    if 2 * len(clauses) != len(words) - 1 or not clauses.keys() <= {"at", "matching"}:
        raise ValueError(
            "expected KIND [at FILE[:LINE]] [matching TEXT], with quotes around spaces"
        )
    file, line = clauses.get("at"), None
    if file and (place := re.fullmatch(r"(.*):(\d+)", file)):
        file, line = place[1], int(place[2])
    return Rule(kind, file, line, clauses.get("matching"))


def _fits(pattern: str, text: str) -> bool:
    """`fnmatch` does not backtrack over many stars. Its other wildcards are quoted."""
    return fnmatchcase(text, re.sub(r"[?\[]", r"[\g<0>]", pattern))

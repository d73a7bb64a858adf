"""The words and ratios that the terminal and the page both show."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby
from pathlib import PurePath

import vkscope
from vkscope.tools import languages
from vkscope.tools.profile.merging import Record, total

RATIOS = ("lane use", "divergent", "coalesced", "bank passes")
KINDS = ("load", "store", "atomic")
_MOST_NAMES = 4
_TELLING = re.compile(r"GLSL\.|Op(F(Add|Mul|Div)|.*Dot|Atomic|Image|Group|Matrix|ControlBarrier)")

Counts = Mapping[str, int]


@dataclass(frozen=True)
class Row:
    """A line of a listing."""

    place: str
    text: str
    counts: Counts


def executed(counts: Counts) -> int:
    return counts.get("executed", 0)


def percent(part: int, whole: int) -> str:
    """Only all is 100%, and only none is 0%."""
    if not whole:
        return ""
    if part in (0, whole):
        return f"{part / whole:.0%}"
    text = f"{part / whole:.1%}"
    return {"0.0%": "<0.1%", "100.0%": ">99.9%"}.get(text, text)


def ratios(counts: Counts, kernel: Record) -> list[str]:
    """In the order of RATIOS. One that does not apply is empty."""
    ideal_passes = counts.get("ideal_bank_passes", 0)
    return [
        percent(executed(counts), counts.get("issued", 0) * kernel["subgroup_size"]),
        percent(counts.get("divergent", 0), counts.get("branches", 0)),
        percent(counts.get("ideal_sectors", 0), counts.get("sectors", 0)),
        f"{counts['bank_passes'] / ideal_passes:.2f}x" if ideal_passes else "",
    ]


def traffic(counts: Counts) -> Iterator[tuple[str, list[int]]]:
    """The bytes of each of KINDS, for each segment that has any."""
    for segment in vkscope.Segment:
        moved = [counts.get(f"{segment}_{kind}_bytes".replace("-", "_"), 0) for kind in KINDS]
        if any(moved):
            yield segment.value, moved


def _some(names: list[str]) -> str:
    """Names that differ only in a number at the end say no more than one of them."""
    stems = (re.sub(r"_\d+$", "", name) for name in names if not name.startswith("%"))
    named = list(dict.fromkeys(stems))
    return ", ".join(named[:_MOST_NAMES]) + ", ..." * (len(named) > _MOST_NAMES)


def _traits(kernel: Record) -> str:
    """Of a module with no names: its hash, and what it does most besides addressing and control."""
    telling = [x["opcode"] for x in kernel["opcodes"] if _TELLING.match(x["opcode"])]
    return " ".join([f"SPIR-V {kernel['sha256'][:8]}", *telling[:3]])


def title(kernel: Record) -> str:
    """Its name; or else its number, with the most telling names that its module has."""
    stage = "" if kernel["stage"] == "compute" else f" ({kernel['stage']})"
    if kernel["name"]:
        return f"{kernel['name']}{stage}"
    entry_point = "" if kernel["entry_point"] == "main" else kernel["entry_point"]
    files = (PurePath(each["file"]).name for each in kernel["instructions"] if each["file"])
    hint = entry_point or next(files, "") or _some(kernel["bindings"]) or _traits(kernel)
    return f"pipeline {kernel['pipelines'][0]}{stage}: {hint}"


def details(kernel: Record) -> str:
    facts = {
        "dispatches": f"{kernel['dispatches']:,}",
        "invocations": f"{kernel['invocations']:,}",
        "local size": "x".join(map(str, kernel["local_size"])) * (kernel["stage"] == "compute"),
        "SPIR-V": kernel["sha256"][:8],
        "binds": _some(kernel["bindings"]),
        "calls": _some(kernel["functions"][1:]),
    }
    return "; ".join(f"{name} {fact}" for name, fact in facts.items() if fact)


def source_listings(kernel: Record) -> dict[str, list[Row]]:
    """Each file that was executed. Without its text, only the lines that were."""
    files: dict[str, dict[int, Counts]] = {}
    for each in kernel["lines"]:
        files.setdefault(each["file"], {})[each["line"]] = each["counts"]
    listings = {}
    for file, counts in files.items():
        source = kernel["sources"].get(file)
        texts = dict(enumerate(re.split(r"\r?\n", source.rstrip()), 1)) if source else {}
        listings[file] = [
            Row(str(line), texts.get(line, "").expandtabs(4), counts.get(line, {}))
            for line in sorted({*texts, *counts})
        ]
    return listings


def without_a_line(kernel: Record) -> list[Row]:
    """One row for all that `source_listings` leaves out, if it has anything and leaves any."""
    rest = Counter[str](kernel["counts"]) - Counter(total(kernel["lines"]))
    return [Row("", "(no source line)", rest)] if kernel["lines"] and executed(rest) else []


def missing_switch(kernel: Record) -> str:
    has_lines = any(each["line"] for each in kernel["instructions"])
    return "" if has_lines else languages.switch_for_lines(kernel.get("language", ""))


def _blocks(kernel: Record) -> Iterator[tuple[str, list[Record]]]:
    for (function, label), block in groupby(
        kernel["instructions"], lambda each: (each["function"], each["block"])
    ):
        yield f"{function}: block %{label}", list(block)


def disassembly(kernel: Record) -> list[Row]:
    rows = []
    for heading, block in _blocks(kernel):
        if any(each["counts"] for each in block):
            rows.append(Row("", heading, {}))
            rows += [Row(str(x["line"] or ""), f"  {x['text']}", x["counts"]) for x in block]
    return rows


def _commonest(block: list[Record]) -> str:
    opcodes = Counter(each["opcode"] for each in block).most_common(_MOST_NAMES)
    return ", ".join(f"{count} {opcode}" for opcode, count in opcodes)


def hot_spots(kernel: Record) -> list[Row]:
    """Source lines, or else blocks, hottest first."""
    rows = [
        Row(f"{PurePath(file).name}:{row.place}", row.text.strip(), row.counts)
        for file, listing in source_listings(kernel).items()
        for row in listing
    ]
    rows += without_a_line(kernel)
    rows = rows or [Row(heading, _commonest(x), total(x)) for heading, x in _blocks(kernel)]
    return sorted((x for x in rows if x.counts), key=lambda row: -executed(row.counts))

"""A profile as one HTML page, with no script and nothing to fetch. All text goes through `_tag`."""

import html
import shlex
from collections.abc import Iterable, Sequence
from importlib.resources import files

from vkscope.tools.profile import figures
from vkscope.tools.profile.figures import Row, executed
from vkscope.tools.profile.merging import Record
from vkscope.tools.text import escaped

_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_OPEN_KERNELS = 3
_HOT_SPOTS = 8
_ONE_SCREEN = 40  # lines of a listing
_LEGEND = {
    "executed": "SPIR-V instructions, counted once for each invocation that ran them.",
    "lane use": "How full the subgroups were that ran them.",
    "divergent": "Conditional branches at which a subgroup's lanes went different ways.",
    "coalesced": "The fewest {sector_bytes}-byte sectors that could hold what each subgroup asked "
    "of a buffer, over those that it touched.",
    "bank passes": "Passes over {banks} banks of {bank_bytes} bytes that shared memory took, over "
    "the fewest possible. 1.00x is free of conflicts.",
}


class _Markup(str):
    pass


def _tag(element: str, *children: str, **attributes: str) -> _Markup:
    pairs = "".join(f' {name.rstrip("_")}="{html.escape(x)}"' for name, x in attributes.items())
    inside = "".join(x if isinstance(x, _Markup) else html.escape(escaped(x, 4)) for x in children)
    return _Markup(f"<{element}{pairs}>{inside}</{element}>")


def _table(headings: Sequence[str], rows: Iterable[_Markup], kind: str) -> _Markup:
    head = _tag("thead", _tag("tr", *(_tag("th", each) for each in headings)))
    return _tag("div", _tag("table", head, _tag("tbody", *rows), class_=kind), class_="scroll")


def _row(cells: Iterable[str], heat: float = 0) -> _Markup:
    style = {"style": f"--heat:{heat:.3f}"} if heat else {}
    return _tag("tr", *(_tag("td", each) for each in cells), **style)


def _heat_map(rows: Sequence[tuple[Row, Record]], whole: int, *headings: str) -> _Markup:
    hottest = max((executed(row.counts) for row, _ in rows), default=0) or 1
    lines = []
    for row, kernel in rows:
        count = executed(row.counts)
        amounts = [figures.percent(count, whole), f"{count:,}"] if count else ["", ""]
        cells = [*amounts, *figures.ratios(row.counts, kernel), row.place, row.text]
        # The root keeps a line that has a hundredth of the heat visible.
        lines.append(_row(cells, (count / hottest) ** 0.5))
    return _table(["share", "executed", *figures.RATIOS, *headings], lines, "heat")


def _fold(heading: str, *children: str, is_open: bool, **attributes: str) -> _Markup:
    state = {"open": ""} if is_open else {}
    return _tag("details", _tag("summary", heading), *children, **state, **attributes)


def _kernel(number: int, kernel: Record) -> _Markup:
    whole = executed(kernel["counts"])

    def listing(heading: str, rows: list[Row], is_open: bool, *headings: str) -> _Markup:
        table = _heat_map([(row, kernel) for row in rows], whole, *headings)
        return _fold(heading, table, is_open=is_open)

    sources = figures.source_listings(kernel)
    for rows in list(sources.values())[-1:]:
        rows += figures.without_a_line(kernel)
    switch = figures.missing_switch(kernel)
    has_text = not kernel["sources"].keys().isdisjoint(sources)
    is_short = has_text and sum(map(len, sources.values())) <= _ONE_SCREEN
    spots = figures.hot_spots(kernel)
    traffic = [
        _row([segment, *(f"{count:,}" if count else "" for count in moved)])
        for segment, moved in figures.traffic(kernel["counts"])
    ]
    opcodes = [Row("", each["opcode"], each["counts"]) for each in kernel["opcodes"]]
    return _fold(
        _tag("h2", f"{number}. {figures.title(kernel)}"),
        _tag("p", figures.details(kernel), id=f"kernel-{number}"),
        *([_tag("p", switch)] if switch else []),
        _table(["bytes moved", *figures.KINDS], traffic, "traffic"),
        *([] if is_short else [listing("Hot spots", spots[:_HOT_SPOTS], True, "", "")]),
        *(listing(file or "source", rows, True, "line", "") for file, rows in sources.items()),
        listing("Disassembly", figures.disassembly(kernel), not has_text, "line", ""),
        listing("Opcodes", opcodes, False, "", "opcode"),
        is_open=number <= _OPEN_KERNELS,
        class_="kernel",
    )


def render(profile: Record) -> str:
    kernels, command = list(enumerate(profile["kernels"], 1)), shlex.join(profile["command"])
    whole, status = executed(profile["counts"]), profile["status"]
    overview = [
        (Row(str(n), _tag("a", figures.title(x), href=f"#kernel-{n}"), x["counts"]), x)
        for n, x in kernels
    ]
    ending = f"was ended by signal {-status}" if status < 0 else f"exited with status {status}"
    head = _tag(
        "head",
        _Markup(
            f'<meta charset="utf-8"><meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        ),
        _Markup('<meta name="viewport" content="width=device-width">'),
        _tag("title", f"vkscope profile: {command}"),
        _tag("style", _Markup(files(__package__).joinpath("page.css").read_text())),
    )
    legend = [
        part
        for term, meaning in _LEGEND.items()
        for part in (_tag("dt", term), _tag("dd", meaning.format(**profile["model"])))
    ]
    covered = ", ".join(f"{name}: {n:,}" for name, n in profile.get("coverage", {}).items())
    body = _tag(
        "body",
        _tag("h1", "vkscope profile"),
        _tag("p", _tag("code", command), f" executed {whole:,} instructions and {ending}."),
        *(_tag("p", _tag("strong", "Incomplete: "), x) for x in profile.get("incomplete", ())),
        _heat_map(overview, whole, "", "kernel"),
        _tag("dl", *legend),
        *(_kernel(*each) for each in kernels),
        _tag("p", f"This covers {covered}." if covered else ""),
    )
    return f"<!doctype html>\n{_tag('html', head, body, lang='en')}\n"

"""A profile's summary as plain lines. Users' text comes last on each, so that columns stay put."""

from collections.abc import Iterator, Sequence

from vkscope.tools.profile import figures
from vkscope.tools.profile.figures import Row, executed
from vkscope.tools.profile.merging import Record

_MOST_KERNELS = 10
_MOST_DETAILED = 3
_MOST_ROWS = 5
_LONGEST_TEXT = 100


def _table(rows: Sequence[tuple[Row, Record]], whole: int, heading: str) -> Iterator[str]:
    cells = [["share", "executed", *figures.RATIOS]]
    for row, kernel in rows:
        count = executed(row.counts)
        ratios = [each or "-" for each in figures.ratios(row.counts, kernel)]
        cells.append([figures.percent(count, whole), f"{count:,}", *ratios])
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    texts = [heading, *(f"{row.place}  {row.text}".strip()[:_LONGEST_TEXT] for row, _ in rows)]
    for line, text in zip(cells, texts, strict=True):
        yield "  ".join(["", *map(str.rjust, line, widths), text])


def _detail(kernel: Record) -> Iterator[str]:
    whole = executed(kernel["counts"])
    yield from ("", figures.title(kernel), f"  {figures.details(kernel)}")
    if switch := figures.missing_switch(kernel):
        yield f"  {switch}"
    opcodes = [
        f"{each['opcode']} {figures.percent(executed(each['counts']), whole)}"
        for each in kernel["opcodes"][:_MOST_ROWS]
    ]
    yield f"  {', '.join(opcodes)}"
    for segment, moved in figures.traffic(kernel["counts"]):
        kinds = [f"{kind} {n:,}" for kind, n in zip(figures.KINDS, moved, strict=True) if n]
        yield f"  {segment} bytes: {', '.join(kinds)}"
    yield from _table([(x, kernel) for x in figures.hot_spots(kernel)[:_MOST_ROWS]], whole, "where")


def summary(profile: Record) -> Iterator[str]:
    kernels = profile["kernels"]
    rows = [(Row(figures.title(x), "", x["counts"]), x) for x in kernels[:_MOST_KERNELS]]
    yield from _table(rows, executed(profile["counts"]), "kernel")
    if more := len(kernels) - len(rows):
        yield f"  and {more} more, which --json and --html have"
    for kernel in kernels[:_MOST_DETAILED]:
        yield from _detail(kernel)

"""What the application did to one allocation through its pointer, since the last look.

The allocation is mapped twice, so the page table of the application's view shows only the
application's accesses. The shadow then narrows its stores down to words.

The device's writes are never taken for the application's. A running command claims the bytes
that it may change before it changes them, claimed bytes are not compared until the claim ends,
and by then what the device wrote is in the shadow.

Not thread-safe: the caller holds the plugins' lock.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vkscope.runtime.base import messages
from vkscope.runtime.base.pages import PAGE_SIZE, Pages
from vkscope.runtime.resources.memory.tracking.page_table import (
    AccessedPages,
    PageTable,
    best_page_table,
)
from vkscope.runtime.resources.memory.tracking.shadow import LONGEST_STORE, WORD, Shadow
from vkscope.runtime.resources.memory.tracking.spans import Span, Spans

_say_once = functools.cache(messages.say)


def _say_untracked(reason: object) -> None:
    _say_once(
        f"no page tracking ({reason}): plugins see no loads through mapped pointers, "
        "and only those stores that change a value"
    )


def choose_page_table(*, enabled: bool) -> PageTable | None:
    """The best on offer. Says once what plugins will not see with it."""
    if not enabled:
        _say_untracked("it is turned off")
        return None
    try:
        table = best_page_table()
    except OSError as error:
        _say_untracked(error)
        return None
    if not table.sees_stores:
        _say_once(
            "no asynchronous write protection here: plugins see a store through a mapped pointer "
            f"that changes no value as a load, and loads to {table.granularity >> 10} KiB"
        )
    return table


@dataclass(frozen=True)
class Access:
    span: Span
    granularity: int
    stored: bytes | None = None  # None for a load.


class Tracker:
    def __init__(self, data: NDArray[np.uint8], host_pages: Pages, table: PageTable | None) -> None:
        self._shadow = Shadow(data)
        self._pages = host_pages
        self._table = table
        self._mapped: Span | None = None
        self._used = Spans()  # Written or mapped at some time, so no longer to be filled.
        self._shadowed = Spans()  # Where the shadow is up to date but for the host's stores.
        self._suspect = Spans()  # Where the host may have stored, still to be compared.
        self._overwritten = Spans()  # What the device has written since the last look.
        self._claims: dict[object, Spans] = {}

    @property
    def sees_stores(self) -> bool:
        """Even those that change no value."""
        return bool(self._table and self._table.sees_stores)

    @property
    def is_behind(self) -> bool:
        """Whether a claim kept the last look from bytes where the host may have stored."""
        return bool(self._suspect)

    def map(self, span: Span) -> None:
        self._mapped = span
        # A running command may be writing what it has claimed, so that cannot be filled.
        fresh = Spans([span]).without(self._used, *self._claims.values())
        for part in fresh:
            self._shadow.fill(part)
        for part in Spans([span]).without(fresh, self._shadowed):
            self._shadow.remember(part)
        self._used.add(span)
        self._shadowed.add(span)
        self._overwritten = Spans()
        if self._table and span.start < span.end:
            try:
                self._table.watch(self._pages, span)
            except OSError as error:
                self._lose_table(error)

    def unmap(self) -> None:
        self._mapped = None

    def claim(self, claimant: object, span: Span) -> None:
        self._claims.setdefault(claimant, Spans()).add(span)

    def end_claims(self, claimant: object) -> None:
        self._claims.pop(claimant, None)

    def device_wrote(self, span: Span) -> None:
        self._used.add(span)
        self._suspect.remove(span)
        # What is not mapped is copied at the next map, if there ever is one.
        self._shadowed.remove(span)
        if self._mapped:
            for part in Spans([span]).within(self._mapped):
                self._shadow.remember(part)
                self._shadowed.add(part)
                self._overwritten.add(part)

    def look(self) -> Iterator[Access]:
        """Stores in address order, then loads. The caller must exhaust this."""
        touches = self._touches()
        written = touches.written if touches else None
        if self._mapped:
            for span in [self._mapped] if written is None else written:
                self._suspect.add(span)
        comparable = self._suspect.without(*self._claims.values())
        self._suspect = self._suspect.without(comparable)
        changed_pages = Spans()
        for span in comparable:
            for change in self._shadow.changes(span):
                yield Access(change, WORD, self._shadow.take(change))
                changed_pages.add(change.rounded_out(PAGE_SIZE))
        if touches and self._table:
            if written:
                # Stores of the values already there: only their page is known.
                for span in written.without(changed_pages, self._suspect, self._overwritten):
                    for piece in span.pieces(LONGEST_STORE):
                        yield Access(piece, PAGE_SIZE, self._shadow.take(piece))
            stored = [changed_pages, self._suspect] if written is None else [written]
            for span in touches.present.without(*stored):
                yield Access(span, self._table.granularity)
        self._overwritten = Spans()

    def release(self) -> None:
        self._shadow.release()

    def _touches(self) -> AccessedPages | None:
        if self._table and self._mapped:
            try:
                return self._table.collect(self._pages, self._mapped)
            except OSError as error:
                self._lose_table(error)
        return None

    def _lose_table(self, error: OSError) -> None:
        self._table = None
        _say_untracked(f"{error.strerror}; the application may have locked its memory")

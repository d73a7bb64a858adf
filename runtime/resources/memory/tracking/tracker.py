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

import numpy as np
from numpy.typing import NDArray

from vkscope.runtime.base import messages
from vkscope.runtime.base.frozen import frozen
from vkscope.runtime.base.pages import PAGE_SIZE, Pages
from vkscope.runtime.base.spans import Spans
from vkscope.runtime.resources.memory.tracking.page_table import (
    AccessedPages,
    PageTable,
    best_page_table,
)
from vkscope.runtime.resources.memory.tracking.shadow import Shadow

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


@frozen
class Accesses:
    """What one look found, as offsets."""

    changed: Spans  # stores, to the word
    unchanged: Spans  # pages whose stores were all of the values already there
    hidden: Spans  # pages with stores that cannot be told from the device's writes
    loaded: Spans
    load_granularity: int
    # False if they may be older than the last look, which a claim kept from some of them.
    are_recent: bool


class Tracker:
    def __init__(self, data: NDArray[np.uint8], host_pages: Pages, table: PageTable | None) -> None:
        self.shadow = Shadow(data)
        self._pages = host_pages
        self._table = table
        self._mapped = self._mapped_pages = Spans()
        self._used = Spans()  # Written or mapped at some time, so no longer to be filled.
        self._shadowed = Spans()  # Where the shadow is up to date but for the host's stores.
        self._suspect = Spans()  # Where the host may have stored, still to be compared.
        self._hidden = Spans()  # What was suspect until the device wrote it.
        self._overwritten = Spans()  # What the device has written since the last look.
        self._claims: dict[object, list[Spans]] = {}

    @property
    def sees_stores(self) -> bool:
        """Even those that change no value."""
        return bool(self._table and self._table.sees_stores)

    def map(self, span: Spans) -> None:
        self._mapped, self._mapped_pages = span, span.rounded_out(PAGE_SIZE)
        # A running command may be writing what it has claimed, so that cannot be filled.
        fresh = span - self._used - self._claimed()
        self.shadow.fill(fresh)
        self.shadow.remember(span - fresh - self._shadowed)
        self._used |= span
        self._shadowed |= span
        self._overwritten = Spans()
        if self._table and span:
            try:
                self._table.watch(self._pages, self._mapped_pages)
            except OSError as error:
                self._lose_table(error)

    def unmap(self) -> None:
        self._mapped = Spans()

    def claim(self, claimant: object, span: Spans) -> None:
        self._claims.setdefault(claimant, []).append(span)

    def end_claims(self, claimant: object) -> None:
        self._claims.pop(claimant, None)

    def device_wrote(self, spans: Spans) -> None:
        if self._suspect:
            self._hidden |= self._suspect & spans
            self._suspect -= spans
        if not self._mapped.covers(spans.start, spans.end - spans.start):
            self._used |= spans
            # What is not mapped is copied at the next map, if there ever is one.
            self._shadowed -= spans - self._mapped
            spans &= self._mapped
        self.shadow.remember(spans)
        self._overwritten |= spans

    def look(self) -> Accesses | None:
        are_recent, touches = not self._suspect, self._touches()
        overwritten, self._overwritten = self._overwritten, Spans()
        if self.sees_stores and not (touches or self._suspect or self._hidden):
            return None
        written = touches.written & self._mapped if touches and touches.written else Spans()
        suspect = self._suspect | (written if self.sees_stores else self._mapped)
        self._suspect = suspect & self._claimed()
        changed = self.shadow.update(suspect - self._suspect)
        stored = changed.rounded_out(PAGE_SIZE) | self._suspect
        hidden, self._hidden = self._hidden | (written & overwritten), Spans()
        present = touches.present & self._mapped if touches else Spans()
        return Accesses(
            changed,
            unchanged=written - stored - overwritten,
            hidden=hidden if self.sees_stores else Spans(),
            loaded=present - (written if self.sees_stores else stored),
            load_granularity=self._table.granularity if self._table else PAGE_SIZE,
            are_recent=are_recent,
        )

    def _claimed(self) -> Spans:
        return Spans.union(span for spans in self._claims.values() for span in spans)

    def _touches(self) -> AccessedPages | None:
        if self._table and self._mapped:
            try:
                return self._table.collect(self._pages, self._mapped_pages)
            except OSError as error:
                self._lose_table(error)
        return None

    def _lose_table(self, error: OSError) -> None:
        self._table = None
        _say_untracked(f"{error.strerror}; the application may have locked its memory")

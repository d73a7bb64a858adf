"""Query pools. A query is unavailable, or holds one integer."""

import enum
import sys
from collections.abc import Iterator

from vkscope.runtime.base.errors import InvalidUsageError
from vkscope.runtime.base.frozen import frozen
from vkscope.runtime.base.named import Named


class ResultFlags(enum.IntFlag):
    WIDE = 1
    WAIT = 2
    WITH_AVAILABILITY = 4
    PARTIAL = 8


class QueryPool(Named):
    kind = "query pool"

    def __init__(self, count: int) -> None:
        super().__init__()
        self.count = count
        self.values: dict[int, int] = {}  # of the available queries


@frozen
class Queries:
    """Consecutive queries, all within their pool."""

    pool: QueryPool
    first: int
    count: int = 1

    def __post_init__(self) -> None:
        if self.first + self.count > self.pool.count:
            raise InvalidUsageError(
                f"query {self.first + self.count - 1} is outside {self.pool}, "
                f"which has {self.pool.count}"
            )

    def __iter__(self) -> Iterator[int]:
        return iter(range(self.first, self.first + self.count))

    def available(self) -> bool:
        return all(query in self.pool.values for query in self)

    def reset(self) -> None:
        for query in self:
            self.pool.values.pop(query, None)

    def finish(self, value: int) -> None:
        self.pool.values.update(dict.fromkeys(self, value))


@frozen
class Results:
    """How the results of some queries are laid out in the application's memory."""

    queries: Queries
    stride: int
    flags: ResultFlags

    @property
    def size(self) -> int:
        if not self.queries.count:
            return 0
        words = 2 if ResultFlags.WITH_AVAILABILITY in self.flags else 1
        return (self.queries.count - 1) * self.stride + words * self._width

    def words(self) -> Iterator[tuple[int, bytes]]:
        """Each word to write, after its offset. An unavailable result is left as it was."""
        for index, query in enumerate(self.queries):
            value = self.queries.pool.values.get(query)
            if value is not None or ResultFlags.PARTIAL in self.flags:
                yield index * self.stride, self._word(value or 0)
            if ResultFlags.WITH_AVAILABILITY in self.flags:
                yield index * self.stride + self._width, self._word(value is not None)

    @property
    def _width(self) -> int:
        return 8 if ResultFlags.WIDE in self.flags else 4

    def _word(self, value: int) -> bytes:
        return (value % (1 << 8 * self._width)).to_bytes(self._width, sys.byteorder)

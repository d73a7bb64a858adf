"""The words of a script, a statement at a time, for both languages.

A statement is a line without its `#` comment, joined to the next if it ends in a backslash. Commas
and parentheses separate words as spaces do. Parsers raise a bare `Failure`; `blamed` adds where.
"""

import re
from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Self, TypeVar

from vkscope.cts_subset.verdicts import Failure

T = TypeVar("T")

# A comma between digits stays in its word, so that a decimal comma is refused and not misread.
WORD = re.compile(r"(?:[^\s,()]|(?<=\d),(?=\d))+")
INTEGER = re.compile(r"[-+]?(0[xX][0-9a-fA-F]{1,32}|[0-9]{1,40})")
LISTED_CHOICES = 8


class LocatedFailure(Failure):
    """Its message begins with the file and line."""


@dataclass(frozen=True)
class Location:
    path: Path
    line: int

    def error(self, message: object) -> LocatedFailure:
        return LocatedFailure(f"{self.path}:{self.line}: {message}")


@contextmanager
def blaming(where: Callable[[], Location]) -> Iterator[None]:
    try:
        yield
    except LocatedFailure:
        raise
    except Failure as failure:
        raise where().error(failure) from None
    except OSError as error:
        raise where().error(f"cannot read {error.filename}: {error.strerror}") from None


def quoted(word: str) -> str:
    return repr(word[:60]) if word else "the end of the line"


def parse_number(word: str) -> int | float:
    if INTEGER.fullmatch(word):
        # Only a float remembers the sign of zero.
        return int(word, 16 if "x" in word.lower() else 10) or (-0.0 if word[0] == "-" else 0)
    try:
        return float(word)
    except ValueError:
        raise Failure(f"expected a number, found {quoted(word)}") from None


def read_text(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig", errors="replace")


class Reader:
    def __init__(self, path: Path, text: str) -> None:
        self.path = path
        self._lines = text.split("\n")
        self._consumed = 0
        self._words: deque[tuple[str, int]] = deque()
        self._line = 1

    @classmethod
    def open(cls, path: Path) -> Self:
        with blaming(lambda: Location(path, 1)):
            text = read_text(path)
            if "\0" in text:
                raise Failure("this is not UTF-8 text")
        return cls(path, text)

    @property
    def location(self) -> Location:
        """Of the last word taken."""
        return Location(self.path, self._line)

    @contextmanager
    def blamed(self) -> Iterator[None]:
        with blaming(lambda: self.location):
            yield

    def advance(self) -> bool:
        """Finish this statement and start the next. False at the end of the file."""
        if self._words:
            raise Failure(f"unexpected {quoted(self.word())}")
        continued = False
        while (continued or not self._words) and self._consumed < len(self._lines):
            text = self._lines[self._consumed].partition("#")[0].rstrip()
            self._consumed += 1
            continued = text.endswith("\\")
            words = WORD.findall(text.removesuffix("\\"))
            self._words.extend((word, self._consumed) for word in words)
        if self._words:
            self._line = self._words[0][1]
        return bool(self._words)

    def peek(self) -> str:
        """The statement's next word; empty at its end."""
        return self._words[0][0] if self._words else ""

    def word(self, what: str = "a name") -> str:
        if not self._words:
            raise Failure(f"expected {what}, found the end of the line")
        word, self._line = self._words.popleft()
        return word

    def accept(self, keyword: str) -> bool:
        return self.peek() == keyword and bool(self.word())

    def keyword(self, *choices: str) -> str:
        return self.one_of(choices)

    def one_of(self, choices: Collection[str], what: str = "") -> str:
        """`what` describes the choices when they are too many to list, or the script's own."""
        if not what and len(choices) <= LISTED_CHOICES:
            what = " or ".join(choices)
        word = self.word(what or "a keyword")
        if word in choices:
            return word
        similar = get_close_matches(word, choices, 1) or get_close_matches(word.upper(), choices, 1)
        hint = f"; did you mean {similar[0]}?" if similar and similar[0] not in what else ""
        raise Failure(f"expected {what or 'a keyword'}, found {quoted(word)}{hint}")

    def choose(self, choices: Mapping[str, T], what: str = "") -> T:
        return choices[self.one_of(choices, what)]

    def number(self) -> int | float:
        return parse_number(self.word("a number"))

    def integer(self, least: int = 0, most: int = 2**32 - 1) -> int:
        value = self.number()
        if not isinstance(value, int) or not least <= value <= most:
            raise Failure(f"expected an integer from {least} to {most}, found {value}")
        return value

    def integer_after(self, keyword: str, least: int = 0) -> int:
        self.keyword(keyword)
        return self.integer(least)

    def at_number(self) -> bool:
        return bool(re.match(r"[-+.\d]", self.peek()))

    def rest(self) -> Iterator[str]:
        """The statement's remaining words."""
        while self._words:
            yield self.word()

    def block(self) -> Iterator[None]:
        """Yield while there is a word to take before `END`, moving on through the statements."""
        start = self.location
        while self.peek() or self.advance():
            if self.accept("END"):
                return
            yield
        raise start.error("this block has no END")

    def statements(self) -> Iterator[None]:
        """Yield at the start of each statement before `END`."""
        start = self.location
        while self.advance():
            if self.accept("END"):
                return
            yield
        raise start.error("this block has no END")

    def text_until(self, last: re.Pattern[str]) -> tuple[str, Location]:
        """The following lines as they are, up to one that matches, and where they start."""
        if self._words:
            self.advance()
        first = self._consumed
        while self._consumed < len(self._lines) and not last.match(self._lines[self._consumed]):
            self._consumed += 1
        text = "".join(f"{line}\n" for line in self._lines[first : self._consumed])
        return text, Location(self.path, first + 1)

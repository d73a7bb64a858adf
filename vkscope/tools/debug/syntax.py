"""Parses GLSL-like expressions into trees. Nothing here, or later, runs the user's text."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import lru_cache

from vkscope.tools.debug import CommandError

_NUMBER = r"0[xX][\da-fA-F]+[uUi]?|\d+i|(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?[uUfF]?"
_NAME = r"\w+|'[^']+'"  # as in gdb, quotes make a name of anything
_TOKEN = re.compile(rf"{_NUMBER}|{_NAME}|[<>=!]=|&&|\|\||<<|>>|\S")
_LEVELS = ("||", "&&", "|", "^", "&", "== !=", "< <= > >=", "<< >>", "@", "+ -", "* / %")
_PRECEDENCE = {each: n for n, level in enumerate(_LEVELS, 1) for each in level.split()}
_MOST_TOKENS = 200  # which bounds the recursion


@dataclass(frozen=True)
class Node:
    kind: str  # "number", "name", "id", "member", "index", "call", "unary" or "binary"
    text: str
    operands: tuple[Node, ...] = ()


class _Parser:
    def __init__(self, text: str) -> None:
        self._text = text
        self._tokens = ["", *reversed(_TOKEN.findall(text))]
        if len(self._tokens) > _MOST_TOKENS:
            raise CommandError(f"An expression can have at most {_MOST_TOKENS} tokens.")

    def _accept(self, token: str) -> bool:
        return self._tokens[-1] == token and self._tokens.pop() == token

    def expect(self, pattern: str, what: str) -> str:
        if not re.fullmatch(pattern, token := self._tokens[-1]):
            found = f'"{token}"' if token else "the end"
            raise CommandError(f'Expected {what} at {found} in "{self._text}".')
        return self._tokens.pop()

    def expression(self, above: int = 0) -> Node:
        node = self._unary()
        while (level := _PRECEDENCE.get(self._tokens[-1], 0)) > above:
            node = Node("binary", self._tokens.pop(), (node, self.expression(level)))
        return node

    def _unary(self) -> Node:
        if self._tokens[-1] in ("-", "!", "~", "&", "*"):
            return Node("unary", self._tokens.pop(), (self._unary(),))
        node = self._primary()
        while True:
            if self._accept("."):
                node = Node("member", self.expect(_NAME, "a member").strip("'"), (node,))
            elif self._accept("["):
                node = Node("index", "", (node, self.expression()))
                self.expect("]", '"]"')
            else:
                return node

    def _primary(self) -> Node:
        if self._accept("%"):
            return Node("id", self.expect(r"\w+", "an id"))
        if self._accept("("):
            node = self.expression()
        else:
            word = self.expect(rf"{_NUMBER}|{_NAME}", "a value")
            if re.fullmatch(_NUMBER, word):
                return Node("number", word.lower())
            if not self._accept("("):
                return Node("name", word.strip("'"))
            arguments = [self.expression()]
            while self._accept(","):
                arguments.append(self.expression())
            node = Node("call", word, tuple(arguments))
        self.expect(r"\)", '")"')
        return node


def quoted(name: str) -> str:
    return name if name.isidentifier() else f"'{name}'"


@lru_cache(maxsize=256)
def parse(text: str) -> Node:
    parser = _Parser(text)
    node = parser.expression()
    parser.expect("", "an operator")
    return node

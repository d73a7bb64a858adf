"""The code blocks of the README and docs/.

A block's language says how it is run. An indented block is `sh`, and one with no language or with
`text` is output. What cannot run in a test has a comment, with the reason, in the line before it:

    <!-- not run: it installs packages -->
    <!-- not run (pip, ffmpeg): those commands only -->
"""

import re
from dataclasses import dataclass
from itertools import pairwise

from markdown_it import MarkdownIt

from tests import harness

PAGES = [harness.ROOT / "README.md", *sorted(harness.ROOT.glob("docs/*.md"))]
_MARK = re.compile(r"<!-- not run(?: \((.+?)\))?: \S.*-->")


@dataclass(frozen=True)
class Block:
    page: str
    line: int
    language: str
    text: str
    left_out: tuple[str, ...]  # commands, by how they begin

    def __str__(self):
        return f"{self.page}:{self.line}"


def runnable():
    for page in PAGES:
        tokens = MarkdownIt().parse(page.read_text())
        for before, token in pairwise(tokens):
            if token.type not in ("fence", "code_block"):
                continue
            mark = _MARK.match(before.content) if before.type == "html_block" else None
            language = _language(token)
            if language != "text" and not (mark and not mark[1]):
                left_out = tuple(mark[1].split(", ")) if mark else ()
                yield Block(page.name, token.map[0] + 1, language, token.content, left_out)


def _language(token):
    if token.type == "code_block":
        return "sh"
    if token.content.startswith("$ "):
        return "console"
    if token.content.startswith("vkscope-suppressions"):
        return "suppressions"
    return token.info or "text"

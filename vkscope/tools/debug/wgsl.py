"""WGSL's names and scopes, which naga leaves out of a module, read from the source that it holds.

naga gives the line and column at which each statement's expressions begin, and computes them in
order. So the value of a `let` is the last result that comes from within its statement. One that
needs no instruction can only be made of other values that never change.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import vkscope
from vkscope import SourceVariable
from vkscope.tools.debug.meanings import Formula, Meaning, Names

_COMMENT_MARK = re.compile(rb"//[^\n]*|/\*|\*/")
_WORD = rb"[\w\x80-\xff]+"
_TOKEN = re.compile(
    rb"\b(?P<keyword>let|const|override|var|fn)\b\s*(?:<[^>]*>\s*)?(?P<name>%b)|\bfor\b|[{}]"
    % _WORD
)

Place = tuple[int, int]  # a line and a column, in bytes


@dataclass
class _Declaration:
    keyword: str
    name: str
    function: str  # empty outside any
    initializer: str
    start: Place
    end: Place  # of its statement
    scope_end: Place = (1 << 32, 0)


def _without_comments(source: bytes) -> bytes:
    """They become spaces. Block comments nest."""
    text, depth, start, position = bytearray(source), 0, 0, 0
    while mark := _COMMENT_MARK.search(source, position):
        position = mark.end()
        if mark[0] == b"/*":
            start, depth = start if depth else mark.start(), depth + 1
        elif mark[0] == b"*/" and depth:
            depth -= 1
            if not depth:
                text[start:position] = re.sub(rb"[^\n]", b" ", source[start:position])
        elif depth:
            position = mark.start() + 2
        elif mark[0] != b"*/":
            text[mark.start() : position] = b" " * len(mark[0])
    return bytes(text)


@lru_cache(maxsize=16)
def _declarations(source: str) -> list[_Declaration]:
    text = _without_comments(source.encode())

    def place(offset: int) -> Place:
        return text.count(b"\n", 0, offset) + 1, offset - text.rfind(b"\n", 0, offset)

    found: list[_Declaration] = []
    scopes: list[list[_Declaration]] = [[]]
    function, is_in_for = "", False  # whose header shares a scope with its body
    for token in _TOKEN.finditer(text):
        if token["keyword"] == b"fn":
            function = token["name"].decode(errors="replace")
        elif token["keyword"]:
            end = text.find(b";", token.end())
            initializer = text[token.end() : end].partition(b"=")[2].strip()
            words = (x.decode(errors="replace") for x in (*token.groups(), initializer))
            keyword, name, value = words
            owner = function if len(scopes) > 1 else ""
            found.append(
                _Declaration(keyword, name, owner, value, place(token.start()), place(end))
            )
            scopes[-1].append(found[-1])
        elif token[0] == b"}":
            for each in scopes.pop() if len(scopes) > 1 else ():
                each.scope_end = place(token.start())
        else:
            if not is_in_for:
                scopes.append([])
            is_in_for = token[0] == b"for"
    return found


def _place(instruction: vkscope.Instruction) -> Place | None:
    location, column = instruction.location, instruction.column
    return (location.line, column) if location and column else None


def _placed(function: vkscope.Function) -> Iterator[tuple[vkscope.Instruction, Place, Place]]:
    """Each instruction, with the last place known up to it and the first known from it on."""
    pending: list[vkscope.Instruction] = []
    last = (0, 0)
    for each in function.instructions:
        if place := _place(each):
            yield from ((x, last, place) for x in pending)
            yield each, place, place
            pending, last = [], place
        else:
            pending.append(each)
    yield from ((x, last, last) for x in pending)


def _result(let: _Declaration, function: vkscope.Function) -> int | None:
    shader, found = function.shader, None
    for each, before, after in _placed(function):
        if not (each.result_id and shader.is_data(each.result_id)):
            continue
        if _place(each):
            found = each.result_id if let.start <= before <= let.end else found
        elif each.opname == "OpLoad" and before < let.start < after and not found:
            # A `var` that is read by itself has no place.
            is_named = shader.name_of(each.operands[0]) == let.initializer
            found = each.result_id if is_named else None
    return found


@lru_cache(maxsize=64)
def _locals(function: vkscope.Function, source: str) -> list[tuple[_Declaration, int | None]]:
    shader = function.shader
    variables = [x.result_id for x in function.instructions if x.opname == "OpVariable"]
    found: list[tuple[_Declaration, int | None]] = []
    seen: Counter[str] = Counter()
    for each in (x for x in _declarations(source) if x.function == function.name):
        if each.keyword == "var":
            namesakes = [x for x in variables if x and shader.name_of(x) == each.name]
            found += [(each, x) for x in namesakes[seen[each.name] :][:1]]
            seen[each.name] += 1
        else:
            found.append((each, _result(each, function)))
    return found


def names_at(at: vkscope.Instruction, outer: Names) -> tuple[Names, Names] | None:
    """The local names, and `outer` with the module's constants. None if there is no source."""
    function, shader = at.function, at.function.shader
    here = next((x.location for x in function.instructions if x.location), None)
    if not (here and (source := shader.sources.get(here.file))):
        return None
    outer = dict(outer)
    values = {shader.name_of(x): x for each in shader.instructions for x in each.sources}
    for each in (x for x in _declarations(source) if not x.function and x.name not in outer):
        if each.name in values and shader.constant(values[each.name]) is not None:
            outer[each.name] = [SourceVariable(each.name, values[each.name])]
        elif each.keyword == "const":
            outer[each.name] = Formula(each.initializer, {})
    local: Names = {
        shader.name_of(x): [SourceVariable(shader.name_of(x), x)] for x in function.parameters
    }
    before, after = next(places for each, *places in _placed(function) if each is at)
    place = after if at.location else before
    for each, result_id in _locals(function, source):
        if each.end < place <= each.scope_end:
            meaning: Meaning = Formula(each.initializer.removeprefix("&"), dict(local))
            local[each.name] = [SourceVariable(each.name, result_id)] if result_id else meaning
    return local, outer

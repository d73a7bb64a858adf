"""Which source variables are in scope where, by NonSemantic.Shader.DebugInfo.100.

A DebugDeclare or DebugValue binds a variable, or a part of one, to an id. A binding holds at an
instruction if it is the latest on every path there. What cannot be followed is left out.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from enum import IntEnum

from vkscope.runtime.capabilities.limits import MAX_MODULE_BYTES
from vkscope.runtime.compiler.spirv.language import name_in_source
from vkscope.runtime.compiler.spirv.module import Block, Function
from vkscope.runtime.observation.views.reflection import Reflection

_SET = "NonSemantic.Shader.DebugInfo."
_DEREF = 0  # of a DebugOperation
_Bindings = dict[tuple[int, tuple[int, ...]], int]  # from a variable and indices to an id


class _Debug(IntEnum):
    TYPE_COMPOSITE = 10
    GLOBAL_VARIABLE = 18
    LEXICAL_BLOCK = 21
    SCOPE = 23
    LOCAL_VARIABLE = 26
    DECLARE = 28
    VALUE = 29


@dataclass(frozen=True)
class SourceVariable:
    """A variable of the source, or a part of one that an optimiser has split."""

    name: str
    id: int  # of its value, or of a pointer to it
    path: tuple[str | int, ...] = ()  # the members and indices that lead to the part
    is_global: bool = False


class Scopes:
    def __init__(self, shader: Reflection) -> None:
        self._shader, self._module = shader, shader.module
        bodies = (x for each in shader.functions.values() for x in each.instructions())
        everything = [*self._module.declarations, *bodies]
        # An optimiser binds a variable to one of these to say that it has no value left.
        self._undefined = {each.result_id for each in everything if each.opname == "OpUndef"}
        # The operands of each debug instruction, from its number on.
        self._info = {
            each.result_id: each.operands[1:]
            for each in everything
            if each.opname.startswith("OpExtInst")
            and self._module.imports.get(each.operands[0], "").startswith(_SET)
        }
        self._entries: dict[Function, dict[Block, tuple[int, _Bindings]]] = {}

    def at(self, function_id: int, label: int, position: int) -> tuple[SourceVariable, ...]:
        """Innermost first. One that another shadows is left out."""
        found: dict[str, list[SourceVariable]] = {}
        with suppress(LookupError, TypeError, ValueError):
            for parts in (
                self._visible(self._shader.functions[function_id], label, position)
                if self._info
                else ()
            ):
                found.setdefault(parts[0].name, parts)
        return tuple(part for name, parts in found.items() if name for part in parts)

    def _visible(
        self, function: Function, label: int, position: int
    ) -> Iterator[list[SourceVariable]]:
        block, strings = function.blocks[label], self._module.strings
        if function not in self._entries:
            self._entries[function] = self._flow(function)
        entry = self._entries[function].get(block, (0, {}))
        scope, bindings = self._follow(block, *entry, until=position)
        variables: dict[int, list[SourceVariable]] = {}
        for (variable, indices), result_id in bindings.items():
            _, name, declared, *_ = self._info[variable]
            part = SourceVariable(strings[name], result_id, tuple(self._path(declared, indices)))
            variables.setdefault(variable, []).append(part)
        seen = set()
        while scope in self._info and scope not in seen:
            seen.add(scope)
            # Some compilers describe no blocks, so within a scope the latest comes first.
            yield from (variables[x] for x in reversed(variables) if self._info[x][6] == scope)
            scope = self._info[scope][4] if self._info[scope][0] == _Debug.LEXICAL_BLOCK else 0
        for number, *operands in self._info.values():
            if number == _Debug.GLOBAL_VARIABLE and self._has_value(operands[7]):
                own = name_in_source(strings[operands[0]])
                yield [SourceVariable(own, operands[7], is_global=True)]

    def _has_value(self, result_id: int) -> bool:
        return result_id in self._shader.symbols or self._shader.constant(result_id) is not None

    def _path(self, declared: int, indices: tuple[int, ...]) -> Iterator[str | int]:
        for index in indices:
            number, *operands = self._info[declared]
            if number == _Debug.TYPE_COMPOSITE:
                _, name, declared, *_ = self._info[operands[9 + index]]
                yield self._module.strings[name]
            else:
                declared = operands[0]
                yield index

    def _flow(self, function: Function) -> dict[Block, tuple[int, _Bindings]]:
        """The scope and the bindings on entry to each block."""
        pending = [next(iter(function.blocks.values()))]
        entries: dict[Block, tuple[int, _Bindings]] = {pending[0]: (0, {})}
        while pending:
            block = pending.pop()
            scope, leaving = self._follow(block, *entries[block])
            for label in self._shader.successors(block.terminator):
                successor = function.blocks[label]
                its_scope, known = entries.get(successor, (scope, leaving))
                agreed = {key: each for key, each in known.items() if leaving.get(key) == each}
                if successor not in entries or len(agreed) < len(known):
                    entries[successor] = its_scope, agreed
                    pending.append(successor)
        return entries

    def _follow(
        self, block: Block, scope: int, bindings: _Bindings, until: int = MAX_MODULE_BYTES
    ) -> tuple[int, _Bindings]:
        bindings = dict(bindings)
        for each in block.body:
            if each.position > until:
                break
            match self._info.get(each.result_id):
                case (_Debug.SCOPE, entered, *_):
                    scope = entered
                case (_Debug.DECLARE | _Debug.VALUE, variable, result_id, expression, *words):
                    indices = tuple(int(self._shader.constant(word)) for word in words)
                    for key in [x for x in bindings if x[0] == variable]:
                        if key[1][: len(indices)] == indices:
                            del bindings[key]
                    operations = [self._info[x][1] for x in self._info[expression][1:]]
                    is_plain = all(self._shader.constant(x) == _DEREF for x in operations)
                    if is_plain and result_id not in self._undefined:
                        bindings[variable, indices] = result_id
        return scope, bindings

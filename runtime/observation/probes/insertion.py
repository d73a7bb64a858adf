"""Turns inserted calls into probes while a shader is lowered, and makes the calls as it runs."""

from __future__ import annotations

from collections.abc import Callable, Container, Sequence
from functools import partial
from typing import Any

from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.details import Probe
from vkscope.runtime.compiler.ir.program import Value
from vkscope.runtime.compiler.ir.scalars import I32, Lanewise
from vkscope.runtime.compiler.lowering import memory
from vkscope.runtime.compiler.lowering.context import (
    Context,
    Handle,
    Item,
    Pointer,
    Probes,
    Scalars,
    TexelPointer,
)
from vkscope.runtime.compiler.spirv.instruction import Instruction
from vkscope.runtime.engines.interpreter import lanes as engine
from vkscope.runtime.observation.plugins.registry import Registry
from vkscope.runtime.observation.probes.addresses import AddressCapture
from vkscope.runtime.observation.probes.observer import OBSERVER
from vkscope.runtime.observation.probes.values import (
    Layout,
    Visit,
    read_compact,
    read_tags,
    read_value,
)
from vkscope.runtime.observation.views.arguments import (
    AddressOf,
    Argument,
    CompactValueOf,
    DefinednessOf,
    ProfileSlot,
    ValueOf,
    ValuesOf,
)
from vkscope.runtime.observation.views.reflection import Reflection
from vkscope.runtime.observation.views.requests import Call, Requests

Reader = Callable[[Visit], Any]


class Inserted(Probes):
    def __init__(
        self,
        shader: Reflection,
        requests: Requests,
        plugins: Registry,
        pauses_before: Container[int] = (),
        pauses_after: Container[int] = (),
    ) -> None:
        self.shader, self.plugins, self._requests = shader, plugins, requests
        self._pauses_before, self._pauses_after = pauses_before, pauses_after
        self.exposes_memory = requests.exposes_variables
        results = {each.position: each.result_id for each in shader.instructions}
        # A result that is changed away from its definition has to live in a variable.
        self._changed: dict[int, Pointer | None] = {}
        for calls in (requests.before, requests.after):
            for position, its_calls in calls.items():
                own = results[position] if calls is requests.after else 0
                for argument in (each for call in its_calls for each in call.arguments):
                    self._survey(argument, own)

    def _survey(self, argument: Any, own_result: int) -> None:
        self.exposes_memory |= argument is Argument.SHARED_MEMORY
        self.tracks_definedness |= isinstance(argument, DefinednessOf)
        if isinstance(argument, ValueOf | ValuesOf | DefinednessOf) and argument.writable:
            ids = argument.ids if isinstance(argument, ValuesOf) else [argument.id]
            self._changed.update({each: None for each in ids if each != own_result})

    def before(self, context: Context, instruction: Instruction) -> None:
        for call in self._requests.before.get(instruction.position, ()):
            _Site(self, context, instruction, call, replaces=False)
        if instruction.position in self._pauses_before:
            context.builder.emit(op.PAUSE)

    def after(self, context: Context, instruction: Instruction) -> None:
        for call in self._requests.after.get(instruction.position, ()):
            replaces = bool(call.plugin and instruction.result_id)
            _Site(self, context, instruction, call, replaces=replaces)
        if instruction.position in self._pauses_after:
            context.builder.emit(op.PAUSE)

    def defined(self, context: Context, result_id: int) -> None:
        if result_id in self._changed:
            home = memory.new_variable(context, "changed", context.item_types[result_id])
            self._changed[result_id] = None
            memory.store(context, home, context.scalars(result_id))
            self._changed[result_id] = home

    def current(self, context: Context, result_id: int) -> Item:
        home = self._changed.get(result_id)
        return memory.load(context, home) if home else context.items[result_id]

    def assign(self, context: Context, result_id: int, scalars: Scalars) -> None:
        if home := self._changed.get(result_id):
            memory.store(context, home, scalars)
        elif result_id in context.items:
            context.items[result_id] = scalars


class _Site:
    """One call at one place in the lowered program. Making it emits its probe."""

    def __init__(
        self,
        probes: Inserted,
        context: Context,
        instruction: Instruction,
        call: Call,
        replaces: bool,
    ) -> None:
        self._context, self._shader, self._plugins = context, probes.shader, probes.plugins
        self._instruction, self._call = instruction, call
        self._operands: list[Value] = []
        self._address: tuple[AddressCapture, slice] | None = None
        self._values: dict[int, slice] = {}  # where among the operands each result is
        self._new_values: dict[int, slice] = {}
        self._new_tags: dict[int, slice] = {}
        self._readers = [self._reader(argument) for argument in call.arguments]
        self._result: tuple[Layout, slice] | None = None
        if replaces and self._shader.is_data(result_id := instruction.result_id):
            self._result = self._layout(result_id), self._value(result_id, writable=True)
        spans = [*self._new_values.values(), *self._new_tags.values()]
        self._outputs = [n for span in spans for n in range(span.start, span.stop)]
        self._emit(probes)

    def _emit(self, probes: Inserted) -> None:
        build, before = self._context.builder, self._operands
        types = [before[n].type for n in self._outputs]
        results = build.emit(op.PROBE, before, types, Probe(self._observe))
        changed = dict(zip(self._outputs, results, strict=True))
        after = [changed.get(n, value) for n, value in enumerate(before)]
        for result_id in self._new_values | self._new_tags:
            old = self._scalars(result_id)
            new = after[self._new_values[result_id]] if result_id in self._new_values else old
            if probes.tracks_definedness:
                span = self._new_tags.get(result_id)
                tags = after[span] if span else [self._tag([each]) for each in old]
                pairs = zip(new, tags, strict=True)
                new = [build.emit(op.SET_TAG, pair, [pair[0].type])[0] for pair in pairs]
            probes.assign(self._context, result_id, new)

    def _layout(self, result_id: int) -> Layout:
        shader = self._shader
        return Layout(shader.type_of(result_id).dtype, shader.lowered_type(result_id).scalars)

    def _add(self, values: Sequence[Value]) -> slice:
        self._operands += values
        return slice(len(self._operands) - len(values), len(self._operands))

    def _scalars(self, result_id: int) -> Scalars:
        """A result that has not been computed on the way here is zero."""
        context = self._context
        if result_id in context.items:
            return context.scalars(result_id)
        return [
            context.builder.constant(x, 0) for x in self._shader.lowered_type(result_id).scalars
        ]

    def _value(self, result_id: int, writable: bool) -> slice:
        if result_id not in self._values:
            self._values[result_id] = self._add(self._scalars(result_id))
        if writable:
            self._new_values[result_id] = self._values[result_id]
        return self._values[result_id]

    def _tag(self, values: Scalars) -> Value:
        return self._context.builder.emit(op.GET_TAG, values, [I32])[0]

    def _tags(self, result_id: int) -> list[Value]:
        if self._shader.is_data(result_id):
            return [self._tag([each]) for each in self._scalars(result_id)]
        item, deciding = self._context.items.get(result_id, ()), []
        if isinstance(item, TexelPointer):
            deciding = [*item.coordinates, item.sample]
            item = item.image
        elif isinstance(item, Handle):
            item = item.descriptor
        if isinstance(item, Pointer):
            item = [item.element or self._context.zero, *(index for index, _ in item.indices)]
        return [self._tag([*item, *deciding])]

    def _reader(self, argument: Any) -> Reader:
        match argument:
            case ValueOf(result_id, writable):
                span = self._value(result_id, writable)
                return partial(read_value, self._layout(result_id), span, writable)
            case CompactValueOf(result_id):
                span = self._value(result_id, writable=False)
                return partial(read_compact, self._shader.type_of(result_id).dtype, span)
            case ValuesOf(ids, writable):
                readers = {each: self._reader(ValueOf(each, writable)) for each in ids}
                return lambda visit: {each: read(visit) for each, read in readers.items()}
            case DefinednessOf(result_id, writable):
                span = self._add(self._tags(result_id))
                if writable:
                    self._new_tags[result_id] = span
                return partial(read_tags, span, writable)
            case AddressOf() if argument.id in self._context.items:
                capture = AddressCapture(self._context, self._shader, argument, self._instruction)
                self._address = capture, (span := self._add(capture.operands))
                return lambda visit: capture.access(
                    visit.key, visit.lanes, visit.observer, visit.operands[span]
                )
            case AddressOf():
                return lambda visit: None
            case ProfileSlot():
                return lambda visit: visit.observer.batch.dispatch.profile[argument]
            case Argument.LANES:
                return lambda visit: visit.observer.public(visit.lanes)
            case Argument.SHARED_MEMORY:
                return lambda visit: visit.observer.variables.shared
            case Argument():
                return lambda visit: getattr(visit.observer.public(visit.lanes), argument.value)
        if argument is OBSERVER:
            return lambda visit: visit.observer
        return lambda visit: argument

    def _observe(self, lanes: engine.Lanes, operands: Sequence[Lanewise]) -> Sequence[Lanewise]:
        if self._address is None:
            return self._visit(0, lanes, operands)
        capture, span = self._address
        return lanes.by_key(capture.key(lanes, list(operands[span])), operands, self._visit)

    def _visit(self, key: int, lanes: engine.Lanes, operands: Sequence[Lanewise]) -> list[Lanewise]:
        visit = Visit(key, lanes, lanes.batch.observer, list(operands))
        if self._call.plugin is None:
            self._make_call(visit)
        else:
            self._plugins.invoke(self._call.plugin, "an inserted call", self._make_call, visit)
        return [visit.operands[n] for n in self._outputs]

    def _make_call(self, visit: Visit) -> None:
        returned = self._call.function(*[read(visit) for read in self._readers])
        for write_back in visit.write_backs:
            write_back()
        if returned is not None and self._result:
            declared, span = self._result
            visit.operands[span] = declared.scatter(visit.lanes, returned)

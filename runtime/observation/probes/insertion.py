"""Turns inserted calls into probes while a shader is lowered, and makes the calls as it runs."""

from __future__ import annotations

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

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
from vkscope.runtime.observation.views.access import AddressCapture
from vkscope.runtime.observation.views.arguments import (
    AddressOf,
    Argument,
    CompactValueOf,
    DefinednessOf,
    ProfileSlot,
    ValueOf,
    ValuesOf,
)
from vkscope.runtime.observation.views.execution import Lanes, compact, read_only
from vkscope.runtime.observation.views.shader import Call, Shader
from vkscope.runtime.observation.views.types import Type


@dataclass
class _Visit:
    """One run of a probe. `operands` are also its results, so it may replace any of them."""

    key: int
    lanes: Lanes
    operands: list[Lanewise]
    write_backs: list[Callable[[], None]] = field(default_factory=list)


Reader = Callable[[_Visit], Any]


class Inserted(Probes):
    def __init__(
        self,
        shader: Shader,
        plugins: Registry,
        pauses_before: Container[Instruction] = (),
        pauses_after: Container[Instruction] = (),
    ) -> None:
        self.shader, self.plugins = shader, plugins
        self._pauses_before, self._pauses_after = pauses_before, pauses_after
        requests = shader._requests
        # A result that is changed away from its definition has to live in a variable.
        self._changed: dict[int, Pointer | None] = {}
        for calls in (requests.before, requests.after):
            for instruction, its_calls in calls.items():
                own = instruction.result_id if calls is requests.after else 0
                for argument in (each for call in its_calls for each in call.arguments):
                    self._survey(argument, own)

    def _survey(self, argument: Any, own_result: int) -> None:
        self.exposes_memory |= argument is Argument.SHARED_MEMORY
        self.tracks_definedness |= isinstance(argument, DefinednessOf)
        if isinstance(argument, ValueOf | ValuesOf | DefinednessOf) and argument.writable:
            ids = argument.ids if isinstance(argument, ValuesOf) else [argument.id]
            self._changed.update({each: None for each in ids if each != own_result})

    def before(self, context: Context, instruction: Instruction) -> None:
        for call in self.shader._requests.before.get(instruction, ()):
            _Site(self, context, instruction, call, replaces=False)
        if instruction in self._pauses_before:
            context.builder.emit(op.PAUSE)

    def after(self, context: Context, instruction: Instruction) -> None:
        for call in self.shader._requests.after.get(instruction, ()):
            replaces = bool(call.plugin and instruction.result_id)
            _Site(self, context, instruction, call, replaces=replaces)
        if instruction in self._pauses_after:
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
        self._result: tuple[Type, slice] | None = None
        if replaces and self._shader.is_data(result_id := instruction.result_id):
            self._result = self._shader.type_of(result_id), self._value(result_id, writable=True)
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

    def _add(self, values: Sequence[Value]) -> slice:
        self._operands += values
        return slice(len(self._operands) - len(values), len(self._operands))

    def _scalars(self, result_id: int) -> Scalars:
        """A result that has not been computed on the way here is zero."""
        context = self._context
        if result_id in context.items:
            return context.scalars(result_id)
        return [
            context.builder.constant(x, 0) for x in self._shader.type_of(result_id)._type.scalars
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
                return partial(_read_value, self._shader.type_of(result_id), span, writable)
            case CompactValueOf(result_id):
                span = self._value(result_id, writable=False)
                return partial(_read_compact, self._shader.type_of(result_id).dtype, span)
            case ValuesOf(ids, writable):
                readers = {each: self._reader(ValueOf(each, writable)) for each in ids}
                return lambda visit: {each: read(visit) for each, read in readers.items()}
            case DefinednessOf(result_id, writable):
                span = self._add(self._tags(result_id))
                if writable:
                    self._new_tags[result_id] = span
                return partial(_read_tags, span, writable)
            case AddressOf() if argument.id in self._context.items:
                capture = AddressCapture(self._context, self._shader, argument, self._instruction)
                self._address = capture, (span := self._add(capture.operands))
                return lambda visit: capture.access(visit.key, visit.lanes, visit.operands[span])
            case AddressOf():
                return lambda visit: None
            case ProfileSlot():
                return lambda visit: visit.lanes.dispatch.profile[argument]
            case Argument.LANES:
                return lambda visit: visit.lanes
            case Argument.SHARED_MEMORY:
                return lambda visit: visit.lanes.batch._shared_memory
            case Argument():
                return lambda visit: getattr(visit.lanes, argument.value)
        return lambda visit: argument

    def _observe(self, lanes: engine.Lanes, operands: Sequence[Lanewise]) -> Sequence[Lanewise]:
        if self._address is None:
            return self._visit(0, lanes, operands)
        capture, span = self._address
        return lanes.by_key(capture.key(lanes, list(operands[span])), operands, self._visit)

    def _visit(self, key: int, lanes: engine.Lanes, operands: Sequence[Lanewise]) -> list[Lanewise]:
        visit = _Visit(key, lanes.batch.observer._public(lanes), list(operands))
        if self._call.plugin is None:
            self._make_call(visit)
        else:
            self._plugins.invoke(self._call.plugin, "an inserted call", self._make_call, visit)
        return [visit.operands[n] for n in self._outputs]

    def _make_call(self, visit: _Visit) -> None:
        returned = self._call.function(*[read(visit) for read in self._readers])
        for write_back in visit.write_backs:
            write_back()
        if returned is not None and self._result:
            declared, span = self._result
            visit.operands[span] = declared._scatter(visit.lanes._lanes, returned)


def _read_value(declared: Type, span: slice, writable: bool, visit: _Visit) -> Any:
    lanes = visit.lanes._lanes
    values = declared._gather(lanes, visit.operands[span])
    if not writable:
        return read_only(values)
    values = values.copy()

    def write_back() -> None:
        visit.operands[span] = declared._scatter(lanes, values)

    visit.write_backs.append(write_back)
    return values


def _read_compact(dtype: np.dtype[Any], span: slice, visit: _Visit) -> Any:
    scalars = [compact(each) for each in visit.operands[span]]
    if len(scalars) == 1 and not dtype.shape:
        return scalars[0].view(dtype)
    shape = np.broadcast_shapes(*(each.shape for each in scalars))
    packed = np.empty(shape, [("", each.dtype) for each in scalars])
    for field_name, scalar in zip(packed.dtype.names or (), scalars, strict=True):
        packed[field_name] = scalar
    return read_only(np.ndarray(shape, dtype, packed))


def _read_tags(span: slice, writable: bool, visit: _Visit) -> Any:
    lanes, columns = visit.lanes._lanes, visit.operands[span]
    defined = not any(each.any() if each.ndim else each for each in columns)
    if not defined:
        tags = np.stack([lanes.spread(each) for each in columns], axis=-1)
    elif writable:
        tags = np.zeros((lanes.count, len(columns)), np.uint32)
    else:
        return None

    def write_back() -> None:
        # As scalars, the tags of defined values cost next to nothing from here on.
        visit.operands[span] = [lanes.shaped(x.copy()) if x.any() else np.uint32(0) for x in tags.T]

    if writable:
        visit.write_backs.append(write_back)
    return tags

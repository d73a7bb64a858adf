"""A shader as tools see it: functions, blocks and instructions, into which they insert calls."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from vkscope.runtime.base.pages import round_up
from vkscope.runtime.compiler.ir.stages import Stage
from vkscope.runtime.compiler.lowering import shader as lowering
from vkscope.runtime.compiler.lowering import types
from vkscope.runtime.compiler.lowering.instructions import EXTENDED, extended_name
from vkscope.runtime.compiler.spirv import instruction as spirv
from vkscope.runtime.compiler.spirv import module as structure
from vkscope.runtime.compiler.spirv.instruction import Location
from vkscope.runtime.observation.views import facts
from vkscope.runtime.observation.views import operands as spelling
from vkscope.runtime.observation.views.arguments import (
    AddressOf,
    CompactValueOf,
    DefinednessOf,
    ValueOf,
    ValuesOf,
)
from vkscope.runtime.observation.views.statistics import statistics
from vkscope.runtime.observation.views.types import Segment, Symbol, Type
from vkscope.runtime.observation.views.variables import Scopes, SourceVariable

if TYPE_CHECKING:
    from vkscope.runtime.base.named import Named
    from vkscope.runtime.observation.plugins.interface import Plugin

_SEGMENTS = {
    "StorageBuffer": Segment.STORAGE,
    "PhysicalStorageBuffer": Segment.STORAGE,
    "Uniform": Segment.UNIFORM,
    "PushConstant": Segment.PUSH_CONSTANT,
    "UniformConstant": Segment.IMAGE,
    "Image": Segment.IMAGE,
    "Workgroup": Segment.SHARED,
}


@dataclass(frozen=True)
class Call:
    """One inserted call. The driver's own have no plugin."""

    plugin: Plugin | None
    function: Callable[..., Any]
    arguments: tuple[Any, ...]


@dataclass
class Requests:
    """What the tools have asked of one shader."""

    open: bool = False
    plugin: Plugin | None = None  # the one that is asking
    before: dict[spirv.Instruction, list[Call]] = field(default_factory=dict)
    after: dict[spirv.Instruction, list[Call]] = field(default_factory=dict)
    watched: set[spirv.Instruction] = field(default_factory=set)

    def reopened(self) -> Requests:
        """A copy, to which the driver may add calls of its own."""
        before, after = ({x: [*calls[x]] for x in calls} for calls in (self.before, self.after))
        return Requests(True, None, before, after, self.watched)


class Instruction:
    """An instruction that invocations execute: not a label, a line or debug information."""

    def __init__(self, raw: spirv.Instruction, block: Block, index: int) -> None:
        self._raw = raw
        self._shader = block.function.shader
        self.block = block
        self.index = index  # in its block
        self.opname = raw.opname
        self.result_id = raw.result_id or None
        self.operands = raw.operands  # the words after the result id
        self.position = raw.position  # in words, from the start of the module

    @property
    def function(self) -> Function:
        return self.block.function

    @property
    def location(self) -> Location | None:
        return self._raw.location

    @property
    def type(self) -> Type | None:
        """Of its result."""
        return self._shader.type_of(self.result_id) if self.result_id else None

    @cached_property
    def name(self) -> str:
        """The opname, or for an extended instruction its own, such as "GLSL.Sqrt"."""
        extended = self.opname in EXTENDED and extended_name(self._shader._module, self._raw)
        return extended or self.opname

    @property
    def source_text(self) -> str | None:
        """Of its line."""
        return self._shader._module.source.line(self.location)

    @property
    def variables(self) -> tuple[SourceVariable, ...]:
        """Those in scope just before it, innermost first, if the debug information says."""
        return self._shader._scopes.at(self)

    addresses = cached_property(facts.addresses)
    atomic_operation = cached_property(facts.atomic_operation)
    category = cached_property(facts.category)
    destinations = cached_property(facts.destinations)
    disassembly = cached_property(spelling.disassembly)
    float_width = cached_property(facts.float_width)
    is_coherent = cached_property(facts.is_coherent)
    reconverges_at = cached_property(facts.reconverges_at)
    segment = cached_property(facts.segment)
    sources = cached_property(facts.sources)

    @property
    def callee(self) -> Function | None:
        is_call = self.opname == "OpFunctionCall"
        return self._shader._functions[self.operands[0]] if is_call else None

    @cached_property
    def successors(self) -> tuple[Block, ...]:
        """Of a branch: the true block before the false one, or the default before the cases."""
        labels = {
            "OpBranch": self.operands[:1],
            "OpBranchConditional": self.operands[1:3],
            "OpSwitch": (*self.operands[1:2], *self._cases.values()),
        }.get(self.opname, ())
        return tuple(self.function._blocks[label] for label in labels)

    @property
    def cases(self) -> dict[int, Block]:
        """Of a switch: where each value of the selector leads, taking it as unsigned."""
        return {value: self.function._blocks[label] for value, label in self._cases.items()}

    @cached_property
    def _cases(self) -> dict[int, int]:
        if self.opname != "OpSwitch":
            return {}
        return structure.switch_cases(self._raw, 8 * self._shader.type_of(self.operands[0]).size)

    def insert_before(self, function: Callable[..., Any], *arguments: Any) -> None:
        """Call `function` with these arguments, once for all the lanes that come here together."""
        self._insert(self._shader._requests.before, function, arguments)

    def insert_after(self, function: Callable[..., Any], *arguments: Any) -> None:
        """Likewise. If `function` returns anything but None, that replaces the result."""
        if self is self.block.instructions[-1]:
            raise ValueError(f"nothing comes after {self.opname}, which ends its block")
        self._insert(self._shader._requests.after, function, arguments)

    def _insert(
        self,
        calls: dict[spirv.Instruction, list[Call]],
        function: Callable[..., Any],
        arguments: tuple[Any, ...],
    ) -> None:
        requests = self._shader._open_requests()
        if not callable(function):
            raise TypeError(f"{function!r} is not callable")
        if sum(isinstance(each, AddressOf) for each in arguments) > 1:
            raise ValueError("a call takes at most one address")
        checked = tuple(map(self._checked, arguments))
        calls.setdefault(self._raw, []).append(Call(requests.plugin, function, checked))

    def _checked(self, argument: Any) -> Any:
        shader = self._shader
        if isinstance(argument, ValuesOf):
            ids = [each for each in argument.ids if self._can_see(each, argument.writable)]
            return replace(argument, ids=[each for each in ids if shader.is_data(each)])
        if isinstance(argument, ValueOf | CompactValueOf | DefinednessOf | AddressOf):
            writable = getattr(argument, "writable", False)
            if not self._can_see(argument.id, writable):
                what = "a result" if writable else "a constant, a variable or a result"
                raise ValueError(f"%{argument.id} is not {what} of function {self.function.name}")
            declared = shader.type_of(argument.id)
            if isinstance(argument, AddressOf):
                if declared.kind not in ("pointer", "image"):
                    raise TypeError(f"%{argument.id} is {declared}, which has no address")
            elif (writable or not isinstance(argument, DefinednessOf)) and not shader.is_data(
                argument.id
            ):
                raise TypeError(f"%{argument.id} is {declared}, which is not data")
        return argument

    def _can_see(self, result_id: int, writable: bool) -> bool:
        is_global = (
            result_id in self._shader._lowered.constants or result_id in self._shader._globals
        )
        return result_id in self.function._results or (is_global and not writable)

    def __repr__(self) -> str:
        return f"<{self._raw}>"


class Block:
    def __init__(self, raw: structure.Block, function: Function) -> None:
        self.function = function
        self.label = raw.label
        module = function.shader._module
        body = [x for x in raw.body if x.opname not in EXTENDED or extended_name(module, x)]
        executed = [*raw.phis, *body, *([raw.merge] if raw.merge else []), raw.terminator]
        self.instructions = tuple(Instruction(each, self, n) for n, each in enumerate(executed))

    def __repr__(self) -> str:
        return f"<block %{self.label}>"


class Function:
    def __init__(self, raw: structure.Function, shader: Shader) -> None:
        self._raw = raw
        self.shader = shader
        self.id = raw.definition.result_id
        self.name = shader.name_of(self.id).partition("(")[0]  # glslang appends the signature
        self.parameters = tuple(each.result_id for each in raw.parameters)
        self._blocks = {label: Block(block, self) for label, block in raw.blocks.items()}
        self.blocks = tuple(self._blocks.values())  # the entry block is first
        self.instructions = tuple(each for block in self.blocks for each in block.instructions)
        self._results = {*self.parameters, *(x.result_id for x in self.instructions if x.result_id)}

    def __repr__(self) -> str:
        return f"<function {self.name}>"


class Shader:
    """One entry point of a pipeline, specialised, with the functions that it calls."""

    def __init__(self, pipeline: Named, lowered: lowering.Shader) -> None:
        self._pipeline, self._lowered, self._module = pipeline, lowered, lowered.module
        self._requests = Requests()
        self._asked: Requests | None = None  # by the plugins, once they have all been asked
        self._types: dict[types.Type, Type] = {}
        self._globals = {each.result_id for each in lowered.variables}
        self.id = pipeline.serial  # counts pipelines in this process, from 1
        self.code = lowered.module.code  # the module's SPIR-V
        self.specialization = dict(lowered.specialization)  # the bytes of each constant, by its id
        self._exposes_variables = False
        self._batch_limit = sys.maxsize
        self.stage = lowered.stage  # a pipeline's two shaders share their `id`
        self.entry_point = lowered.entry_point
        self.local_size = lowered.local_size
        self.subgroup_size = lowered.subgroup_size
        self.functions = tuple(Function(each, self) for each in reversed(lowered.functions))
        self._functions = {function.id: function for function in self.functions}
        self.instructions = tuple(x for function in self.functions for x in function.instructions)

    @property
    def name(self) -> str | None:
        """What the application called the pipeline, or else the module."""
        return self._pipeline.name or self._module.name

    @property
    def sources(self) -> dict[str, str]:
        """The text of each source file, by the name that locations use."""
        return dict(self._module.source.texts)

    def name_of(self, result_id: int) -> str:
        """Its name in the module, or `%id`."""
        return self._module.name_of(result_id)

    def type_of(self, result_id: int) -> Type:
        declared = self._lowered.types.get(self._module.type_ids.get(result_id, 0))
        if declared is None:
            raise KeyError(f"%{result_id} has no type")
        return self._public(declared)

    def pointee_of(self, result_id: int) -> Type:
        """What a pointer points at."""
        pointer = self.type_of(result_id)._type
        if not isinstance(pointer, types.PointerType):
            raise TypeError(f"%{result_id} is not a pointer")
        return self._public(self._lowered.types[pointer.pointee_id])

    def segment_of(self, result_id: int) -> Segment:
        """What a pointer or an image points into."""
        pointer = self.type_of(result_id)._type
        if not isinstance(pointer, types.PointerType):
            return Segment.IMAGE
        segment = _SEGMENTS.get(pointer.storage_class, Segment.PRIVATE)
        # Before SPIR-V 1.3 a storage buffer is a uniform variable with another decoration.
        while segment is Segment.UNIFORM and (source := self.definition(result_id)):
            result_id = source.operands[0]
        if segment is Segment.UNIFORM and result_id in self._globals:
            block = self.pointee_of(result_id)
            if "BufferBlock" in getattr((block.element or block)._type, "decorations", ()):
                return Segment.STORAGE
        return segment

    def constant(self, result_id: int) -> Any:
        """The value of a constant, after specialisation; None for any other result."""
        scalars = self._lowered.constants.get(result_id)
        if not isinstance(scalars, list | tuple) or not scalars:
            return None
        declared = self.type_of(result_id)
        return declared._from_packed(b"".join(each.constant.tobytes() for each in scalars))

    def definition(self, result_id: int) -> Instruction | None:
        """None for a constant, a parameter or a global variable."""
        return self._definitions.get(result_id)

    @cached_property
    def symbols(self) -> dict[int, Symbol]:
        """Every variable that it uses, by id. Those of functions are included."""
        return {symbol.id: symbol for symbol in self._lay_out()}

    statistics = cached_property(statistics)

    def expose_variables(self) -> None:
        """Keep shared and private variables in memory, for `Batch.contents`. It is slower."""
        self._open_requests()
        self._exposes_variables = True

    def limit_batches(self, invocations: int) -> None:
        """No batch will have more, unless one workgroup does. It bounds what a tool must keep."""
        self._open_requests()
        self._batch_limit = min(self._batch_limit, invocations)

    def watch_undefined_results(self, instructions: Iterable[Instruction]) -> None:
        """Where SPIR-V leaves a result of these undefined, its `DefinednessOf` will say so."""
        self._open_requests().watched.update(each._raw for each in instructions)

    def __str__(self) -> str:
        pipeline = f'pipeline "{self.name}"' if self.name else f"pipeline {self.id}"
        return pipeline if self.stage is Stage.COMPUTE else f"{self.stage} shader of {pipeline}"

    def __repr__(self) -> str:
        return f"<shader of {self}>"

    _scopes = cached_property(Scopes)
    _unique_names = cached_property(spelling.unique_names)

    @cached_property
    def _definitions(self) -> dict[int, Instruction]:
        return {each.result_id: each for each in self.instructions if each.result_id}

    def _public(self, lowered: types.Type) -> Type:
        if lowered not in self._types:
            self._types[lowered] = Type(lowered, self._module)
        return self._types[lowered]

    def is_data(self, result_id: int) -> bool:
        """Whether it has a value to ask for: not a logical pointer, an image or void."""
        declared = self.type_of(result_id)._type
        is_logical = isinstance(declared, types.PointerType) and not declared.is_physical
        return bool(declared.scalar_count) and not is_logical

    def _open_requests(self) -> Requests:
        if not self._requests.open:
            raise RuntimeError("a shader can be instrumented only during Plugin.instrument")
        return self._requests

    def _lay_out(self) -> Iterator[Symbol]:
        ids = [each.result_id for each in self._lowered.variables]
        ids += [each._raw.result_id for each in self.instructions if each.opname == "OpVariable"]
        # Explicitly laid out blocks all start at 0.
        blocks = self._lowered.exposed
        ends = {
            Segment.SHARED: max((x.size for x in blocks.values()), default=0),
            Segment.PRIVATE: 0,
        }
        for each in ids:
            segment, of = self.segment_of(each), self.pointee_of(each)
            address, decorations = 0, self._module.decorations.get(each, {})
            if segment in ends and each not in blocks:
                address = round_up(ends[segment], of._type.alignment)
                ends[segment] = address + of.size
            binding = None
            if "Binding" in decorations and "DescriptorSet" in decorations:
                binding = decorations["DescriptorSet"][0], decorations["Binding"][0]
            name = self._module.names.get(each) or (str(of) if of.members else f"%{each}")
            yield Symbol(each, name, segment, of, address, binding)

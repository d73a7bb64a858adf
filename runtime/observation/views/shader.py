"""A shader as tools see it: functions, blocks and instructions, into which they insert calls."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property, wraps
from typing import Any, TypeVar

from vkscope.runtime.base.named import Named
from vkscope.runtime.compiler.ir.stages import Stage
from vkscope.runtime.compiler.lowering import fragment
from vkscope.runtime.compiler.spirv import instruction as spirv
from vkscope.runtime.compiler.spirv import module as structure
from vkscope.runtime.compiler.spirv.instruction import Location
from vkscope.runtime.observation.views import facts, memory_model
from vkscope.runtime.observation.views import operands as spelling
from vkscope.runtime.observation.views.arguments import (
    AddressOf,
    CompactValueOf,
    DefinednessOf,
    ValueOf,
    ValuesOf,
)
from vkscope.runtime.observation.views.counts import Count, Counted
from vkscope.runtime.observation.views.reflection import Reflection
from vkscope.runtime.observation.views.requests import Call, Requests
from vkscope.runtime.observation.views.statistics import Statistics, statistics
from vkscope.runtime.observation.views.types import Segment, Symbol, Type
from vkscope.runtime.observation.views.variables import Scopes, SourceVariable

Fact = TypeVar("Fact")


@dataclass
class _Whole:
    """What the parts of one shader share."""

    reflection: Reflection
    requests: Requests
    functions: dict[int, Function] = field(default_factory=dict)
    blocks: dict[int, Block] = field(default_factory=dict)

    @cached_property
    def scopes(self) -> Scopes:
        return Scopes(self.reflection)


class Instruction:
    """An instruction that invocations execute: not a label, a line or debug information."""

    def __init__(self, raw: spirv.Instruction, block: Block, index: int, whole: _Whole) -> None:
        self._raw, self._whole, self._shader = raw, whole, whole.reflection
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
    def column(self) -> int | None:
        """In its line, from 1, where an OpLine gives one."""
        return (self._raw.column or None) if self.location else None

    @property
    def inline_depth(self) -> int:
        """How many calls it is within that the debug information says were inlined."""
        return self._raw.inline_depth

    @property
    def type(self) -> Type | None:
        """Of its result."""
        return self._shader.type_of(self.result_id) if self.result_id else None

    @cached_property
    def name(self) -> str:
        """The opname, or for an extended instruction its own, such as "GLSL.Sqrt"."""
        return self._shader.name(self._raw)

    @property
    def source_text(self) -> str | None:
        """Of its line."""
        return self._shader.module.source.line(self.location)

    @property
    def variables(self) -> tuple[SourceVariable, ...]:
        """Those in scope just before it, innermost first, if the debug information says."""
        return self._whole.scopes.at(self.function.id, self.block.label, self.position)

    @staticmethod
    def _fact(find: Callable[[Reflection, spirv.Instruction], Fact]) -> cached_property[Fact]:
        def read(self: Instruction) -> Fact:
            return find(self._shader, self._raw)

        return cached_property(wraps(find)(read))

    addresses = _fact(facts.addresses)
    atomic_operation = _fact(facts.atomic_operation)
    category = _fact(facts.category)
    coherence = _fact(memory_model.coherence)
    destinations = _fact(facts.destinations)
    disassembly = _fact(spelling.disassembly)
    float_width = _fact(facts.float_width)
    is_coherent = _fact(facts.is_coherent)
    segment = _fact(facts.segment)
    sources = _fact(facts.sources)
    synchronization = _fact(memory_model.synchronization)

    @cached_property
    def reconverges_at(self) -> Block | None:
        """Where the invocations that a conditional branch or a switch parts come together again."""
        function = self._shader.functions[self.function.id]
        return self._whole.blocks.get(
            facts.reconvergence(self._shader, function, self.block.label, self._raw)
        )

    @property
    def callee(self) -> Function | None:
        is_call = self.opname == "OpFunctionCall"
        return self._whole.functions[self.operands[0]] if is_call else None

    @property
    def ends_invocation(self) -> bool:
        """Whether it kills the invocations that execute it, or leaves the entry point."""
        if self.opname in fragment.TERMINATORS:
            return True
        is_return = self is self.block.instructions[-1] and not self.successors
        return is_return and self.function is self.function.shader.functions[0]

    @cached_property
    def successors(self) -> tuple[Block, ...]:
        """Of a branch: the true block before the false one, or the default before the cases."""
        return tuple(self._whole.blocks[label] for label in self._shader.successors(self._raw))

    @property
    def cases(self) -> dict[int, Block]:
        """Of a switch: where each value of the selector leads, taking it as unsigned."""
        cases = self._shader.cases(self._raw)
        return {value: self._whole.blocks[label] for value, label in cases.items()}

    def insert_before(self, function: Callable[..., Any], *arguments: Any) -> None:
        """Call `function` with these arguments, once for all the lanes that come here together."""
        self._insert(self._whole.requests.before, function, arguments)

    def insert_after(self, function: Callable[..., Any], *arguments: Any) -> None:
        """Likewise. If `function` returns anything but None, that replaces the result."""
        if self is self.block.instructions[-1]:
            raise ValueError(f"nothing comes after {self.opname}, which ends its block")
        self._insert(self._whole.requests.after, function, arguments)

    def _insert(
        self,
        calls: dict[int, list[Call]],
        function: Callable[..., Any],
        arguments: tuple[Any, ...],
    ) -> None:
        plugin = self._whole.requests.asking_plugin()
        if not callable(function):
            raise TypeError(f"{function!r} is not callable")
        if sum(isinstance(each, AddressOf) for each in arguments) > 1:
            raise ValueError("a call takes at most one address")
        checked = tuple(map(self._checked, arguments))
        calls.setdefault(self.position, []).append(Call(plugin, function, checked))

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
                if argument.type and argument not in self.addresses:
                    raise ValueError(f"that piece of a matrix is not one that {self} accesses")
                if declared.kind not in ("pointer", "image"):
                    raise TypeError(f"%{argument.id} is {declared}, which has no address")
            elif (writable or not isinstance(argument, DefinednessOf)) and not shader.is_data(
                argument.id
            ):
                raise TypeError(f"%{argument.id} is {declared}, which is not data")
        return argument

    def _can_see(self, result_id: int, writable: bool) -> bool:
        is_global = result_id in self._shader.lowered.constants or result_id in self._shader.globals
        defining = self.function.shader.definition(result_id)
        is_local = (
            defining.function is self.function
            if defining
            else result_id in self.function.parameters
        )
        return is_local or (is_global and not writable)

    def __repr__(self) -> str:
        return f"<{self._raw}>"


class Block:
    def __init__(self, raw: structure.Block, function: Function, whole: _Whole) -> None:
        self.function = function
        self.label = raw.label
        executed = whole.reflection.executed[raw]
        self.instructions = tuple(Instruction(x, self, n, whole) for n, x in enumerate(executed))
        whole.blocks[self.label] = self

    def __repr__(self) -> str:
        return f"<block %{self.label}>"


class Function:
    def __init__(self, raw: structure.Function, shader: Shader, whole: _Whole) -> None:
        self.shader = shader
        self.id = raw.definition.result_id
        self.name = shader.name_of(self.id).partition("(")[0]  # glslang appends the signature
        self.parameters = tuple(each.result_id for each in raw.parameters)
        # The entry block is first.
        self.blocks = tuple(Block(block, self, whole) for block in raw.blocks.values())
        self.instructions = tuple(each for block in self.blocks for each in block.instructions)
        whole.functions[self.id] = self

    def __repr__(self) -> str:
        return f"<function {self.name}>"


class Shader:
    """One entry point of a pipeline, specialised, with the functions that it calls."""

    def __init__(self, pipeline: Named, reflection: Reflection, requests: Requests) -> None:
        self._pipeline, self._reflection, self._requests = pipeline, reflection, requests
        lowered, whole = reflection.lowered, _Whole(reflection, requests)
        self._module = lowered.module
        self.id = pipeline.serial  # counts pipelines in this process, from 1
        self.code = lowered.module.code  # the module's SPIR-V
        self.specialization = dict(lowered.specialization)  # the bytes of each constant, by its id
        self.stage = lowered.stage  # a pipeline's two shaders share their `id`
        self.language = lowered.module.language
        self.has_vulkan_memory_model = lowered.module.has_vulkan_memory_model
        self.entry_point = lowered.entry_point
        self.local_size = lowered.local_size
        self.subgroup_size = lowered.subgroup_size
        self.functions = tuple(Function(x, self, whole) for x in reflection.functions.values())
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
        return self._reflection.type_of(result_id)

    def declared_type(self, type_id: int) -> Type:
        """Such as that of a `Type.pointee_id`."""
        return self._reflection.public(self._reflection.lowered.types[type_id])

    def pointee_of(self, result_id: int) -> Type:
        """What a pointer points at."""
        return self._reflection.pointee_of(result_id)

    def segment_of(self, result_id: int) -> Segment:
        """What a pointer or an image points into."""
        return self._reflection.segment_of(result_id)

    def is_data(self, result_id: int) -> bool:
        """Whether it has a value to ask for: not a logical pointer, an image or void."""
        return self._reflection.is_data(result_id)

    def constant(self, result_id: int) -> Any:
        """The value of a constant, after specialisation; None for any other result."""
        return self._reflection.constant(result_id)

    def definition(self, result_id: int) -> Instruction | None:
        """None for a constant, a parameter or a global variable."""
        return self._definitions.get(result_id)

    def instruction_at(self, position: int) -> Instruction:
        return self._by_position[position]

    @property
    def symbols(self) -> dict[int, Symbol]:
        """Every variable that it uses, by id. Those of functions are included."""
        return self._reflection.symbols

    @cached_property
    def descriptor_types(self) -> dict[tuple[int, int], str]:
        """By set and binding, such as "STORAGE_BUFFER"."""
        from vkscope.runtime.observation.views.bound_resources import descriptor_types

        return descriptor_types(self._reflection)

    @cached_property
    def statistics(self) -> Statistics:
        return statistics(self._reflection)

    def count(self, counters: memoryview, counts: Iterable[Count]) -> None:
        """Have the shader add to these 64-bit integers as it runs, on either engine."""
        self._requests.asking_plugin()
        if counters.readonly or counters.itemsize != 8 or counters.ndim != 1:
            raise TypeError("counters must be a writable row of 64-bit integers")
        counts = list(counts)
        for each in counts:
            self._check(each, len(counters))
        self._requests.counts.append((counters, counts))

    def _check(self, count: Count, length: int) -> None:
        instruction, counted = self.instruction_at(count.position), count.counted
        is_pair = counted in (Counted.LANES, Counted.SECTORS, Counted.BANK_PASSES)
        if not 0 <= count.index <= length - (2 if is_pair else 1):
            raise ValueError(f"{count} is outside the {length} counters")
        fits = counted is not Counted.DIVERGENCE or len(instruction.successors) > 1
        if counted in (Counted.SECTORS, Counted.BANK_PASSES, Counted.TEXEL_BYTES):
            address, wants_image = count.address, counted is Counted.TEXEL_BYTES
            fits = address is not None and address in instruction.addresses
            if address and fits:
                fits = (self.segment_of(address.id) is Segment.IMAGE) == wants_image
        if not fits:
            raise ValueError(f"{count} does not suit {instruction}")

    def detect(self, detector: object) -> None:
        """Have the shader look for its own faults for a `Detector`, on either engine."""
        self._requests.detectors.append((self._requests.asking_plugin(), detector))

    def expose_variables(self) -> None:
        """Keep shared and private variables in memory, for `Batch.contents`. It is slower."""
        self._requests.asking_plugin()
        self._requests.exposes_variables = True

    def limit_batches(self, invocations: int) -> None:
        """No batch will have more, unless one workgroup does. It bounds what a tool must keep."""
        self._requests.asking_plugin()
        self._requests.batch_limit = min(self._requests.batch_limit, invocations)

    def watch_undefined_results(self, instructions: Iterable[Instruction]) -> None:
        """Where SPIR-V leaves a result of these undefined, its `DefinednessOf` will say so."""
        self._requests.asking_plugin()
        self._requests.watched.update(each.position for each in instructions)

    def __str__(self) -> str:
        pipeline = f'pipeline "{self.name}"' if self.name else f"pipeline {self.id}"
        return pipeline if self.stage is Stage.COMPUTE else f"{self.stage} shader of {pipeline}"

    def __repr__(self) -> str:
        return f"<shader of {self}>"

    @cached_property
    def _by_position(self) -> dict[int, Instruction]:
        return {each.position: each for each in self.instructions}

    @cached_property
    def _definitions(self) -> dict[int, Instruction]:
        return {each.result_id: each for each in self.instructions if each.result_id}

"""A specialised entry point in SPIR-V's own terms: its types, constants, variables and blocks.

Private. The public views and the probes both answer their questions from here.
"""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from vkscope.runtime.base.rounding import round_up
from vkscope.runtime.compiler.lowering import shader as lowering
from vkscope.runtime.compiler.lowering import types
from vkscope.runtime.compiler.lowering.instructions import EXTENDED, extended_name
from vkscope.runtime.compiler.spirv.instruction import Instruction
from vkscope.runtime.compiler.spirv.module import Block, switch_cases
from vkscope.runtime.observation.views.types import Segment, Symbol, Type

_SEGMENTS = {
    "StorageBuffer": Segment.STORAGE,
    "PhysicalStorageBuffer": Segment.STORAGE,
    "Uniform": Segment.UNIFORM,
    "PushConstant": Segment.PUSH_CONSTANT,
    "UniformConstant": Segment.IMAGE,
    "Image": Segment.IMAGE,
    "Workgroup": Segment.SHARED,
}


class Reflection:
    def __init__(self, lowered: lowering.Shader) -> None:
        self.lowered, self.module = lowered, lowered.module
        self.globals = {each.result_id for each in lowered.variables}
        # The entry point's is first, and each comes before those that it calls.
        self.functions = {each.definition.result_id: each for each in reversed(lowered.functions)}
        blocks = (block for each in self.functions.values() for block in each.blocks.values())
        self.executed = {block: self._executed(block) for block in blocks}
        self.instructions = [each for body in self.executed.values() for each in body]
        self.definitions = {each.result_id: each for each in self.instructions if each.result_id}
        self._types: dict[types.Type, Type] = {}

    def _executed(self, block: Block) -> list[Instruction]:
        """Not its label, lines or debug information."""
        body = [x for x in block.body if x.opname not in EXTENDED or extended_name(self.module, x)]
        return [*block.phis, *body, *([block.merge] if block.merge else []), block.terminator]

    def name(self, instruction: Instruction) -> str:
        extended = instruction.opname in EXTENDED and extended_name(self.module, instruction)
        return extended or instruction.opname

    def cases(self, instruction: Instruction) -> dict[int, int]:
        if instruction.opname != "OpSwitch":
            return {}
        return switch_cases(instruction, 8 * self.type_of(instruction.operands[0]).size)

    def successors(self, instruction: Instruction) -> tuple[int, ...]:
        operands = instruction.operands
        return {
            "OpBranch": operands[:1],
            "OpBranchConditional": operands[1:3],
            "OpSwitch": (*operands[1:2], *self.cases(instruction).values()),
        }.get(instruction.opname, ())

    def lowered_type(self, result_id: int) -> types.Type:
        declared = self.lowered.types.get(self.module.type_ids.get(result_id, 0))
        if declared is None:
            raise KeyError(f"%{result_id} has no type")
        return declared

    def lowered_pointee(self, result_id: int) -> types.Type:
        pointer = self.lowered_type(result_id)
        if not isinstance(pointer, types.PointerType):
            raise TypeError(f"%{result_id} is not a pointer")
        return self.lowered.types[pointer.pointee_id]

    def public(self, lowered: types.Type) -> Type:
        if lowered not in self._types:
            self._types[lowered] = Type(lowered, self.module)
        return self._types[lowered]

    def type_of(self, result_id: int) -> Type:
        return self.public(self.lowered_type(result_id))

    def pointee_of(self, result_id: int) -> Type:
        return self.public(self.lowered_pointee(result_id))

    def segment_of(self, result_id: int) -> Segment:
        pointer = self.lowered_type(result_id)
        if not isinstance(pointer, types.PointerType):
            return Segment.IMAGE
        segment = _SEGMENTS.get(pointer.storage_class, Segment.PRIVATE)
        # Before SPIR-V 1.3 a storage buffer is a uniform variable with another decoration.
        while segment is Segment.UNIFORM and (source := self.definitions.get(result_id)):
            result_id = source.operands[0]
        if segment is Segment.UNIFORM and result_id in self.globals:
            block = self.lowered_pointee(result_id)
            block = block.element if isinstance(block, types.ArrayType) else block
            if isinstance(block, types.StructType) and "BufferBlock" in block.decorations:
                return Segment.STORAGE
        return segment

    def constant(self, result_id: int) -> Any:
        scalars = self.lowered.constants.get(result_id)
        if not isinstance(scalars, list | tuple) or not scalars:
            return None
        packed = b"".join(each.constant.tobytes() for each in scalars)
        return np.ndarray(1, self.type_of(result_id).dtype, packed)[0]

    def is_data(self, result_id: int) -> bool:
        declared = self.lowered_type(result_id)
        is_logical = isinstance(declared, types.PointerType) and not declared.is_physical
        return bool(declared.scalar_count) and not is_logical

    @cached_property
    def arguments(self) -> dict[int, list[int]]:
        """By the id of a parameter, all that is passed for it."""
        passed: dict[int, list[int]] = {}
        for call in self.instructions:
            if call.opname == "OpFunctionCall":
                callee, *arguments = call.operands
                for each, argument in zip(
                    self.functions[callee].parameters, arguments, strict=True
                ):
                    passed.setdefault(each.result_id, []).append(argument)
        return passed

    @cached_property
    def symbols(self) -> dict[int, Symbol]:
        return {symbol.id: symbol for symbol in self._lay_out()}

    @cached_property
    def unique_names(self) -> dict[int, str]:
        """Those that are identifiers, and name one id only."""
        ids: dict[str, list[int]] = {}
        names = self.module.names | {each.id: each.name for each in self.symbols.values()}
        for result_id, name in names.items():
            ids.setdefault(name.partition("(")[0], []).append(result_id)
        usable = re.compile(r"[A-Za-z_]\w*", re.ASCII).fullmatch
        values = self.module.type_ids
        named = {name: [x for x in each if values.get(x)] for name, each in ids.items()}
        return {each[0]: name for name, each in named.items() if len(each) == 1 and usable(name)}

    def _lay_out(self) -> Iterator[Symbol]:
        ids = [each.result_id for each in self.lowered.variables]
        ids += [each.result_id for each in self.instructions if each.opname == "OpVariable"]
        # Explicitly laid out blocks all start at 0.
        blocks = self.lowered.exposed
        ends = {
            Segment.SHARED: max((x.size for x in blocks.values()), default=0),
            Segment.PRIVATE: 0,
        }
        for each in ids:
            segment, of = self.segment_of(each), self.pointee_of(each)
            address, decorations = 0, self.module.decorations.get(each, {})
            if segment in ends and each not in blocks:
                address = round_up(ends[segment], self.lowered_pointee(each).alignment)
                ends[segment] = address + of.size
            binding = None
            if "Binding" in decorations and "DescriptorSet" in decorations:
                binding = decorations["DescriptorSet"][0], decorations["Binding"][0]
            name = self.module.names.get(each) or (str(of) if of.members else f"%{each}")
            yield Symbol(each, name, segment, of, address, binding)

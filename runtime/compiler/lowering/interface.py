"""Global variables: descriptors, push constants, shared memory and the compute built-ins."""

import math
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace

from vkscope.runtime.base.errors import UnsupportedError
from vkscope.runtime.base.rounding import divide_up
from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.builder import OperandError
from vkscope.runtime.compiler.ir.details import Input, Region, Space
from vkscope.runtime.compiler.ir.scalars import I32
from vkscope.runtime.compiler.lowering import memory
from vkscope.runtime.compiler.lowering.context import (
    Context,
    Pointer,
    Scalars,
    componentwise,
    expect,
)
from vkscope.runtime.compiler.lowering.declarations import COHERENT
from vkscope.runtime.compiler.lowering.subgroups import lanes_below
from vkscope.runtime.compiler.lowering.types import ArrayType, PointerType, StructType, Type
from vkscope.runtime.compiler.spirv.grammar import BUILT_INS
from vkscope.runtime.compiler.spirv.instruction import Instruction
from vkscope.runtime.compiler.spirv.module import enumerant

_VARIABLE_POINTER_CLASSES = ("StorageBuffer", "Workgroup")


class Interface:
    """Declares the variables that an entry point uses, and sets up those it starts with."""

    def __init__(self, context: Context, local_size: tuple[int, int, int]) -> None:
        self._context = context
        self._local_size = local_size
        self._blocks: Region | None = None
        self.bindings: set[tuple[int, int]] = set()
        self.shared_size = 0
        build = context.builder
        (self._local_index,) = build.emit(op.INPUT, (), [I32], Input.LOCAL_INDEX)
        context.local_index = self._local_index
        context.subgroup_lane = build(op.AND, self._local_index, context.subgroup_size - 1)

    def declare(self, variables: Iterable[Instruction]) -> None:
        context, typed = self._context, []
        for variable in variables:
            context.builder.origin = variable
            declared = expect(PointerType, context.type(variable.type_id), "a pointer type")
            typed.append((variable, declared.storage_class, context.type(declared.pointee_id)))
        # Explicitly laid out blocks all share one piece of memory.
        if blocks := {v: of for v, kind, of in typed if kind == "Workgroup" and _is_block(of)}:
            largest = max(blocks, key=lambda each: blocks[each].size)
            self._blocks = replace(self._shared(largest, blocks[largest]), aliased=True)
            context.exposed.update({each.result_id: self._blocks for each in blocks})
            self.shared_size, context.has_shared_blocks = self._blocks.size, True
        for variable, storage_class, of in typed:
            context.builder.origin = variable
            pointer = self._variable(variable, storage_class, of)
            context.define(variable, pointer)
            if storage_class in _VARIABLE_POINTER_CLASSES and isinstance(pointer.region, Region):
                numbers = context.region_numbers.setdefault(storage_class, {})
                numbers.setdefault(pointer.region, len(numbers) + 1)

    def invocation(self) -> AbstractContextManager[None]:
        """Encloses the entry point."""
        return nullcontext()

    def _shared(self, variable: Instruction, of: Type) -> Region:
        """It starts zeroed, which is all that an initialiser may ask."""
        return Region(
            self._context.module.name_of(variable.result_id),
            Space.SHARED,
            of.size,
            aliased=self._context.puns_shared_memory,
            variable_id=variable.result_id,
            starts_undefined=not variable.operands[1:],
        )

    def _variable(self, variable: Instruction, storage_class: str, of: Type) -> Pointer:
        context = self._context
        name = context.module.name_of(variable.result_id)
        decorations = context.module.decorations[variable.result_id]
        match storage_class:
            case "StorageBuffer" | "Uniform" | "UniformConstant":
                if not {"DescriptorSet", "Binding"} <= decorations.keys():
                    raise OperandError(f"{name} has no descriptor set and binding")
                binding = (decorations["DescriptorSet"][0], decorations["Binding"][0])
                self.bindings.add(binding)
                block = of.element if isinstance(of, ArrayType) else of
                read_only = storage_class == "Uniform" and _is_block(block)
                region = Region(
                    name,
                    Space.DESCRIPTOR,
                    binding=binding,
                    read_only=read_only,
                    variable_id=variable.result_id,
                )
                coherent = not COHERENT.isdisjoint(decorations) or (
                    isinstance(block, StructType) and block.has_coherent_member
                )
                return Pointer(of, region, context.zero if block is of else None, coherent=coherent)
            case "PushConstant":
                region = Region(
                    name, Space.PUSH_CONSTANT, read_only=True, variable_id=variable.result_id
                )
                return Pointer(of, region, context.zero)
            case "Workgroup" if self._blocks and _is_block(of):
                return Pointer(of, self._blocks, context.zero)
            case "Workgroup":
                self.shared_size += of.size
                return Pointer(
                    of, memory.exposing(context, self._shared(variable, of)), context.zero
                )
            case "Private" | "Input":
                pointer = memory.new_variable(context, name, of, variable.result_id)
                if storage_class == "Input":
                    number = decorations["BuiltIn"][0]
                    memory.store(
                        context, pointer, self._built_in(enumerant(BUILT_INS, number, "built-in"))
                    )
                for initializer in variable.operands[1:]:
                    memory.store(context, pointer, context.scalars(initializer))
                return pointer
        raise UnsupportedError(
            f"storage class {storage_class} is not supported in a {context.stage} shader"
        )

    def _built_in(self, name: str) -> Scalars:
        context, build, index = self._context, self._context.builder, self._local_index
        size = [build.constant(I32, each) for each in self._local_size]
        match name:
            case "NumWorkgroups":
                return build.emit(op.INPUT, (), [I32] * 3, Input.WORKGROUP_COUNT)
            case "WorkgroupId":
                return build.emit(op.INPUT, (), [I32] * 3, Input.WORKGROUP_ID)
            case "WorkgroupSize":
                return size
            case "LocalInvocationIndex":
                return [index]
            case "LocalInvocationId":
                x, y, _ = self._local_size
                return [
                    build(op.UREM, build(op.UDIV, index, step), extent)
                    if extent > 1
                    else context.zero
                    for step, extent in zip((1, x, x * y), self._local_size, strict=True)
                ]
            case "GlobalInvocationId":
                first = componentwise(op.IMUL)(build, self._built_in("WorkgroupId"), size)
                return componentwise(op.IADD)(build, first, self._built_in("LocalInvocationId"))
            case "SubgroupSize":
                return [build.constant(I32, context.subgroup_size)]
            case "NumSubgroups":
                return [
                    build.constant(
                        I32, divide_up(math.prod(self._local_size), context.subgroup_size)
                    )
                ]
            case "SubgroupId":
                return [build(op.UDIV, index, context.subgroup_size)]
            case "SubgroupLocalInvocationId":
                return [context.subgroup_lane]
            case "DeviceIndex":
                return [context.zero]
            case _ if name.startswith("Subgroup") and name.endswith("Mask"):
                return self._subgroup_mask(name.removeprefix("Subgroup").removesuffix("Mask"))
        raise UnsupportedError(f"built-in {name} is not supported in a {context.stage} shader")

    def _subgroup_mask(self, relation: str) -> Scalars:
        context, build = self._context, self._context.builder
        lane, following = context.subgroup_lane, build(op.IADD, context.subgroup_lane, 1)
        end = build.constant(I32, context.subgroup_size)
        bounds = {
            "Eq": (lane, following),
            "Ge": (lane, end),
            "Gt": (following, end),
            "Le": (context.zero, following),
            "Lt": (context.zero, lane),
        }
        return componentwise(op.XOR)(build, *(lanes_below(build, x) for x in bounds[relation]))


def _is_block(of: Type) -> bool:
    return isinstance(of, StructType) and "Block" in of.decorations

"""The state of one lowering, and the table of opcodes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from vkscope.runtime.base.frozen import frozen
from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.builder import Builder, OperandError
from vkscope.runtime.compiler.ir.details import Region, Space
from vkscope.runtime.compiler.ir.program import Label, Value
from vkscope.runtime.compiler.ir.scalars import I32, I64
from vkscope.runtime.compiler.ir.stages import Stage, StageInput
from vkscope.runtime.compiler.lowering.types import PointerType, Type
from vkscope.runtime.compiler.spirv.instruction import Instruction
from vkscope.runtime.compiler.spirv.module import Module

DEVICE_MEMORY = Region("device address", Space.DEVICE_ADDRESS)


@frozen
class RegionChoice:
    """The region of a variable pointer: whichever of its storage class has this number."""

    storage_class: str
    number: Value


@dataclass(frozen=True, slots=True)
class Pointer:
    """`offset` plus each index times its stride, into a region."""

    pointee: Type
    region: Region | RegionChoice
    element: Value | None  # in an array of descriptors; None while this points at the whole array
    offset: int = 0
    indices: tuple[tuple[Value, int], ...] = ()
    coherent: bool = False
    # For tools: each index that may be out of bounds, with its array's length (0 if unknown).
    bounded: tuple[tuple[Value, int], ...] = ()


@frozen
class Handle:
    """An image, a sampler, or both."""

    descriptor: Pointer
    sampler: Pointer


@frozen
class TexelPointer:
    image: Pointer
    coordinates: Sequence[Value]
    sample: Value


Scalars = Sequence[Value]
Item = Scalars | Pointer | Handle | TexelPointer
Kind = TypeVar("Kind")


def expect(kind: type[Kind], item: object, what: str) -> Kind:
    if not isinstance(item, kind):
        raise OperandError(f"an operand is not {what}")
    return item


class Probes:
    """What tools ask of a lowering. By itself, nothing."""

    exposes_memory = False  # hold shared and private variables as bytes that can be read
    tracks_definedness = False

    def track_definedness(self) -> None:
        self.tracks_definedness = True

    def before(self, context: "Context", instruction: Instruction) -> None:
        """Called for each instruction in a block, as often as it is inlined."""

    def after(self, context: "Context", instruction: Instruction) -> None:
        """Likewise, except for a block's last instruction."""

    def defined(self, context: "Context", result_id: int) -> None:
        """A result has just been given its value."""

    def current(self, context: "Context", result_id: int) -> Item:
        """A tool may have changed the value since."""
        return context.items[result_id]


class ProbesBeside(Probes):
    """Does all that `inner` asks, for a subclass to add to."""

    def __init__(self, inner: Probes) -> None:
        self._inner = inner
        self.exposes_memory, self.tracks_definedness = (
            inner.exposes_memory,
            inner.tracks_definedness,
        )

    def track_definedness(self) -> None:
        super().track_definedness()
        self._inner.track_definedness()

    def before(self, context: "Context", instruction: Instruction) -> None:
        self._inner.before(context, instruction)

    def after(self, context: "Context", instruction: Instruction) -> None:
        self._inner.after(context, instruction)

    def defined(self, context: "Context", result_id: int) -> None:
        self._inner.defined(context, result_id)

    def current(self, context: "Context", result_id: int) -> Item:
        return self._inner.current(context, result_id)


class Context:
    def __init__(self, module: Module, subgroup_size: int, probes: Probes, stage: Stage) -> None:
        self.module = module
        self.stage = stage
        self.probes = probes
        self.exposed: dict[int, Region] = {}  # by variable, if `probes.exposes_memory`
        self.subgroup_size = subgroup_size
        self.builder = Builder()
        self.zero = self.builder.constant(I32, 0)
        self.types: dict[int, Type] = {}
        # By result id. Inlining a function again overwrites its ids.
        self.items: dict[int, Item] = {}
        self.item_types: dict[int, Type] = {}
        self.contracts_by_default = True
        self.unrounded: dict[int, tuple[Scalars, Scalars]] = {}  # an `fma`'s result, then its sums
        # What a variable pointer may point into, by storage class. 0 is the null pointer's number.
        self.region_numbers: dict[str, dict[Region, int]] = {}
        self.local_index = self.subgroup_lane = self.zero
        self.has_shared_blocks = False  # explicitly laid out ones
        self.puns_shared_memory = False  # A matrix is kept there in an array of another type.
        # Of a vertex or fragment shader: where an invocation ends, and its inputs by variable.
        self.end = Label()
        self.has_helpers = False
        self.inputs: dict[int, tuple[Pointer, list[StageInput]]] = {}

    def type(self, type_id: int) -> Type:
        if type_id not in self.types:
            raise OperandError(f"%{type_id} is not a type")
        return self.types[type_id]

    def item(self, result_id: int) -> Item:
        if result_id not in self.items:
            raise OperandError(f"%{result_id} is not defined here")
        return self.probes.current(self, result_id)

    def type_of(self, result_id: int) -> Type:
        self.item(result_id)
        return self.item_types[result_id]

    def define(self, instruction: Instruction, item: Item) -> None:
        declared = self.type(instruction.type_id)
        # Large values and long access chains take time and memory even where they emit nothing.
        if isinstance(item, list | tuple):
            self.builder.spend(len(item) // 8 * declared.depth)
            if [each.type for each in item] != declared.scalars:
                raise OperandError("the result does not have the declared type")
        elif isinstance(item, Pointer):
            self.builder.spend((len(item.indices) + len(item.bounded)) // 8)
            pointee = self.type(expect(PointerType, declared, "a pointer").pointee_id)
            if not pointee.is_shaped_like(item.pointee):
                raise OperandError("the result does not point at the declared type")
        elif isinstance(item, Handle):
            expect(type(item.descriptor.pointee), declared, "of its descriptor's type")
        elif isinstance(item, TexelPointer):
            expect(PointerType, declared, "a pointer")
        self.items[instruction.result_id] = item
        self.item_types[instruction.result_id] = declared
        self.probes.defined(self, instruction.result_id)

    def scalars(self, result_id: int) -> Scalars:
        item = self.item(result_id)
        if isinstance(item, list | tuple):
            return item
        return self.pointer_as_data(expect(Pointer, item, "data"))

    def scalar(self, result_id: int) -> Value:
        scalars = self.scalars(result_id)
        if len(scalars) != 1:
            raise OperandError(f"%{result_id} is not a scalar")
        return scalars[0]

    def integer(self, result_id: int) -> int:
        constant = self.scalar(result_id).constant
        if constant is None:
            raise OperandError(f"%{result_id} is not a constant")
        return int(constant)

    def pointer(self, result_id: int) -> Pointer:
        item = self.item(result_id)
        if isinstance(item, Pointer):
            return item
        declared = expect(PointerType, self.type_of(result_id), "a pointer")
        pointee, data = self.type(declared.pointee_id), self.scalars(result_id)
        if declared.is_physical:
            return Pointer(pointee, DEVICE_MEMORY, self.zero, 0, ((data[0], 1),))
        choice = RegionChoice(declared.storage_class, data[0])
        return Pointer(pointee, choice, data[1], 0, ((data[2], 1),))

    def pointer_as_data(self, pointer: Pointer) -> Scalars:
        build = self.builder
        offset = build.constant(I64, pointer.offset)
        for index, stride in pointer.indices:
            offset = build(
                op.IADD, offset, build(op.IMUL, build(op.UCONVERT, index, to=I64), stride)
            )
        region, element = pointer.region, pointer.element or self.zero
        if region is DEVICE_MEMORY:
            return [offset]
        if isinstance(region, RegionChoice):
            return [region.number, element, offset]
        for numbers in self.region_numbers.values():
            if region in numbers:
                return [build.constant(I32, numbers[region]), element, offset]
        raise OperandError(f"a pointer to {region} cannot be chosen at run time")


Handler = Callable[[Context, Instruction], Item | None]
HANDLERS: dict[str, Handler] = {}


def lowers(*opnames: str) -> Callable[[Handler], Handler]:
    """The function returns the instruction's result, if it has one."""

    def register(handler: Handler) -> Handler:
        HANDLERS.update(dict.fromkeys(opnames, handler))
        return handler

    return register


def lowers_values(opname: str, compute: Callable[..., Scalars]) -> None:
    """`compute` takes the builder, and each operand's scalars."""
    HANDLERS[opname] = lambda context, instruction: compute(
        context.builder, *map(context.scalars, instruction.operands)
    )


def componentwise(compute: op.Operation | Callable[..., Value]) -> Callable[..., Scalars]:
    """From an operation, or a function of the builder and scalars, to one of vectors."""

    def over_components(build: Builder, *operands: Scalars) -> Scalars:
        rows = zip(*operands, strict=True)
        if isinstance(compute, op.Operation):
            return [build(compute, *row) for row in rows]
        return [compute(build, *row) for row in rows]

    return over_components

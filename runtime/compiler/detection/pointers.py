"""What Vulkan asks of an access besides its bounds.

A device address must be as aligned as the instruction says (VUID 06315). A descriptor that differs
within a subgroup must be decorated `NonUniform` (VUID 10149).
"""

from collections.abc import Iterator

from vkscope.runtime.compiler.detection.plan import Event, Site
from vkscope.runtime.compiler.detection.writer import Writer
from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.details import Scan
from vkscope.runtime.compiler.ir.operations import Effect, Operation
from vkscope.runtime.compiler.ir.program import Instruction, Origin, Value
from vkscope.runtime.compiler.ir.scalars import I32
from vkscope.runtime.compiler.ir.undefined import Undefined
from vkscope.runtime.compiler.lowering.context import (
    DEVICE_MEMORY,
    Context,
    Handle,
    Item,
    Pointer,
    TexelPointer,
)
from vkscope.runtime.compiler.lowering.types import PointerType
from vkscope.runtime.compiler.spirv.grammar import MEMORY_OPERANDS

ALIGNMENT_NOTE = Operation("alignment_note", effect=Effect.WRITES)  # the address; detail: bytes
DESCRIPTOR_NOTE = Operation("descriptor_note", effect=Effect.WRITES)  # detail: the subgroup's size

_ALIGNED = next(bit for bit, name in MEMORY_OPERANDS.items() if name == "Aligned")
# How many pointers each has, and where its memory operands begin.
_TRANSFERS = {"OpLoad": (1, 1), "OpStore": (1, 2), "OpCopyMemory": (2, 2)}
_OF_IMAGES = ("Sample", "Fetch", "Gather", "DrefGather", "Read", "Write")
_OTHER_ACCESSES = ("OpAtomic", *(f"OpImage{each}" for each in _OF_IMAGES))

_NOT_UNIFORM = Undefined(
    "the invocations of a subgroup use different descriptors of an array, without NonUniform",
    "wrap the index in nonuniformEXT() or NonUniformResourceIndex(): "
    "a GPU may give them all one invocation's descriptor",
    lambda own, least: ~own.equals(least),
    at_once=True,
)


def _misaligned(alignment: int) -> Undefined:
    return Undefined(
        f"an access through a device address that is not a multiple of {alignment}",
        "align the address, or declare the alignment that it has (buffer_reference_align in GLSL) "
        "and use no scalar wider than that",
        lambda address: ~(address & alignment - 1).equals(0),
        at_once=True,
    )


def _elements(item: Item | None) -> list[Value]:
    """Those of its arrays of descriptors that only running it can tell."""
    pointers: list[Pointer] = []
    match item:
        case Pointer():
            pointers = [item]
        case Handle():
            pointers = [item.descriptor, item.sampler]
        case TexelPointer():
            pointers = [item.image]
    elements = dict.fromkeys(each.element for each in pointers)
    return [each for each in elements if each and each.constant is None]


class PointerNotes:
    """Compilers decorate different steps from the index to the access, so any of them counts."""

    def __init__(self) -> None:
        self._decorated: set[Value] = set()

    def defined(self, context: Context, result_id: int) -> None:
        if "NonUniform" in context.module.decorations.get(result_id, {}):
            item = context.items[result_id]
            self._decorated.update(item if isinstance(item, list | tuple) else _elements(item))

    def before(self, context: Context, instruction: Origin) -> None:
        build = context.builder
        for pointer_id, alignment in _accesses(instruction):
            declared = context.item_types.get(pointer_id)
            if isinstance(declared, PointerType) and declared.is_physical:
                pointer = context.pointer(pointer_id)
                sizes = [each.size for each in pointer.pointee.by_scalar]
                if (alignment := max(alignment, *sizes, 1)) > 1:
                    build.emit(ALIGNMENT_NOTE, context.pointer_as_data(pointer), detail=alignment)
            elif not _loads_handle(instruction, declared):
                for element in _elements(context.items.get(pointer_id)):
                    if element not in self._decorated:
                        build.emit(DESCRIPTOR_NOTE, [element], detail=context.subgroup_size)


def _loads_handle(instruction: Origin, declared: object) -> bool:
    is_opaque = isinstance(declared, PointerType) and declared.storage_class == "UniformConstant"
    return is_opaque and instruction.opname == "OpLoad"


def _accesses(instruction: Origin) -> Iterator[tuple[int, int]]:
    """What it accesses, and the alignment that it promises."""
    opname, operands = instruction.opname, instruction.operands
    if opname in _TRANSFERS:
        count, start = _TRANSFERS[opname]
        options = operands[start:]
        alignment = options[1] if options and options[0] & _ALIGNED else 1
        yield operands[0], alignment
        if count > 1:  # A second mask would be the source's own.
            yield operands[1], alignment if len(options) <= 2 else 1
    elif opname.startswith(_OTHER_ACCESSES):
        yield operands[0], 1


def check_alignment(writer: Writer, note: Instruction) -> None:
    """An address that is wild or undefined is reported as that."""
    address, alignment = writer.number(note.operands[0]), note.detail_as(int)
    with writer.when((address.to(I32) & alignment - 1).differs(0)):
        (room,) = writer.emit(op.BUFFER_SIZE, [address], [I32], DEVICE_MEMORY)
        site = Site(Event.BEHAVIOUR, writer.position, undefined=_misaligned(alignment))
        writer.report(room.differs(0) & writer.tag_of(address).equals(0), site, writer.zero)


def check_descriptor(writer: Writer, note: Instruction) -> None:
    element, scan = writer.number(note.operands[0]), Scan(op.MINIMUM, "Reduce", note.detail_as(int))
    (least,) = writer.emit(op.SUBGROUP_SCAN, [element], [I32], scan)
    site = Site(Event.BEHAVIOUR, writer.position, undefined=_NOT_UNIFORM)
    writer.report(element.differs(least) & writer.tag_of(least).equals(0), site, writer.zero)

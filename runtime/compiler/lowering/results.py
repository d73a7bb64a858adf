"""Carries what an inlined function returns to its caller, through a private variable."""

from dataclasses import replace

from vkscope.runtime.base.errors import UnsupportedError
from vkscope.runtime.compiler.ir.program import Value
from vkscope.runtime.compiler.ir.scalars import I32
from vkscope.runtime.compiler.lowering import memory
from vkscope.runtime.compiler.lowering.context import Context, Handle, Item, Pointer, expect
from vkscope.runtime.compiler.lowering.types import ArrayType, ScalarType, Type

# Of an image and its sampler, in their arrays of descriptors. The bindings are static.
_ELEMENTS = ArrayType(ScalarType(I32), 2, I32.size, "array")


class Result:
    def __init__(self, context: Context, declared: Type) -> None:
        self._context = context
        self._handle: Handle | None = None
        self._variable = memory.new_variable(context, "result", declared)
        self._elements = memory.new_variable(context, "result", _ELEMENTS)

    def store(self, result_id: int) -> None:
        context = self._context
        if not isinstance(handle := context.item(result_id), Handle):
            memory.store(context, self._variable, context.scalars(result_id))
            return
        first = self._handle = self._handle or handle
        if [x.region for x in _parts(first)] != [x.region for x in _parts(handle)]:
            raise UnsupportedError("returning either of two bindings is not supported")
        elements = [expect(Value, each.element, "one descriptor") for each in _parts(handle)]
        memory.store(context, self._elements, elements)

    def load(self) -> Item:
        if not self._handle:
            return memory.load(self._context, self._variable)
        elements = memory.load(self._context, self._elements)
        return Handle(*map(_at, _parts(self._handle), elements))


def _parts(handle: Handle) -> tuple[Pointer, Pointer]:
    return handle.descriptor, handle.sampler


def _at(descriptor: Pointer, element: Value) -> Pointer:
    bounded = tuple((element, length) for _, length in descriptor.bounded)
    return replace(descriptor, element=element, bounded=bounded)

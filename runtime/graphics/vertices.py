"""Vertex input: what a vertex shader's invocations read."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from vkscope.runtime.base.spans import Spans
from vkscope.runtime.compiler.ir.stages import Slot, StageInput
from vkscope.runtime.graphics.assembly import Call, Part
from vkscope.runtime.pipelines.fixed_state import Attribute, FixedState
from vkscope.runtime.resources.images import texels
from vkscope.runtime.resources.images.texels import Array
from vkscope.runtime.resources.memory.allocation import MemoryRange


class Vertices:
    """An attribute that its buffer does not wholly hold is zero, as robustBufferAccess2 asks."""

    def __init__(
        self,
        part: Part,
        call: Call,
        view: int,
        state: FixedState,
        buffers: Mapping[int, MemoryRange | None],
    ) -> None:
        self._part, self._state, self._buffers = part, state, buffers
        self._fetched: dict[int, Array] = {}
        self._built_ins: dict[str, Any] = {
            "VertexIndex": part.vertex_index,
            "InstanceIndex": part.instance_index,
            "BaseVertex": np.uint32(call.base_vertex % (1 << 32)),
            "BaseInstance": np.uint32(call.base_instance),
            "DrawIndex": np.uint32(call.number),
            "ViewIndex": np.uint32(view),
        }
        self.count = len(part.vertex_index)
        self.outputs: dict[Slot, Array] = {}

    def read(self, source: StageInput, rows: Any, operands: Sequence[Array] = ()) -> Any:
        place, component = source.slot.place, source.slot.component
        if isinstance(place, str):
            value = self._built_ins[place]
            return value[rows] if value.ndim else value
        attribute = self._state.attributes.get(place)
        if attribute is None:
            return np.uint32(0)
        if component >= attribute.format.components:
            return attribute.format.texel_type.type(component == 3)
        if place not in self._fetched:
            self._fetched[place] = self._fetch(attribute)
        return self._fetched[place][component, rows]

    def written(self, built_in: str) -> list[Array]:
        """The scalars of a built-in output."""
        return [values for slot, values in self.outputs.items() if slot.place == built_in]

    def fetched(self) -> Iterator[tuple[MemoryRange, Spans]]:
        """For each attribute that was read: its buffer, and the offsets in that."""
        for attribute in map(self._state.attributes.__getitem__, self._fetched):
            if buffer := self._buffers.get(attribute.binding):
                stride = self._state.strides.get(attribute.binding, 0)
                starts = self._indices(attribute).astype(np.int64) * stride + attribute.offset
                yield buffer, Spans.joining(starts, starts + attribute.format.size)

    def _indices(self, attribute: Attribute) -> Array:
        if not attribute.per_instance:
            return self._part.vertex_index
        first = self._built_ins["BaseInstance"]
        counted = self._part.instance_index - first
        steps = (
            counted // np.uint32(attribute.divisor) if attribute.divisor else np.zeros_like(counted)
        )
        indices: Array = first + steps
        return indices

    def _fetch(self, attribute: Attribute) -> Array:
        format, buffer = attribute.format, self._buffers.get(attribute.binding)
        stride = self._state.strides.get(attribute.binding, 0)
        room = (buffer.size if buffer else 0) - attribute.offset - format.size
        if buffer is None or room < 0:
            return np.zeros((format.components, self.count), format.texel_type)
        index = self._indices(attribute)
        last = room // stride if stride else 0
        elements = np.ndarray(last + 1, format.block_type, buffer.data, attribute.offset, [stride])
        values = texels.decode(format, elements[np.minimum(index, last)])
        if stride:
            values[:, index > last] = 0
        return values

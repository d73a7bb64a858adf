"""Descriptor set layouts and pipeline layouts. Both are immutable, and outlive their handles."""

from __future__ import annotations

import enum
from collections.abc import Iterable, Mapping, Sequence

from vkscope.runtime.base.errors import InvalidUsageError, LimitError
from vkscope.runtime.base.frozen import frozen
from vkscope.runtime.base.named import Named
from vkscope.runtime.capabilities.limits import (
    MAX_BOUND_SETS,
    MAX_DESCRIPTORS,
    MAX_INLINE_BLOCK_SIZE,
    MAX_PUSH_CONSTANTS_SIZE,
    MAX_PUSH_DESCRIPTORS,
)
from vkscope.runtime.resources.images.sampler import Sampler


class DescriptorType(enum.IntEnum):
    SAMPLER = 0
    COMBINED_IMAGE_SAMPLER = 1
    SAMPLED_IMAGE = 2
    STORAGE_IMAGE = 3
    UNIFORM_TEXEL_BUFFER = 4
    STORAGE_TEXEL_BUFFER = 5
    UNIFORM_BUFFER = 6
    STORAGE_BUFFER = 7
    UNIFORM_BUFFER_DYNAMIC = 8
    STORAGE_BUFFER_DYNAMIC = 9
    INPUT_ATTACHMENT = 10
    INLINE_UNIFORM_BLOCK = 1000138000

    def __str__(self) -> str:
        return self.name.lower().replace("_", " ")


INLINE = DescriptorType.INLINE_UNIFORM_BLOCK
DYNAMIC = frozenset({DescriptorType.UNIFORM_BUFFER_DYNAMIC, DescriptorType.STORAGE_BUFFER_DYNAMIC})
BUFFERS = DYNAMIC | {DescriptorType.UNIFORM_BUFFER, DescriptorType.STORAGE_BUFFER}
TEXEL_BUFFERS = frozenset(
    {DescriptorType.UNIFORM_TEXEL_BUFFER, DescriptorType.STORAGE_TEXEL_BUFFER}
)
SAMPLERS = frozenset({DescriptorType.SAMPLER, DescriptorType.COMBINED_IMAGE_SAMPLER})


@frozen
class Binding:
    type: DescriptorType
    count: int  # in bytes for an inline uniform block, as is every index into one
    variable: bool = False  # `count` is only the most that a set may ask for
    immutable_samplers: tuple[Sampler, ...] = ()
    is_partial: bool = False  # a descriptor that is not accessed need not be valid
    is_updatable: bool = False  # while its set is bound

    @property
    def descriptors(self) -> int:
        """What the binding counts for against a limit on descriptors."""
        return min(self.count, 1) if self.type is INLINE else self.count


class SetLayout(Named):
    kind = "descriptor set layout"

    def __init__(self, bindings: Mapping[int, Binding], *, push: bool = False) -> None:
        super().__init__()
        self.bindings = dict(sorted(bindings.items()))
        self.push = push
        self.limit = MAX_PUSH_DESCRIPTORS if push else MAX_DESCRIPTORS
        self._counts = {number: each.count for number, each in self.bindings.items()}
        self._variable = next((n for n, each in self.bindings.items() if each.variable), None)
        self.dynamic = [number for number, each in self.bindings.items() if each.type in DYNAMIC]
        # For each binding, how many from there on hold one plain descriptor of the same type.
        self.singles: dict[int, int] = {}
        for number, each in reversed(self.bindings.items()):
            is_plain = not (each.variable or each.immutable_samplers or each.is_updatable)
            if each.count == 1 and is_plain and each.type is not INLINE:
                goes_on = number + 1 in self.singles and self.bindings[number + 1].type is each.type
                self.singles[number] = self.singles[number + 1] + 1 if goes_on else 1

    def excess(self) -> LimitError | None:
        """Which limit the layout is beyond, if any."""
        total = sum(binding.descriptors for binding in self.bindings.values())
        if total > self.limit:
            name = "maxPushDescriptors" if self.push else "maxPerSetDescriptors"
            return LimitError(
                f"{total} descriptors in one set, and the limit is {self.limit}", name, total
            )
        for number, binding in self.bindings.items():
            if binding.type is INLINE and binding.count > MAX_INLINE_BLOCK_SIZE:
                return LimitError(
                    f"binding {number} is an inline uniform block of {binding.count} bytes, "
                    f"and the limit is {MAX_INLINE_BLOCK_SIZE}",
                    "maxInlineUniformBlockSize",
                    binding.count,
                )
        return None

    def max_variable_count(self) -> int:
        """The largest count that the variable binding could have. Zero if there is none."""
        if self._variable is None:
            return 0
        if self.bindings[self._variable].type is INLINE:
            return MAX_INLINE_BLOCK_SIZE
        fixed = sum(each.descriptors for each in self.bindings.values() if not each.variable)
        return max(self.limit - fixed, 0)

    def counts(self, variable_count: int) -> Mapping[int, int]:
        """The length of each binding in a set allocated with `variable_count`."""
        if self._variable is None:
            return self._counts
        if variable_count > (most := self._counts[self._variable]):
            raise InvalidUsageError(
                f"a variable count of {variable_count} for binding {self._variable} of {self}, "
                f"which allows {most}"
            )
        return self._counts | {self._variable: variable_count}


def check_push_range(offset: int, size: int) -> None:
    if offset + size > MAX_PUSH_CONSTANTS_SIZE:
        raise LimitError(
            f"push constants end at byte {offset + size}, "
            f"and the limit is {MAX_PUSH_CONSTANTS_SIZE}",
            "maxPushConstantsSize",
            offset + size,
        )


class PipelineLayout(Named):
    kind = "pipeline layout"

    def __init__(self, sets: Sequence[SetLayout], push_size: int = 0) -> None:
        super().__init__()
        if len(sets) > MAX_BOUND_SETS:
            raise LimitError(
                f"{len(sets)} descriptor sets in a layout, and the limit is {MAX_BOUND_SETS}",
                "maxBoundDescriptorSets",
                len(sets),
            )
        self.sets = tuple(sets)
        self.push_size = push_size  # where its last push-constant range ends

    def set_layout(self, index: int) -> SetLayout:
        if not 0 <= index < len(self.sets):
            raise InvalidUsageError(f"{self} has no set {index}")
        return self.sets[index]

    def check_covers(self, used: Iterable[tuple[int, int]]) -> None:
        for index, number in sorted(used):
            if index >= len(self.sets) or number not in self.sets[index].bindings:
                raise InvalidUsageError(
                    f"the shader uses set {index}, binding {number}, which {self} lacks"
                )

"""Turns plugins' counts into instructions while a shader is lowered, and collects them as it runs.

Each thread has its own counters, and after them the memos of the native engine. They are added to
the plugins' every few milliseconds, so a process that dies has lost next to nothing.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from vkscope.runtime.base.rounding import round_up
from vkscope.runtime.base.watchdog import Watchdog
from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.details import (
    COPY_ALIGNMENT,
    COUNTER_SIZE,
    EVERY_SIZE,
    Access,
    Measure,
    Quantity,
    Region,
    Space,
    memo_size,
)
from vkscope.runtime.compiler.ir.program import Value
from vkscope.runtime.compiler.ir.scalars import I32
from vkscope.runtime.compiler.lowering import matrices
from vkscope.runtime.compiler.lowering.context import (
    Context,
    Handle,
    Pointer,
    Probes,
    ProbesBeside,
    TexelPointer,
)
from vkscope.runtime.compiler.lowering.memory import in_its_region
from vkscope.runtime.compiler.spirv.instruction import Instruction
from vkscope.runtime.engines.launch import Launch
from vkscope.runtime.observation.views.counts import Count, Counted
from vkscope.runtime.observation.views.reachable import Reachable
from vkscope.runtime.observation.views.reflection import Reflection
from vkscope.runtime.observation.views.requests import Requests
from vkscope.runtime.resources.descriptors.descriptor import Descriptor, ImageDescriptor, Shadow

_COUNTERS = Region("counters", Space.DESCRIPTOR, binding=(-1 << 23, 0), own_up_to=EVERY_SIZE)
_TABLES_SET = -1 << 24  # and below: for each element of a binding, its address and its texels' size
_ADDRESS, _TEXEL_SIZE, _ROW_SIZE = 0, 4, 8
_COSTS = {Counted.SECTORS: Quantity.SECTORS, Counted.BANK_PASSES: Quantity.BANK_PASSES}


def _table_binding(binding: tuple[int, int]) -> tuple[int, int]:
    return _TABLES_SET - binding[0], binding[1]


class Counting:
    """All the counts of one shader."""

    def __init__(self, reflection: Reflection, requests: Requests) -> None:
        self.reflection = reflection
        self._targets: list[tuple[int, memoryview]] = []  # each after its first counter's index
        counts, self._length = [], 0
        for target, its_counts in requests.counts:
            self._targets.append((self._length, target))
            counts += [replace(each, index=each.index + self._length) for each in its_counts]
            self._length += len(target)
        spelled = [
            (
                x.position,
                x.counted,
                x.index,
                x.address and (x.address.id, x.address.kind, x.address.piece),
            )
            for x in counts
        ]
        self.key = "counting", self._length, *spelled
        self.at: dict[int, list[tuple[Count, int]]] = defaultdict(list)  # with a memo's offset
        self._size = self._length * COUNTER_SIZE
        for each in counts:
            self.at[each.position].append((each, self._size))
            if each.counted in _COSTS:
                self._size += memo_size(reflection.lowered.subgroup_size)

    @contextmanager
    def running(
        self, launch: Launch, reachable: Reachable, watchdog: Watchdog, threads: int
    ) -> Iterator[Launch]:
        copies = np.zeros((threads, round_up(self._size, COPY_ALIGNMENT)), np.uint8)
        counters = copies[:, : self._length * COUNTER_SIZE].view(np.int64)
        added = np.zeros(self._length, np.int64)

        def collect() -> None:
            totals = counters.sum(0)
            for first, target in self._targets:
                np.frombuffer(target, np.int64)[:] += (totals - added)[first:][: len(target)]
            added[:] = totals

        def checkpoint() -> None:
            collect()
            launch.checkpoint()

        assert _COUNTERS.binding
        descriptors = {**launch.descriptors, _COUNTERS.binding: [Shadow(copies[0])]}
        for binding, array in reachable.descriptors.items():
            rows = np.array([_row(reachable, each) for each in array], np.uint32)
            descriptors[_table_binding(binding)] = [Shadow(rows.reshape(-1).view(np.uint8))]
        outer, watchdog.checkpoint = watchdog.checkpoint, checkpoint
        try:
            yield replace(launch, descriptors=descriptors, threads=threads, checkpoint=checkpoint)
        finally:
            watchdog.checkpoint = outer
            collect()


def _row(reachable: Reachable, descriptor: Descriptor) -> tuple[int, int]:
    if isinstance(descriptor, ImageDescriptor):
        return 0, descriptor.view.format.size if descriptor.view else 0
    bound = reachable.range_of(descriptor)
    return bound.address % (1 << 32) if bound and bound.memory.id else 0, 0


class Counters(ProbesBeside):
    def __init__(self, inner: Probes, counting: Counting) -> None:
        super().__init__(inner)
        self._counting, self._reflection = counting, counting.reflection
        self._tables: dict[tuple[int, int], Region] = {}

    def before(self, context: Context, instruction: Instruction) -> None:
        super().before(context, instruction)
        for count, memo in self._counting.at.get(instruction.position, ()):
            if not count.address or count.address.id in context.items:
                self._count(context, instruction, count, memo)

    def _count(self, context: Context, instruction: Instruction, count: Count, memo: int) -> None:
        build, size, end = context.builder, 0, (count.index + 2) * COUNTER_SIZE
        match count.counted:
            case Counted.LANES:
                quantity, value = Quantity.LANES, context.zero
            case Counted.WORKGROUPS:
                is_first = build(op.EQ, context.local_index, 0)
                quantity, value = Quantity.SUM, build(op.UCONVERT, is_first, to=I32)
            case Counted.DIVERGENCE:
                quantity, value = Quantity.DIVERGENCE, self._way(context, instruction)
            case Counted.TEXEL_BYTES:
                assert count.address
                item = context.item(count.address.id)
                assert isinstance(item, TexelPointer | Handle)
                image = item.image if isinstance(item, TexelPointer) else item.descriptor
                assert isinstance(image.region, Region)
                quantity, value = (
                    Quantity.SUM,
                    self._look_up(context, image, image.region, _TEXEL_SIZE),
                )
            case _:
                assert count.address
                pointer = context.pointer(count.address.id)
                if count.address.type:
                    transfer = matrices.Transfer.of(instruction)
                    pointer = matrices.piece(context, transfer, count.address.piece)
                quantity, value = _COSTS[count.counted], self._address(context, pointer)
                size, end = (
                    self._reflection.public(pointer.pointee).size,
                    memo + memo_size(context.subgroup_size),
                )
        if quantity in (Quantity.SUM, Quantity.DIVERGENCE):
            end -= COUNTER_SIZE
        build.emit(
            op.MEASURE, [value], (), Measure(quantity, _COUNTERS, count.index, end, size, memo)
        )

    def _way(self, context: Context, branch: Instruction) -> Value:
        """The same number for the lanes that go to the same block."""
        build, selector = context.builder, context.scalar(branch.operands[0])
        if branch.opname != "OpSwitch":
            is_choice = branch.operands[1] != branch.operands[2]
            return build(op.UCONVERT, selector, to=I32) if is_choice else context.zero
        label = build.constant(I32, branch.operands[1])
        for value, target in self._reflection.cases(branch).items():
            label = build(op.SELECT, build(op.EQ, selector, value), target, label)
        return label

    def _address(self, context: Context, pointer: Pointer) -> Value:
        """Its low 32 bits."""
        build = context.builder

        def start(region: Region) -> list[Value]:
            if region.binding:
                return [self._look_up(context, pointer, region, _ADDRESS)]
            symbol = self._reflection.symbols.get(region.variable_id)
            return [build.constant(I32, symbol.address if symbol else 0)]

        address = build(op.IADD, in_its_region(context, pointer, [I32], start)[0], pointer.offset)
        for index, stride in pointer.indices:
            address = build(
                op.IADD, address, build(op.IMUL, build(op.UCONVERT, index, to=I32), stride)
            )
        return address

    def _look_up(self, context: Context, pointer: Pointer, region: Region, column: int) -> Value:
        assert region.binding
        table = Region("table", Space.DESCRIPTOR, 0, _table_binding(region.binding), read_only=True)
        access = Access(self._tables.setdefault(region.binding, table), column, (_ROW_SIZE,))
        operands = context.zero, pointer.element or context.zero
        return context.builder.emit(op.LOAD_INVARIANT, operands, [I32], access)[0]

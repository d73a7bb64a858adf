"""A program made ready for the interpreter, and its dispatch in batches."""

import math
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from functools import cached_property

from vkscope.runtime.base.watchdog import Watchdog, preparing
from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.details import Region, Space
from vkscope.runtime.compiler.ir.polling import find_contention
from vkscope.runtime.compiler.ir.program import Program
from vkscope.runtime.compiler.ir.scalars import Scalar
from vkscope.runtime.engines.interpreter import control, schedules
from vkscope.runtime.engines.interpreter.batch import Batch, Dispatch
from vkscope.runtime.engines.interpreter.headroom import headroom
from vkscope.runtime.engines.interpreter.lanes import Node
from vkscope.runtime.engines.interpreter.registers import Registers
from vkscope.runtime.engines.interpreter.stages import stage_batches
from vkscope.runtime.engines.interpreter.storage import Storage
from vkscope.runtime.engines.launch import Launch

# Enough lanes to hide the cost of a NumPy call, and few enough for its arrays to stay in cache.
MAX_BATCH_LANES = 1 << 16
MAX_BATCH_BYTES = 128 << 20


def _bytes_per_workgroup(program: Program, registers: Registers, width: int) -> int:
    planes: set[tuple[Region, Scalar]] = set()
    for instruction in program.instructions:
        if instruction.operation in (op.LOAD, op.STORE, op.ATOMIC):
            access = instruction.access
            planes.add((access.region, (instruction.results or instruction.operands)[-1].type))
    variables = sum(r.size * (width if r.space is Space.PRIVATE else 1) for r, _ in planes)
    # Lanes that have parted hold a second copy of the registers.
    return variables + 2 * 4 * width * (registers.variable_count + 1)


def _compute_batches(dispatch: Dispatch, workgroups: int) -> Iterator[Batch]:
    total = math.prod(dispatch.launch.groups)
    firsts: Sequence[int] = range(0, total, workgroups)
    if dispatch.launch.schedule:
        schedule = schedules.Schedule(dispatch.launch.schedule)
        workgroups = schedule.batch_workgroups(total, workgroups)
        firsts = schedule.arranged(range(0, total, workgroups))
    dispatch.unstarted = total
    for first in firsts:
        dispatch.watchdog.progress(total - dispatch.unstarted, total)
        dispatch.unstarted -= (count := min(workgroups, total - first))
        yield Batch(dispatch, first, count)


class Executable:
    @preparing()
    def __init__(self, program: Program, width: int, subgroup_size: int) -> None:
        self._width, self._subgroup_size = width, subgroup_size
        registers, contention = Registers(program), find_contention(program)
        self._program, self._contention = program, contention
        self._initial = registers.initial
        self._start = control.link(program, registers, contention.retrying)
        self._tables: dict[tuple[Region, Scalar], Storage] = {}
        fitting = MAX_BATCH_BYTES // _bytes_per_workgroup(program, registers, width)
        takes_turns = contention.polling or contention.has_lock
        self.batch_workgroups = 1 if takes_turns else max(1, min(fitting, MAX_BATCH_LANES // width))

    def batches(self, launch: Launch, watchdog: Watchdog) -> Generator[Batch, None, None]:
        """Each is ready for `control.advance`. The dispatch ends when this does, or is closed."""
        dispatch = Dispatch(launch, watchdog, self._width, self._subgroup_size, self._tables)
        split = _compute_batches if launch.invocations is None else stage_batches
        is_draw = launch.invocations is not None  # whose size is not known yet
        lanes = MAX_BATCH_LANES if is_draw else math.prod(launch.groups) * self._width
        try:
            with headroom(lanes):
                for batch in split(dispatch, self.batch_workgroups):
                    batch.work.append((self._start, [batch.all_lanes(), *self._initial[1:]]))
                    yield batch
        finally:
            for written in dispatch.written.values():
                written.note_device_write()

    @cached_property
    def _start_in_turns(self) -> Node | None:
        """None if its subgroups stay in lockstep in every schedule."""
        program, contention = self._program, self._contention
        if self._width <= self._subgroup_size:
            return None
        if schedules.waits_across_barriers(program, contention.polling):
            return None
        pausing = schedules.pausing_at_barriers(program)
        return control.link(pausing, Registers(program), contention.retrying)

    def run(self, launch: Launch, watchdog: Watchdog) -> None:
        start = self._start_in_turns if launch.schedule else None
        schedule = schedules.Schedule(launch.schedule) if start else None
        with closing(self.batches(launch, watchdog)) as batches:
            for batch in batches:
                if start and schedule:
                    schedules.run_in_turns(batch, start, schedule)
                else:
                    control.advance(batch)

"""REPORT and TALLY give the same records and sums on both engines."""

from types import SimpleNamespace

import numpy as np
import pytest

from vkscope.runtime.base.settings import Engine, Settings
from vkscope.runtime.base.watchdog import Watchdog
from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.details import (
    EVERY_SIZE,
    Channel,
    Input,
    Region,
    Report,
    Space,
    Tally,
)
from vkscope.runtime.compiler.ir.emitter import Emitter
from vkscope.runtime.compiler.ir.program import Program
from vkscope.runtime.compiler.ir.scalars import F32, I32, I64
from vkscope.runtime.engines.choice import Engines, Recipe
from vkscope.runtime.engines.code_cache import CacheEntry
from vkscope.runtime.engines.launch import Launch

WIDTH, WORKGROUPS, THREADS = 20, 3000, 4


def program():
    emitter = Emitter(Program())
    (group,) = emitter.emit(op.INPUT, (), [I32], Input.WORKGROUP_NUMBER)
    (local,) = emitter.emit(op.INPUT, (), [I32], Input.LOCAL_INDEX)
    operands = [(local & 1).equals(1), local.to(F32), group.to(I64) << 40]
    emitter.emit(op.REPORT, operands, detail=Report(Channel.DETECTION, 7))
    sums = Region("sums", Space.DESCRIPTOR, binding=(0, 0), own_up_to=EVERY_SIZE)
    emitter.emit(op.TALLY, [local.to(I64)], detail=Tally(sums, 0, op.SUM))
    emitter.emit(op.TALLY, [emitter.constant(I64, 3)], detail=Tally(sums, 1, op.SUM))
    emitter.emit(op.TALLY, [(group + local).to(I64)], detail=Tally(sums, 2, op.MAXIMUM))
    return emitter.program


@pytest.mark.parametrize("engine", [Engine.INTERPRETER, Engine.NATIVE])
def test_every_record_arrives_once_and_tallies_add_up(engine):
    received, sums = [], np.zeros((THREADS, 4, 4), np.uint64)

    def receive(records):
        columns = records.numbers, records.workgroups, records.invocations, *records.operands.T
        received.extend(np.stack(columns, 1).tolist())

    first_copy = SimpleNamespace(data=sums[0].view(np.uint8).ravel(), note_device_write=int)
    launch = Launch((30, 50, 2), (5, 0, 0), {(0, 0): [first_copy]}, threads=THREADS)
    launch.receivers = {Channel.DETECTION: receive}
    recipe = Recipe(program, (WIDTH, 1, 1), 8, CacheEntry.root(None))
    engines = Engines("test", recipe, Settings(engine=engine))
    engines.run(launch, Watchdog("test", None, launch.checkpoint))
    assert engines.engine is engine
    assert sorted(received) == [
        [7, group, local, int(np.float32(local).view(np.uint32)), group << 40]
        for group in range(WORKGROUPS)
        for local in range(1, WIDTH, 2)
    ]
    assert sums[:, 0].sum() == WORKGROUPS * sum(range(WIDTH))
    assert sums[:, 1].sum() == WORKGROUPS * WIDTH * 3
    assert sums[:, 2].max() == WORKGROUPS + WIDTH - 2

"""Preparing a shader takes work in proportion to its size, and cannot outlast the timeout."""

import math
import threading

import pytest

from tests.runtime import shaders
from tests.runtime.compiler import growing
from vkscope.runtime.base import watchdog
from vkscope.runtime.base.errors import DeviceLostError, TimedOutError
from vkscope.runtime.base.settings import Engine, Settings
from vkscope.runtime.base.workers import WorkerPool
from vkscope.runtime.engines import choice
from vkscope.runtime.engines.launch import Launch
from vkscope.runtime.engines.native import compilation


def result_of(pipeline, word=0, **options):
    words = shaders.words(1, word)
    descriptors = {(0, 0): [shaders.Range(words.view("u1"))]}
    pipeline.dispatch(Launch((1, 1, 1), descriptors=descriptors, **options))
    return int(words[0])


def test_many_exits_with_many_variables_do_not_make_a_program_of_their_product():
    count, settings = 500, Settings(engine=Engine.INTERPRETER, verify_ir=True)
    pipeline = shaders.create(growing.breaks(count), settings)
    assert sum(len(each.operands) for each in pipeline.stage.program().instructions) < 50 * count
    product = 501 * math.prod(2 * number + 1 for number in range(1, count + 1))
    assert result_of(pipeline, 501) == product % 2**32


def test_the_timeout_ends_the_optimiser(monkeypatch):
    monkeypatch.setattr(watchdog, "LEAST_PREPARATION_SECONDS", 0)
    settings = Settings(timeout=0.001, cache=None)
    with pytest.raises(TimedOutError, match=r"0\.001 s while its shader was being compiled"):
        result_of(shaders.create(growing.straight(3000), settings))


def test_a_closed_device_ends_the_optimiser():
    def checkpoint():
        raise DeviceLostError

    pipeline = shaders.create(growing.straight(3000), Settings(cache=None))
    with pytest.raises(DeviceLostError) as raised:
        result_of(pipeline, checkpoint=checkpoint)
    assert "run_passes" in [entry.name for entry in raised.traceback]


def test_a_dispatch_does_not_wait_for_the_compiler_past_the_timeout(monkeypatch):
    busy, released = WorkerPool("busy compiler"), threading.Event()
    busy.offer(released.wait)
    monkeypatch.setattr(choice, "_compiler", busy)
    monkeypatch.setattr(choice, "PATIENCE_SECONDS", 0)
    settings = Settings(engine=Engine.NATIVE, timeout=0.2, cache=None)
    pipeline = shaders.create(growing.selections(2), settings)
    assert (result_of(pipeline), pipeline.stage.engine) == (1, Engine.INTERPRETER)
    released.set()
    busy.offer((compiled := threading.Event()).set)
    compiled.wait()
    assert (result_of(pipeline), pipeline.stage.engine) == (1, Engine.NATIVE)


@pytest.mark.parametrize("limit", ["MAX_COMPILED_OPERANDS", "MAX_COMPILED_LINES"])
def test_a_program_too_large_for_the_compiler_is_interpreted(monkeypatch, capfd, limit):
    monkeypatch.setattr(compilation, limit, 10)
    settings = Settings(engine=Engine.NATIVE, cache=None, verbose=True)
    assert result_of(shaders.create(growing.selections(9), settings)) == 1
    assert "beyond the compiler's limit of 10" in capfd.readouterr().err

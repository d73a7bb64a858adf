"""Compiled dispatches on a queue: in lists, planned once, and brief ones on the caller's thread."""

import gc
import threading
import time
import weakref

import numpy as np
import pytest

from tests.runtime import shaders
from vkscope.runtime.base.errors import DeviceLostError
from vkscope.runtime.base.settings import Engine, Settings
from vkscope.runtime.capabilities.heap import MEMORY_TYPES
from vkscope.runtime.commands.barriers import PipelineBarrier
from vkscope.runtime.commands.command_buffer import CommandBuffer
from vkscope.runtime.commands.dispatch import ComputeState, Dispatch
from vkscope.runtime.commands.transfer import FillBuffer
from vkscope.runtime.device.device import Device
from vkscope.runtime.device.queue import Submission
from vkscope.runtime.pipelines.pipeline import BindPoint
from vkscope.runtime.resources.descriptors.layouts import Binding, DescriptorType, SetLayout
from vkscope.runtime.resources.descriptors.sets import DescriptorSet
from vkscope.runtime.resources.memory.allocation import Memory
from vkscope.runtime.resources.sync import Point, TimelineSemaphore

STORAGE = DescriptorType.STORAGE_BUFFER
HEAD = """layout(local_size_x = 64) in;
layout(binding = 0) coherent buffer Words { uint words[]; };
layout(push_constant) uniform Push { uint given; };
"""
# No two orders of these steps give one result.
STEP = HEAD + "void main() { uint i = gl_GlobalInvocationID.x; words[i] = words[i] * 3u + given; }"
WAIT = HEAD + "void main() { words[1] = 1u; while (atomicAdd(words[0], 0u) < given) {} }"
WORDS = 64 * 512


class Scene:
    def __init__(self, timeout=None):
        self.settings = Settings(engine=Engine.NATIVE, timeout=timeout)
        self.device = Device(self.settings)
        self.set = DescriptorSet(SetLayout({0: Binding(STORAGE, 1)}))
        self.bind_new_memory()

    def bind_new_memory(self):
        self.range = Memory(self.device, 4 * WORDS, MEMORY_TYPES[0]).range()
        self.words = self.range.data.view(np.uint32)
        self.set.write(0, 0, STORAGE, [self.range])

    def compiled(self, source):
        pipeline = shaders.create(shaders.glsl(source), self.settings)
        self.run(self.dispatch(pipeline, 0))
        self.words[:] = 0
        return pipeline

    def dispatch(self, pipeline, given, groups=1):
        buffer = CommandBuffer()
        buffer.bind_pipeline(BindPoint.COMPUTE, pipeline)
        buffer.bind_sets(BindPoint.COMPUTE, 0, [self.set], ())
        buffer.push(0, np.uint32(given).tobytes())
        return Dispatch(ComputeState.of(buffer), (groups, 1, 1))

    def submit(self, *commands, **more):
        self.device.queue().submit(Submission(commands, **more))

    def run(self, *commands):
        self.submit(*commands)
        self.device.wait_idle()


@pytest.fixture
def scenes():
    made = []
    yield lambda **options: made.append(Scene(**options)) or made[-1]
    for each in made:
        each.device.close()


def test_dispatches_of_every_size_and_the_transfers_between_them_keep_their_order(scenes):
    scene, random = scenes(), np.random.default_rng(1)
    pipeline, commands, expected = scene.compiled(STEP), [], np.zeros(WORDS, np.uint32)
    for given, groups in enumerate(random.choice([0, 1, 2, 37, 512], 2000).tolist()):
        commands += [scene.dispatch(pipeline, given, groups), PipelineBarrier(())]
        expected[: 64 * groups] = expected[: 64 * groups] * 3 + given
        if given % 700 == 699:
            commands.append(FillBuffer(scene.range.slice(0, 400), 5))
            expected[:100] = 5
    scene.run(*commands)
    assert (scene.words == expected).all()


def test_a_recording_follows_its_set_from_one_submission_to_the_next(scenes):
    scene = scenes()
    command, first = scene.dispatch(scene.compiled(STEP), 1), scene.words
    scene.run(command, command)
    scene.bind_new_memory()
    scene.run(command)
    assert (first[0], scene.words[0]) == (4, 1)


def test_a_dispatch_recorded_again_takes_what_has_changed(scenes):
    scene = scenes()
    pipeline, doubling = scene.compiled(STEP), scene.compiled(STEP.replace("3u", "2u"))
    for arguments in [(pipeline, 1), (pipeline, 1), (pipeline, 2), (doubling, 2), (doubling, 2, 2)]:
        scene.run(scene.dispatch(*arguments))
    assert (scene.words[0], scene.words[64]) == (62, 2)
    scene.bind_new_memory()
    scene.run(scene.dispatch(doubling, 2, 2))
    assert scene.words[0] == 2


def test_a_recording_keeps_no_freed_memory_that_it_reached_by_address(scenes):
    scene = scenes()
    pipeline = scene.compiled(f"""
        #extension GL_EXT_buffer_reference_uvec2 : require
        #extension GL_EXT_buffer_reference : require
        {HEAD}
        layout(buffer_reference) buffer Far {{ uint word; }};
        void main() {{ Far(uvec2(words[0], words[1])).word = given; }}""")
    command = scene.dispatch(pipeline, 7)
    for _ in range(2):
        memory = Memory(scene.device, 4, MEMORY_TYPES[0], addressable=True)
        scene.words.view(np.uint64)[0] = memory.base
        scene.run(command)
        assert memory.data[0] == 7
        memory.free()
        memory = weakref.ref(memory)
        gc.collect()
        assert memory() is None


def test_a_brief_submission_keeps_its_place_and_its_waits(scenes):
    scene = scenes()
    pipeline, semaphore = scene.compiled(STEP), TimelineSemaphore(scene.device.monitor)
    for _ in range(5):  # By now it is known to be quick.
        scene.run(scene.dispatch(pipeline, 0))
    scene.submit(scene.dispatch(pipeline, 1), waits=[Point(semaphore, 1)])
    scene.submit(scene.dispatch(pipeline, 2), signals=[Point(semaphore, 2)])
    assert scene.words[0] == 0
    semaphore.signal(1)
    scene.device.wait_idle()
    assert (scene.words[0], semaphore.query()) == (5, 2)


def test_a_loop_that_was_quick_holds_up_neither_its_submitter_nor_another_device(scenes):
    scene, other = scenes(timeout=60), scenes()
    waiting, stepping = scene.compiled(WAIT), other.compiled(STEP)
    for _ in range(5):
        scene.run(scene.dispatch(waiting, 0))
    scene.words[1] = 0
    scene.submit(scene.dispatch(waiting, 1))
    while not scene.words[1]:
        time.sleep(0.001)
    other.run(other.dispatch(stepping, 7, 512))
    assert (other.words == 7).all()
    scene.words[0] = 1
    scene.device.wait_idle()


def test_the_timeout_is_each_dispatchs_and_names_the_one_that_ran_past_it(scenes, capfd):
    scene = scenes(timeout=0.5)
    waiting, stepping, endless = scene.compiled(WAIT), scene.compiled(STEP), scene.compiled(WAIT)
    endless.name = "endless"

    def release_in_turn():
        for number in range(1, 9):
            time.sleep(0.1)
            scene.words[0] = number

    (releasing := threading.Thread(target=release_in_turn)).start()
    commands = [scene.dispatch(waiting, number) for number in range(1, 9)]
    with pytest.raises(DeviceLostError):
        scene.run(*commands, scene.dispatch(endless, 99), scene.dispatch(stepping, 1))
    releasing.join()
    assert 'pipeline "endless" ran past the timeout' in capfd.readouterr().err
    assert scene.words[2] == 0

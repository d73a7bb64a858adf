"""Each scene makes a mistake of synchronisation if asked, and otherwise tempts a false alarm."""

import mmap
import resource
import time

import numpy as np

from tests.icd import timelines
from tests.vkscope.tools.check import scenes
from tests.vkscope.tools.check.scenes import scene
from vkscope.cts_subset.harness import Buffer, Image, Pipeline, resources, vk

MISSING, HOST = "missing-barrier", "host-access"
COMPUTE, TRANSFER = vk.VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, vk.VK_PIPELINE_STAGE_TRANSFER_BIT
READ, WRITE = vk.VK_ACCESS_SHADER_READ_BIT, vk.VK_ACCESS_SHADER_WRITE_BIT
STEP = """#version 450
layout(local_size_x = 64) in;
layout(binding = 0) buffer Data { uint data[]; };
layout(push_constant) uniform Push { uint from, to; };
void main() { data[to + 2 * gl_LocalInvocationID.x] = data[from + 2 * gl_LocalInvocationID.x] + 1; }
"""


class Stage:
    """One buffer, and a shader that goes from every other word of one part to those of another."""

    def __init__(self, device, buffer=None):
        self.device, self.buffer = device, buffer or Buffer(device, np.ones(1024, np.uint32))
        self.pipeline = Pipeline(device, STEP, {0: self.buffer.descriptor()}, push_size=8)

    def step(self, commands, source, target):
        self.pipeline.dispatch(commands, push=np.array([source, target], np.uint32))

    def recorded(self, source=0, target=128):
        with self.device.record() as commands:
            self.step(commands, source, target)
        return commands

    def run(self, source=0, target=128):
        with self.device.execute() as commands:
            self.step(commands, source, target)

    def two_steps(self, between, first=(0, 128), second=(128, 256)):
        with self.device.execute() as commands:
            self.step(commands, *first)
            between(commands)
            self.step(commands, *second)


class Untouched(Buffer):
    """Mapped, with nothing written."""

    def __init__(self, device, size=mmap.PAGESIZE, *, coherent=True):
        self.device = device
        self.handle = device.create("Buffer", size=size, usage=resources.BUFFER_USAGE)
        flags = resources.COHERENT if coherent else vk.VK_MEMORY_PROPERTY_HOST_CACHED_BIT
        self.memory = device.allocate(size, flags)
        vk.vkBindBufferMemory(device.handle, self.handle, self.memory, 0)
        self.array = np.frombuffer(vk.vkMapMemory(device.handle, self.memory, 0, size, 0), "u4")

    def call(self, verb, offset=0, size=vk.VK_WHOLE_SIZE):
        part = vk.VkMappedMemoryRange(memory=self.memory, offset=offset, size=size)
        getattr(vk, f"vk{verb}MappedMemoryRanges")(self.device.handle, 1, [part])


def depend(commands, stages=(COMPUTE, COMPUTE), accesses=(WRITE, READ)):
    memory = vk.VkMemoryBarrier(srcAccessMask=accesses[0], dstAccessMask=accesses[1])
    vk.vkCmdPipelineBarrier(commands, *stages, 0, 1, [memory], 0, None, 0, None)


def fill(commands, buffer, size=vk.VK_WHOLE_SIZE):
    vk.vkCmdFillBuffer(commands, buffer.handle, 0, size, 1)


@scene(MISSING, "256 bytes of buffer .*read after the write")
def interleaved_words_need_no_barrier(device, bug):
    Stage(device).two_steps(lambda commands: None, second=(128 if bug else 129, 256))


@scene(MISSING, "access masks")
def execution_dependency_suffices_only_after_a_read(device, bug):
    second = (128, 256) if bug else (256, 0)
    Stage(device).two_steps(lambda commands: depend(commands, accesses=(0, 0)), second=second)


@scene(MISSING, "write after the read")
def write_after_read(device, bug):
    Stage(device).two_steps(lambda commands: None, second=(256, 0 if bug else 1))


@scene(MISSING, "write after the write")
def write_after_write(device, bug):
    Stage(device).two_steps(lambda commands: bug or depend(commands), second=(0, 128))


@scene(MISSING, "access masks and range")
def barrier_on_part_of_the_buffer(device, bug):
    stage = Stage(device)
    part = vk.VkBufferMemoryBarrier(
        srcAccessMask=WRITE,
        dstAccessMask=READ,
        buffer=stage.buffer.handle,
        offset=512,
        size=256 if bug else 508,
    )
    stage.two_steps(
        lambda x: vk.vkCmdPipelineBarrier(x, COMPUTE, COMPUTE, 0, 0, None, 1, [part], 0, None)
    )


@scene(MISSING, "nothing orders")
def chain_of_barriers(device, bug):
    def between(commands):
        depend(commands, (COMPUTE, TRANSFER), (WRITE, 0))
        link = vk.VK_PIPELINE_STAGE_TOP_OF_PIPE_BIT if bug else TRANSFER
        depend(commands, (link, COMPUTE), (0, READ))

    Stage(device).two_steps(between)


@scene(MISSING, "read after the write")
def transfer_then_dispatch(device, bug):
    stage = Stage(device)
    with device.execute() as commands:
        fill(commands, stage.buffer, 512)
        source = (COMPUTE, WRITE) if bug else (TRANSFER, vk.VK_ACCESS_TRANSFER_WRITE_BIT)
        depend(commands, (source[0], COMPUTE), (source[1], READ))
        stage.step(commands, 0, 128)


@scene(MISSING, "12 bytes")
def indirect_arguments(device, bug):
    stage, arguments = Stage(device), Buffer(device, 12)
    with device.execute() as commands:
        fill(commands, arguments)
        later = COMPUTE, READ
        if not bug:
            later = vk.VK_PIPELINE_STAGE_DRAW_INDIRECT_BIT, vk.VK_ACCESS_INDIRECT_COMMAND_READ_BIT
        depend(commands, (TRANSFER, later[0]), (vk.VK_ACCESS_TRANSFER_WRITE_BIT, later[1]))
        stage.pipeline.bind(commands)
        stage.pipeline.push(commands, np.array([0, 128], np.uint32))
        vk.vkCmdDispatchIndirect(commands, arguments.handle, 0)


@scene(MISSING, "of image")
def barrier_on_another_mip_level(device, bug):
    image, buffer = Image(device, "R32_UINT", (4, 4), levels=2), Buffer(device, 64)
    part = vk.VkImageMemoryBarrier(
        srcAccessMask=vk.VK_ACCESS_TRANSFER_WRITE_BIT,
        dstAccessMask=vk.VK_ACCESS_TRANSFER_READ_BIT,
        oldLayout=resources.GENERAL,
        newLayout=resources.GENERAL,
        image=image.handle,
        subresourceRange=vk.VkImageSubresourceRange(image.aspects, int(not bug), 1, 0, 1),
    )
    with device.execute() as commands:
        regions = 1, [image.region(1)]
        vk.vkCmdCopyBufferToImage(commands, buffer.handle, image.handle, 1, *regions)
        vk.vkCmdPipelineBarrier(commands, TRANSFER, TRANSFER, 0, 0, None, 0, None, 1, [part])
        vk.vkCmdCopyImageToBuffer(commands, image.handle, 1, buffer.handle, *regions)


@scene(MISSING, "on 4 bytes of image")
def sampled_level_beside_the_one_being_written(device, bug):
    image = Image(
        device, "R32_SFLOAT", (4, 4), vk.VK_IMAGE_USAGE_SAMPLED_BIT, levels=1 if bug else 2
    )
    source = """#version 450
        layout(binding = 0) uniform sampler2D picture;
        void main() { vec4 texel = textureLod(picture, vec2(0), 0); }"""
    pipeline = Pipeline(device, source, {0: image.descriptor(resources.Sampler(device))})
    buffer, region = Buffer(device, 64), image.region(image.levels - 1)
    with device.execute() as commands:
        vk.vkCmdCopyBufferToImage(commands, buffer.handle, image.handle, 1, 1, [region])
        pipeline.dispatch(commands)


@scene(MISSING, "nothing orders")
def event_set_too_early(device, bug):
    stage, event = Stage(device), device.create("Event")
    memory = vk.VkMemoryBarrier(srcAccessMask=WRITE, dstAccessMask=READ)
    with device.execute() as commands:
        steps = [
            lambda: stage.step(commands, 0, 128),
            lambda: vk.vkCmdSetEvent(commands, event, COMPUTE),
        ]
        for step in steps[:: -1 if bug else 1]:
            step()
        vk.vkCmdWaitEvents(commands, 1, [event], COMPUTE, COMPUTE, 1, [memory], 0, None, 0, None)
        stage.step(commands, 128, 256)


@scene(MISSING, "nothing orders")
def fence_between_submissions(device, bug):
    stage = Stage(device)
    first, second = stage.recorded(), stage.recorded(128, 256)
    fence = device.submit(first)
    time.sleep(0.05) if bug else device.wait(fence)
    device.wait(device.submit(second))


@scene(MISSING, "nothing orders", "timelineSemaphore")
def semaphore_between_queues(device, bug):
    stage, semaphore = Stage(device), timelines.timeline(device)
    first, second = stage.recorded(), stage.recorded(128, 256)
    waits = {semaphore: 1 if bug else 2}
    timelines.submit(device, second, waits=waits, queue=timelines.second_queue(device))
    timelines.submit(device, signals={semaphore: 1})
    timelines.submit(device, first, signals={semaphore: 2})


@scene(MISSING, "nothing orders", "timelineSemaphore")
def host_relays_between_queues(device, bug):
    stage, semaphore = Stage(device), timelines.timeline(device)
    first, second = stage.recorded(), stage.recorded(128, 256)
    other = timelines.second_queue(device)
    last = timelines.submit(device, second, waits={semaphore: 1}, queue=other)
    fence = device.submit(first)
    if not bug:
        device.wait(fence)
    timelines.signal(device, semaphore, 1)
    device.wait(last)


@scene(HOST, "did not flush")
def flush_of_what_the_device_reads(device, bug):
    stage = Stage(device, Untouched(device, coherent=False))
    stage.buffer.array[:] = 5
    stage.buffer.call("Flush", 0, 256 if bug else 512)
    stage.run()


@scene(HOST, "not invalidated")
def invalidate_before_reading(device, bug):
    buffer = Untouched(device, coherent=False)
    with device.execute() as commands:
        fill(commands, buffer)
    if not bug:
        buffer.call("Invalidate")
    assert buffer.array[3] == 1


def pending(device, commands):
    """Submits them, and returns the wait."""
    fence = device.submit(commands)
    return lambda: device.wait(fence)


@scene(HOST, "host write of 4 bytes .* pending work reads")
def store_beside_what_pending_work_reads(device, bug):
    stage = Stage(device)
    finish = pending(device, stage.recorded())
    stage.buffer.array[2 if bug else 3] = 9
    finish()
    stage.buffer.array[2] = 10


@scene(HOST, "host read .* pending work writes")
def load_before_the_wait(device, bug):
    buffer = Untouched(device)
    buffer.array[100] = 0
    with device.record() as commands:
        fill(commands, buffer, vk.VK_WHOLE_SIZE if bug else 64)
    finish = pending(device, commands)
    buffer.array[100].item()
    finish()
    assert buffer.array[0] == 1


@scene(HOST, "host read .* pending work writes")
def load_of_a_lone_result_before_the_wait(device, bug):
    buffer = Untouched(device)
    with device.record() as commands:
        fill(commands, buffer, 4)
    finish = pending(device, commands)
    if not bug:
        finish()
    buffer.array[0].item()


@scene("uninitialized", "from data", "timelineSemaphore")
def store_after_the_submit_but_before_its_semaphore(device, bug):
    stage, semaphore = Stage(device, Untouched(device)), timelines.timeline(device)
    fence = timelines.submit(device, stage.recorded(), waits={semaphore: 1})
    stage.buffer.array[: 120 if bug else 128] = 0
    timelines.signal(device, semaphore, 1)
    device.wait(fence)


@scene("uninitialized", "from data")
def host_stores_of_any_value_count(device, bug):
    for byte in () if bug else (0, 0xCD, 0xFF):
        stage = Stage(device, Untouched(device))
        stage.buffer.array.view(np.uint8)[:512] = byte
        stage.run()
    stage = Stage(device, Untouched(device))
    stage.buffer.array[: 64 if bug else 128] = [1, 2, 0xCDCDCDCD, 4] * (16 if bug else 32)
    stage.run()


@scene("uninitialized", "from data")
def copy_carries_what_is_unwritten(device, bug):
    source, stage = Untouched(device), Stage(device)
    source.array[: 64 if bug else 128] = 0
    vk.vkUnmapMemory(device.handle, stage.buffer.memory)
    with device.execute() as commands:
        region = vk.VkBufferCopy(0, 0, 4096)
        vk.vkCmdCopyBuffer(commands, source.handle, stage.buffer.handle, 1, [region])
    stage.run()


def destroying(kind, handle_of):
    @scene(HOST, f"{kind} .* is destroyed")
    def run(device, bug):
        stage, spare = Stage(device), Stage(device)
        spare.run()
        finish = pending(device, stage.recorded())
        device.destroy(handle_of(stage if bug else spare))
        finish()
        if not bug:
            device.destroy(handle_of(stage))

    return run


destroyed_buffer = destroying("buffer", lambda stage: stage.buffer.handle)
freed_memory = destroying("memory", lambda stage: stage.buffer.memory)
destroyed_pipeline = destroying("pipeline", lambda stage: stage.pipeline.handle)


@scene(HOST, "command buffer .* is destroyed")
def a_later_fence_covers_earlier_work(device, bug):
    commands = Stage(device).recorded()
    fences = device.submit(), device.submit(commands), device.submit()
    device.wait(fences[0 if bug else 2])
    vk.vkFreeCommandBuffers(device.handle, device.pool, 1, [commands])


@scene(MISSING, "256 bytes")
def shadow_of_a_huge_buffer_is_paid_for_by_the_page(device, bug):
    source = """#version 450
        layout(local_size_x = 64) in;
        layout(binding = 0) buffer Data { uint data[]; };
        void main() { data[gl_LocalInvocationID.x << 22] = 1; }"""
    before, size = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, 1 << 30
    buffer = Buffer.__new__(Buffer)
    buffer.handle = device.create("Buffer", size=size, usage=resources.BUFFER_USAGE)
    vk.vkBindBufferMemory(device.handle, buffer.handle, device.allocate(size), 0)
    pipeline = Pipeline(device, source, {0: buffer.descriptor()})
    with device.execute() as commands:
        pipeline.dispatch(commands)
        depend(commands, accesses=(0 if bug else WRITE, WRITE))
        pipeline.dispatch(commands)
    assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before < 160 << 10  # KiB


SCENES, results, test_a_mistake_and_its_twin = scenes.tests(globals())


def test_without_page_tracking_every_twin_still_passes():
    results = scenes.play(__file__, VKSCOPE_PAGE_TRACKING=0)
    assert [each for correct, _ in results.values() for each in correct] == []
    for name in ("flush_of_what_the_device_reads", "store_beside_what_pending_work_reads"):
        scenes.judge(SCENES[name], *results[name])

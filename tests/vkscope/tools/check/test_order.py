"""Scopes, chains, semaphores and ownership, by the specification's synchronisation chapter."""

import mmap

import numpy as np

from tests.icd import timelines
from tests.vkscope.tools.check import scenes
from tests.vkscope.tools.check.recording import (
    IGNORED,
    READ,
    WRITTEN,
    Local,
    barrier,
    clear,
    copy_out,
    fill,
    read_back,
    recorded,
    transition,
)
from tests.vkscope.tools.check.scenes import scene
from vkscope.cts_subset.cases.api import external
from vkscope.cts_subset.harness import Buffer, Image, Pipeline, vk

MISSING, HOST = "missing-barrier", "host-access"


def between_fill_and_copy(device, between):
    buffer = Local(device)
    with device.execute() as commands:
        fill(commands, buffer)
        between(commands, buffer)
        copy_out(commands, buffer)


@scene(MISSING, "4 bytes .* read after the write")
def the_first_of_thousands_is_remembered(device, bug):
    buffer = Local(device, 4 * 1500)
    with device.execute() as commands:
        for word in range(int(not bug), 1500):
            fill(commands, buffer, 4 * word, 4)
            if word % 10 == 0:
                barrier(commands, "COMPUTE_SHADER:SHADER_WRITE", READ)
        copy_out(commands, buffer)


@scene(MISSING, "access masks")
def accesses_count_only_at_the_source_stages_named(device, bug):
    source = f"{'BOTTOM_OF_PIPE' if bug else 'ALL_COMMANDS'}:MEMORY_WRITE"
    between_fill_and_copy(device, lambda commands, _: barrier(commands, source, READ))


@scene(MISSING, "access masks")
def accesses_count_only_at_the_destination_stages_named(device, bug):
    destination = f"{'TOP_OF_PIPE' if bug else 'ALL_COMMANDS'}:MEMORY_READ"
    between_fill_and_copy(device, lambda commands, _: barrier(commands, WRITTEN, destination))


@scene(MISSING, "access masks")
def availability_comes_before_visibility(device, bug):
    def between(commands, _):
        for masks in [(WRITTEN, "TRANSFER"), ("TRANSFER", READ)][:: -1 if bug else 1]:
            barrier(commands, *masks)

    between_fill_and_copy(device, between)


@scene(MISSING, "access masks")
def availability_by_range_and_visibility_for_all(device, bug):
    def between(commands, buffer):
        barrier(commands, WRITTEN, "TRANSFER", Local(device) if bug else buffer)
        barrier(commands, "TRANSFER", READ)

    between_fill_and_copy(device, between)


@scene(MISSING, "nothing orders")
def chain_through_a_logically_later_stage(device, bug):
    def between(commands, _):
        links = ["VERTEX_SHADER", "COLOR_ATTACHMENT_OUTPUT"][:: -1 if bug else 1]
        barrier(commands, WRITTEN, links[0])
        barrier(commands, links[1], READ)

    between_fill_and_copy(device, between)


@scene(MISSING, "access masks")
def uniform_reads_have_their_own_access_type(device, bug):
    source = """#version 450
        layout(binding = 0) uniform In { uint given; };
        layout(binding = 1) buffer Out { uint result; };
        void main() { result = given; }"""
    buffer = Local(device)
    bindings = {0: buffer.descriptor("uniform"), 1: Local(device).descriptor()}
    with device.execute() as commands:
        fill(commands, buffer)
        barrier(commands, WRITTEN, f"COMPUTE_SHADER:{'SHADER' if bug else 'UNIFORM'}_READ")
        Pipeline(device, source, bindings).dispatch(commands)


@scene(MISSING, "read after the write")
def atomics_of_two_dispatches_need_no_barrier(device, bug):
    source = """#version 450
        layout(binding = 0) buffer Counter { uint count; };
        void main() { atomicAdd(count, 1u); }"""
    buffer = Buffer(device, 4)
    pipeline = Pipeline(device, source, {0: buffer.descriptor()})
    with device.execute() as commands:
        pipeline.dispatch(commands)
        pipeline.dispatch(commands)
        if bug:
            copy_out(commands, buffer)


@scene(MISSING, "after the")
def an_atomic_load_of_a_narrow_scope_only_reads(device, bug):
    source = """#version 450
        #extension GL_KHR_memory_scope_semantics : require
        layout(binding = 0) buffer Counter { uint count; };
        layout(binding = 1) buffer Out { uint result; };
        void main() { result = atomicLoad(count, gl_ScopeWorkgroup, 0, 0); }"""
    buffer = Buffer(device, np.zeros(64, np.uint32))
    pipeline = Pipeline(device, source, {0: buffer.descriptor(), 1: Local(device).descriptor()})
    with device.execute() as commands:
        pipeline.dispatch(commands)
        (fill if bug else copy_out)(commands, buffer)


@scene(MISSING, "nothing orders")
def one_wait_for_two_events(device, bug):
    first, second = Local(device), Local(device)
    events, transfer = [device.create("Event") for _ in range(2)], vk.VK_PIPELINE_STAGE_TRANSFER_BIT
    masks = vk.VkMemoryBarrier(
        srcAccessMask=vk.VK_ACCESS_TRANSFER_WRITE_BIT, dstAccessMask=vk.VK_ACCESS_TRANSFER_READ_BIT
    )
    with device.execute() as commands:
        for buffer, event in zip((first, second), events, strict=True):
            fill(commands, buffer)
            vk.vkCmdSetEvent(commands, event, transfer)
        count = 1 if bug else 2
        vk.vkCmdWaitEvents(
            commands, count, events, transfer, transfer, 1, [masks], 0, None, 0, None
        )
        copy_out(commands, second)


@scene(MISSING, "nothing orders", "timelineSemaphore")
def a_wait_follows_the_first_signal_that_satisfies_it(device, bug):
    buffer, semaphore = Buffer(device, 4), timelines.timeline(device)
    timelines.submit(device, signals={semaphore: 5 if bug else 4})
    timelines.submit(device, recorded(device, fill, buffer), signals={semaphore: 10})
    other = timelines.second_queue(device)
    timelines.submit(device, recorded(device, copy_out, buffer), waits={semaphore: 5}, queue=other)


@scene(HOST, "host read", "timelineSemaphore")
def so_does_the_hosts(device, bug):
    buffer, semaphore = Buffer(device, mmap.PAGESIZE), timelines.timeline(device)
    timelines.submit(device, signals={semaphore: 5 if bug else 4})
    timelines.submit(device, recorded(device, fill, buffer), signals={semaphore: 10})
    timelines.wait(device, {semaphore: 5})
    buffer.array[0].item()


@scene(MISSING, "nothing orders")
def a_semaphore_holds_back_only_its_stages(device, bug):
    buffer, semaphore = Local(device), device.create("Semaphore")
    device.submit(recorded(device, fill, buffer), pSignalSemaphores=[semaphore])
    stage = vk.VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT if bug else vk.VK_PIPELINE_STAGE_TRANSFER_BIT
    device.submit(
        recorded(device, copy_out, buffer), pWaitSemaphores=[semaphore], pWaitDstStageMask=[stage]
    )


@scene(HOST, "host write of 4 bytes")
def a_store_between_the_submit_and_the_wait(device, bug):
    buffer = Buffer(device, np.zeros(1, np.uint32))
    fence = device.submit(recorded(device, copy_out, buffer))
    buffer.array[0] = int(bug)
    device.wait(fence)
    buffer.array[0] = 2


@scene(HOST, "command buffer .* is reset")
def the_first_poll_finds_the_work_pending_and_the_second_done(device, bug):
    commands = recorded(device, fill, Local(device))
    fence = device.submit(commands)
    assert timelines.call(device, "vkGetFenceStatus", fence) == vk.VK_NOT_READY
    if not bug:
        assert timelines.call(device, "vkGetFenceStatus", fence) == vk.VK_SUCCESS
    vk.vkResetCommandBuffer(commands, 0)


def two_fills(device, *, is_one_queue=False):
    buffers = [Buffer(device, mmap.PAGESIZE) for _ in range(2)]
    queues = None, None if is_one_queue else timelines.second_queue(device)
    fences = [
        device.submit(recorded(device, fill, buffer), queue=queue)
        for buffer, queue in zip(buffers, queues, strict=True)
    ]
    return buffers, fences


def wait_for_any(device, *fences, timeout=timelines.FOREVER):
    return timelines.call(device, "vkWaitForFences", len(fences), fences, False, timeout)


@scene(HOST, "host read")
def after_a_wait_for_any_the_host_must_ask_which(device, bug):
    buffers, fences = two_fills(device)
    wait_for_any(device, *fences)
    if not bug:
        assert timelines.call(device, "vkGetFenceStatus", fences[0]) == vk.VK_SUCCESS
    buffers[0].array[0].item()


@scene(HOST, "host read")
def any_of_one_queues_fences_implies_the_earliest(device, bug):
    buffers, fences = two_fills(device, is_one_queue=True)
    wait_for_any(device, *reversed(fences))
    buffers[bug].array[0].item()


@scene(HOST, "host read")
def a_fence_that_cannot_be_signalled_leaves_the_other(device, bug):
    buffers, fences = two_fills(device)
    wait_for_any(device, fences[0], device.create("Fence", flags=int(bug)))
    buffers[0].array[0].item()


@scene(HOST, "host read")
def a_poll_for_any_of_one_is_a_poll_for_that_one(device, bug):
    buffers, fences = two_fills(device)
    while wait_for_any(device, *fences[: 1 + bug], timeout=0) == vk.VK_TIMEOUT:
        pass
    buffers[0].array[0].item()


@scene(HOST, "host read", "timelineSemaphore")
def any_of_two_semaphores_in_a_chain_implies_the_first(device, bug):
    buffer, semaphores = Buffer(device, mmap.PAGESIZE), [timelines.timeline(device) for _ in "ab"]
    first, second = ({each: 1} for each in semaphores)
    timelines.submit(device, recorded(device, fill, buffer), signals=first)
    other = timelines.second_queue(device)
    timelines.submit(device, waits={} if bug else first, signals=second, queue=other)
    timelines.wait(device, first | second, flags=vk.VK_SEMAPHORE_WAIT_ANY_BIT)
    buffer.array[0].item()


def shared_timeline(device, buffer):
    """The import of one that reaches 1 before the buffer is filled, and 2 after."""
    exported = external.semaphore(device, timeline=True)
    descriptor = external.export(device, "Semaphore", exported)
    timelines.signal(device, exported, 1)
    timelines.submit(device, recorded(device, fill, buffer), signals={exported: 2})
    return external.semaphore(device, descriptor, timeline=True)


@scene(MISSING, "nothing orders", "timelineSemaphore", external.SEMAPHORE)
def an_import_orders_by_value(device, bug):
    buffer = Local(device)
    waits, other = {shared_timeline(device, buffer): 2 - bug}, timelines.second_queue(device)
    timelines.submit(device, recorded(device, copy_out, buffer), waits=waits, queue=other)


@scene(HOST, "host read", "timelineSemaphore", external.SEMAPHORE)
def the_host_may_wait_on_the_import(device, bug):
    buffer = Buffer(device, mmap.PAGESIZE)
    timelines.wait(device, {shared_timeline(device, buffer): 2 - bug})
    buffer.array[0].item()


@scene(MISSING, "nothing orders", external.SEMAPHORE)
def an_import_follows_only_its_own_export(device, bug):
    buffer, exported = Local(device), [external.semaphore(device) for _ in range(2)]
    imported = [
        external.semaphore(device, external.export(device, "Semaphore", x)) for x in exported
    ]
    external.submit(device, signal=exported[1])
    external.submit(device, recorded(device, fill, buffer), signal=exported[0])
    external.submit(device, recorded(device, copy_out, buffer), wait=imported[bug])


@scene(MISSING, "nothing orders", "timelineSemaphore")
def a_poll_never_contradicts_a_wait(device, bug):
    buffer, semaphore = Local(device), timelines.timeline(device)
    timelines.submit(device, signals={semaphore: 1})
    timelines.submit(device, recorded(device, fill, buffer), signals={semaphore: 2})
    later = device.submit()
    if not bug:
        device.wait(later)
    assert timelines.value_of(device, semaphore) == (1 if bug else 2)
    device.submit(recorded(device, copy_out, buffer))


def to_second_family(device):
    device.family, device.queue = 1, vk.vkGetDeviceQueue(device.handle, 1, 0)
    del device.pool


def across_families(device, buffer, *, releases, acquires):
    with device.execute() as commands:
        fill(commands, buffer)
        if releases:
            barrier(commands, WRITTEN, "BOTTOM_OF_PIPE", buffer, (0, 1))
    to_second_family(device)
    with device.execute() as commands:
        if acquires:
            barrier(commands, "TOP_OF_PIPE", READ, buffer, (0, 1))
        copy_out(commands, buffer)


@scene("invalid-usage", "family 1 reads 4 bytes .* that family 0 owns", is_note=True)
def only_a_concurrent_buffer_needs_no_transfer(device, bug):
    sharing = {"sharingMode": vk.VK_SHARING_MODE_CONCURRENT, "pQueueFamilyIndices": [0, 1]}
    across_families(device, Local(device, **{} if bug else sharing), releases=False, acquires=False)


@scene("invalid-usage", "released and never acquired")
def a_release_needs_its_acquire(device, bug):
    across_families(device, Local(device), releases=True, acquires=not bug)


@scene("invalid-usage", "acquired and never released")
def an_acquire_needs_its_release(device, bug):
    across_families(device, Local(device), releases=not bug, acquires=True)


@scene("invalid-usage", "of image .* that family 0 owns")
def an_image_and_its_transition_are_transferred_together(device, bug):
    image, families = Image(device, "R32_UINT", (4, 4)), (IGNORED, IGNORED) if bug else (0, 1)
    layouts = "GENERAL", "TRANSFER_SRC_OPTIMAL"
    with device.execute() as commands:
        clear(commands, image)
        transition(commands, image, *layouts, WRITTEN, "BOTTOM_OF_PIPE", families)
    to_second_family(device)
    with device.execute() as commands:
        if not bug:
            transition(commands, image, *layouts, "TOP_OF_PIPE", READ, families)
        read_back(commands, image, layouts[1])


def handed_over(device, source=WRITTEN, destination=READ, *, is_image=False, is_late=False):
    """With no barrier but the two halves, and a semaphore that follows the release or not."""
    resource = Image(device, "R32_UINT", (4, 4)) if is_image else Local(device)
    semaphore = device.create("Semaphore")

    def half(commands, *scopes):
        if is_image:
            transition(commands, resource, "GENERAL", "GENERAL", *scopes, (0, 1))
        else:
            barrier(commands, *scopes, resource, (0, 1))

    write = recorded(device, clear if is_image else fill, resource)
    release = recorded(device, half, source, "BOTTOM_OF_PIPE")
    device.submit(write, *[] if is_late else [release], pSignalSemaphores=[semaphore])
    if is_late:
        device.submit(release)
    to_second_family(device)
    acquire = recorded(device, half, "TOP_OF_PIPE", destination)
    read = recorded(device, read_back if is_image else copy_out, resource)
    device.submit(
        acquire, read, pWaitSemaphores=[semaphore], pWaitDstStageMask=[timelines.ALL_COMMANDS]
    )


def handover(message, **mistake):
    @scene(MISSING, message, is_single=True)
    def run(device, bug):
        handed_over(device, **mistake if bug else {"is_image": mistake.get("is_image")})

    return run


SHADED, SHADING = "COMPUTE_SHADER:SHADER_WRITE", "COMPUTE_SHADER:SHADER_READ"
release_after_another_stage = handover("orders this release after the write", source=SHADED)
release_of_an_unavailable_write = handover("release follows the write", source="TRANSFER")
acquire_for_another_stage = handover("orders this read after the acquire", destination=SHADING)
acquire_for_another_access = handover("read follows the acquire", destination=WRITTEN)
release_after_the_signal = handover("orders this acquire after the release", is_late=True)
release_of_an_image = handover("release after the write", source=SHADED, is_image=True)
acquire_of_an_image = handover("read after the acquire", destination=SHADING, is_image=True)


@scene(MISSING, "release after the write")
def a_release_needs_no_scope_for_what_the_host_has_seen_complete(device, bug):
    buffer = Local(device)
    fence = device.submit(recorded(device, fill, buffer))
    if not bug:
        device.wait(fence)
    device.submit(recorded(device, barrier, "TOP_OF_PIPE", "BOTTOM_OF_PIPE", buffer, (0, 1)))


@scene(MISSING, "none passes the write to the host", is_note=True)
def a_missing_barrier_to_the_host(device, bug):
    buffer = Buffer(device, mmap.PAGESIZE)
    with device.record() as commands:
        fill(commands, buffer)
        barrier(commands, WRITTEN, "ALL_COMMANDS:MEMORY_READ" if bug else "HOST:HOST_READ")
    device.wait(device.submit(commands))
    buffer.array[0].item()


@scene(MISSING, "write follows the write", is_note=True)
def a_write_after_one_that_is_available_and_not_visible(device, bug):
    buffer = Local(device)
    with device.execute() as commands:
        fill(commands, buffer)
        barrier(commands, WRITTEN, READ if bug else WRITTEN)
        fill(commands, buffer)


SCENES, results, test_a_mistake_and_its_twin = scenes.tests(globals(), {"notes": True})

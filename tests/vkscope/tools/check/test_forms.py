"""The same few mistakes, made with other commands, descriptors and kinds of resource."""

from dataclasses import replace

import numpy as np

from tests.icd import timelines
from tests.vkscope.tools.check import scenes
from tests.vkscope.tools.check.recording import (
    EVERYTHING,
    READ,
    WRITTEN,
    Local,
    barrier,
    barrier_2,
    clear,
    copy_out,
    dependency,
    fill,
    read_back,
    recorded,
    transition,
)
from tests.vkscope.tools.check.scenes import scene
from vkscope import PipelineStage
from vkscope.cts_subset.harness import Buffer, Image, Pipeline, Sampler, ffi, resources, vk

MISSING, INVALID, HOST = "missing-barrier", "invalid-usage", "host-access"
UNINITIALIZED, SECOND = "uninitialized", "synchronization2"
SHADED, SHADING = "COMPUTE_SHADER:SHADER_WRITE", "COMPUTE_SHADER:SHADER_READ"
SAMPLED, GENERAL = vk.VK_IMAGE_USAGE_SAMPLED_BIT, resources.GENERAL
WORDS = "layout(binding = 0) buffer Words { uint words[]; };"
TEXTURE = "layout(binding = 0) uniform sampler2D picture;"
TABLES = "layout(binding = 0) buffer Table { uint word; } tables[2];"


def kernel(device, declarations, body, given=None, **options):
    """`given` is binding 0. The body may store to `result`."""
    source = f"""#version 450
        {declarations}
        layout(binding = 1) buffer Out {{ uint result; }};
        void main() {{ {body} }}"""
    bindings = {1: Local(device).descriptor()} | ({0: given} if given else {})
    return Pipeline(device, source, bindings, **options)


def texture(device, extent=(4, 4), **options):
    return Image(device, "R8G8B8A8_UNORM", extent, SAMPLED, **options)


def sampling(device, descriptor, declaration=TEXTURE, fetch="texelFetch(picture, ivec2(0), 0)"):
    return kernel(device, declaration, f"result = uint({fetch}.x) + 1;", descriptor)


def blit(commands, image, source, destination):
    ends = [
        (vk.VkImageSubresourceLayers(1, level, 0, 1), [(0, 0, 0), (4 >> level, 4 >> level, 1)])
        for level in (source, destination)
    ]
    region = vk.VkImageBlit(*ends[0], *ends[1])
    vk.vkCmdBlitImage(commands, image.handle, GENERAL, image.handle, GENERAL, 1, [region], 0)


# One cause is one finding


@scene(MISSING, "read after the write", is_single=True)
def one_barrier_is_missing_for_many_lines_buffers_and_dispatches(device, bug):
    parts = [Local(device).descriptor() for _ in range(2)]
    lines = [f"tables[{table}].words[{word}]" for table in range(2) for word in range(4)]
    tables = "layout(binding = 0) buffer Table { uint words[4]; } tables[2];"
    with device.execute() as commands:
        kernel(device, tables, "".join(f"{x} = 1;\n" for x in lines), parts).dispatch(commands)
        if not bug:
            barrier(commands, SHADED, SHADING)
        for half in (lines[:4], lines[4:]):
            body = "result = 0;\n" + "".join(f"result += {each};\n" for each in half)
            kernel(device, tables, body, parts).dispatch(commands)


# synchronization2


@scene(MISSING, "nothing orders", SECOND)
def a_blit_is_not_a_copy(device, bug):
    image = texture(device, levels=3)
    image.write(np.zeros((4, 4, 4), np.uint8))
    with device.execute() as commands:
        blit(commands, image, 0, 1)
        earlier = f"{'COPY' if bug else 'BLIT'}:TRANSFER_WRITE"
        barrier_2(device, commands, earlier, "BLIT:TRANSFER_READ", image, baseMipLevel=1)
        blit(commands, image, 1, 2)


@scene(MISSING, "access masks", SECOND)
def a_sampled_read_is_not_a_storage_read(device, bug):
    image, kind = texture(device), "STORAGE" if bug else "SAMPLED"
    with device.execute() as commands:
        clear(commands, image)
        barrier_2(device, commands, "CLEAR:TRANSFER_WRITE", f"COMPUTE_SHADER:SHADER_{kind}_READ")
        sampling(device, image.descriptor(Sampler(device))).dispatch(commands)


@scene(MISSING, "access masks", SECOND)
def a_barrier_names_another_layer(device, bug):
    image = texture(device, layers=2)
    declaration = TEXTURE.replace("2D", "2DArray")
    fetch, sampled = "texelFetch(picture, ivec3(0, 0, 1), 0)", image.descriptor(Sampler(device))
    with device.execute() as commands:
        vk.vkCmdClearColorImage(
            commands, image.handle, GENERAL, ffi.new("VkClearColorValue *"), 1, [image.range]
        )
        part = {"baseArrayLayer": int(not bug)}
        barrier_2(device, commands, "CLEAR:TRANSFER_WRITE", SHADING, image, **part)
        sampling(device, sampled, declaration, fetch).dispatch(commands)


@scene(MISSING, "nothing orders", SECOND)
def the_barriers_of_one_command_do_not_chain(device, bug):
    buffer, record = Local(device), device.instance.raw("vkCmdPipelineBarrier2")
    scopes = ("CLEAR:TRANSFER_WRITE", "COMPUTE_SHADER"), ("COMPUTE_SHADER", "COPY:TRANSFER_READ")
    infos = [dependency(*each) for each in scopes]
    both = vk.VkDependencyInfo(pMemoryBarriers=[each.pMemoryBarriers[0] for each in infos])
    with device.execute() as commands:
        fill(commands, buffer)
        for info in [both] if bug else infos:
            record(commands, ffi.addressof(info))
        copy_out(commands, buffer)


@scene(MISSING, "read after the transition", SECOND)
def an_event_carries_a_transition(device, bug):
    image, event, raw = texture(device), device.create("Event"), device.instance.raw
    later = "BLIT:TRANSFER_READ" if bug else "COPY:TRANSFER_READ"
    info = dependency("CLEAR:TRANSFER_WRITE", later, image, ("GENERAL", "TRANSFER_SRC_OPTIMAL"))
    with device.execute() as commands:
        clear(commands, image)
        raw("vkCmdSetEvent2")(commands, event, ffi.addressof(info))
        raw("vkCmdWaitEvents2")(commands, 1, [event], ffi.addressof(info))
        read_back(commands, image, "TRANSFER_SRC_OPTIMAL")


@scene(MISSING, "nothing orders", SECOND)
def a_semaphore_is_signalled_after_only_its_stages(device, bug):
    buffer, semaphore = Local(device), device.create("Semaphore")
    stages = PipelineStage.COMPUTE_SHADER if bug else PipelineStage.CLEAR, PipelineStage.COPY
    members, batches = ("pSignalSemaphoreInfos", "pWaitSemaphoreInfos"), []
    for record, member, stage in zip((fill, copy_out), members, stages, strict=True):
        commands = vk.VkCommandBufferSubmitInfo(commandBuffer=recorded(device, record, buffer))
        operation = vk.VkSemaphoreSubmitInfo(semaphore=semaphore, stageMask=int(stage))
        batches.append(vk.VkSubmitInfo2(pCommandBufferInfos=[commands], **{member: [operation]}))
    device.instance.raw("vkQueueSubmit2")(device.queue, 2, batches, ffi.NULL)


# Other resources and commands


@scene(MISSING, "access masks")
def a_uniform_texel_buffer_is_not_a_uniform_read(device, bug):
    buffer, declaration = Local(device), "layout(binding = 0) uniform usamplerBuffer picture;"
    reader = sampling(
        device, buffer.texels("R32_UINT", "uniform"), declaration, "texelFetch(picture, 3)"
    )
    with device.execute() as commands:
        fill(commands, buffer)
        barrier(commands, WRITTEN, "COMPUTE_SHADER:UNIFORM_READ" if bug else SHADING)
        reader.dispatch(commands)


@scene(MISSING, "4 bytes .* read after the write")
def a_storage_texel_buffer_is_the_buffer_under_it(device, bug):
    buffer = Buffer(device, 256)
    declaration = "layout(binding = 0, r32ui) uniform uimageBuffer texels;"
    writer = kernel(
        device,
        declaration,
        "imageStore(texels, 1, uvec4(1));",
        buffer.texels("R32_UINT", offset=64),
    )
    with device.execute() as commands:
        writer.dispatch(commands)
        copy_out(commands, buffer, 68 if bug else 4)


@scene(MISSING, "write after the read")
def arguments_are_overwritten_while_they_are_fetched(device, bug):
    arguments = Buffer(device, np.ones(3, np.uint32))
    with device.execute() as commands:
        kernel(device, "", "").bind(commands)
        vk.vkCmdDispatchIndirect(commands, arguments.handle, 0)
        barrier(commands, "TRANSFER" if bug else "COMPUTE_SHADER", "TRANSFER")
        vk.vkCmdUpdateBuffer(commands, arguments.handle, 0, 4, ffi.new("int *"))


@scene(MISSING, "read after the write")
def results_of_queries_are_a_transfer(device, bug):
    buffer = Local(device)
    pool = device.create("QueryPool", queryType=vk.VK_QUERY_TYPE_TIMESTAMP, queryCount=1)
    with device.execute() as commands:
        vk.vkCmdResetQueryPool(commands, pool, 0, 1)
        vk.vkCmdWriteTimestamp(commands, vk.VK_PIPELINE_STAGE_TOP_OF_PIPE_BIT, pool, 0)
        waits = vk.VK_QUERY_RESULT_WAIT_BIT
        vk.vkCmdCopyQueryPoolResults(commands, pool, 0, 1, buffer.handle, 0, 4, waits)
        barrier(commands, SHADED if bug else WRITTEN, READ)
        copy_out(commands, buffer)


@scene(MISSING, "write after the read")
def two_buffers_alias(device, bug):
    first = Local(device)
    second = Local(device, memory=first.memory, offset=0 if bug else 256)
    with device.execute() as commands:
        fill(commands, first)
        barrier(commands, WRITTEN, READ)
        copy_out(commands, first)
        fill(commands, second)


@scene(MISSING, "read after the write")
def a_dynamic_offset_moves_the_read(device, bug):
    buffer = Buffer(device, 512)
    reader = kernel(device, WORDS, "result = words[0];", buffer.descriptor(size=4, dynamic=256))
    with device.execute() as commands:
        fill(commands, buffer, 256 if bug else 0, 256)
        reader.dispatch(commands)


@scene(MISSING, "read after the write", "VK_KHR_push_descriptor")
def a_pushed_descriptor(device, bug):
    kind, stage = vk.VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, vk.VK_SHADER_STAGE_COMPUTE_BIT
    pushed = device.create(
        "DescriptorSetLayout",
        flags=vk.VK_DESCRIPTOR_SET_LAYOUT_CREATE_PUSH_DESCRIPTOR_BIT_KHR,
        pBindings=[vk.VkDescriptorSetLayoutBinding(0, kind, 1, stage)],
    )
    layout = device.create("PipelineLayout", pSetLayouts=[pushed])
    counter = Pipeline(
        device, f"#version 450\n{WORDS} void main() {{ words[0]++; }}", layout=layout
    )
    buffers, push = (
        [Buffer(device, 4), Buffer(device, 4)],
        device.command("vkCmdPushDescriptorSetKHR"),
    )
    with device.execute() as commands:
        for buffer in (buffers[0], buffers[0 if bug else 1]):
            write = vk.VkWriteDescriptorSet(
                descriptorType=kind, pBufferInfo=[buffer.descriptor().info]
            )
            push(commands, Pipeline.POINT, layout, 0, 1, [write])
            counter.dispatch(commands)


@scene(MISSING, "read after the write")
def two_secondaries(device, bug):
    buffer = Local(device)
    with device.record(secondary=True) as first, device.record(secondary=True) as second:
        fill(first, buffer)
        if not bug:
            barrier(second, WRITTEN, READ)
        copy_out(second, buffer)
    with device.execute() as commands:
        vk.vkCmdExecuteCommands(commands, 2, [first, second])


@scene(MISSING, "write after the read", "timelineSemaphore")
def three_queues_chain(device, bug):
    buffer, semaphores = Buffer(device, 4), [timelines.timeline(device) for _ in range(2)]
    second, third = (vk.vkGetDeviceQueue(device.handle, device.family, each) for each in (1, 2))
    first_done, second_done = ({each: 1} for each in semaphores)
    timelines.submit(device, recorded(device, copy_out, buffer), signals=first_done)
    timelines.submit(device, waits={} if bug else first_done, signals=second_done, queue=second)
    timelines.submit(device, recorded(device, fill, buffer), waits=second_done, queue=third)


@scene(INVALID, "both reads and writes 4 bytes")
def a_copy_overlaps_itself(device, bug):
    buffer, region = Buffer(device, 64), vk.VkBufferCopy(0, 28 if bug else 32, 32)
    with device.execute() as commands:
        vk.vkCmdCopyBuffer(commands, buffer.handle, buffer.handle, 1, [region])


# Contents and layouts


@scene(UNINITIALIZED, "picture")
def a_level_is_made_from_one_that_was_never_written(device, bug):
    image = texture(device, levels=3)
    image.write(np.zeros((4, 4, 4), np.uint8))
    reader = sampling(
        device, image.descriptor(Sampler(device)), fetch="texelFetch(picture, ivec2(0), 2)"
    )
    with device.execute() as commands:
        blit(commands, image, int(bug), 2)
        barrier(commands, WRITTEN, SHADING)
        reader.dispatch(commands)


@scene(INVALID, "is in TRANSFER_DST_OPTIMAL, not GENERAL")
def only_one_level_is_in_another_layout(device, bug):
    image = texture(device, levels=2)
    image.write(np.zeros((2, 2, 4), np.uint8), level=1)
    with device.execute() as commands:
        transition(commands, image, "GENERAL", "TRANSFER_DST_OPTIMAL")
        view = image.view(level=int(not bug))
        clear(commands, image, "TRANSFER_DST_OPTIMAL")
        barrier(commands, WRITTEN, EVERYTHING)
        sampling(device, image.descriptor(Sampler(device), view)).dispatch(commands)


@scene(UNINITIALIZED, "push-constant")
def a_secondary_leaves_the_push_constants_undefined(device, bug):
    declaration = "layout(push_constant) uniform Push { uint step; };"
    pipeline = kernel(device, declaration, "result = step + 1;", push_size=4)
    with device.record(secondary=True) as secondary:
        pass
    with device.execute() as commands:
        pipeline.push(commands, bytes(4))
        vk.vkCmdExecuteCommands(commands, 1, [secondary])
        pipeline.dispatch(commands, push=b"" if bug else bytes(4))


@scene(INVALID, "declares 2D, and image .* is viewed as 3D")
def a_view_has_other_dimensions_than_the_shader(device, bug):
    image = texture(device, (4, 4, 1) if bug else (4, 4))
    with device.execute() as commands:
        clear(commands, image)
        barrier(commands, WRITTEN, SHADING)
        sampling(device, image.descriptor(Sampler(device))).dispatch(commands)


# Lifetimes, where only running the shader tells what it uses


def in_an_array(kind):
    @scene(INVALID, f"through {kind} .* destroyed", "descriptorBindingPartiallyBound")
    def run(device, bug):
        images, samplers = [texture(device), texture(device)], [Sampler(device), Sampler(device)]
        images[1].write(np.zeros((4, 4, 4), np.uint8))
        views = [each.view() for each in images]
        array = list(map(Image.descriptor, images, samplers, views))
        array.append(replace(array[0], info=None))
        fetch = "textureLod(picture[1], vec2(0), 0)"
        reader = sampling(device, array, TEXTURE.replace("picture", "picture[3]"), fetch)
        device.destroy(samplers[bug].handle if kind == "sampler" else views[bug])
        with device.execute() as commands:
            reader.dispatch(commands)

    return run


a_view_in_an_array_is_destroyed = in_an_array("image view")
a_sampler_in_an_array_is_destroyed = in_an_array("sampler")


@scene(HOST, "buffer .* is destroyed while", is_single=True)
def a_buffer_in_an_array_is_destroyed_before_the_wait(device, bug):
    buffers = [Local(device), Local(device)]
    writer = kernel(device, TABLES, "tables[1].word = 1;", [each.descriptor() for each in buffers])
    fence = device.submit(recorded(device, writer.dispatch))
    if not bug:
        device.wait(fence)
    device.destroy(buffers[1].handle)
    device.destroy(buffers[1].memory)


@scene(HOST, "memory .* is destroyed while", "bufferDeviceAddress")
def memory_behind_an_address_is_freed_before_the_wait(device, bug):
    declarations = """#extension GL_EXT_buffer_reference : require
        layout(buffer_reference) buffer Word { uint value; };
        layout(push_constant) uniform Push { Word word; };"""
    writer = kernel(device, declarations, "word.value = 1;", push_size=8)
    used, spare = Local(device), Local(device)
    device.submit(recorded(device, writer.dispatch, 1, np.uint64([used.address])))
    device.destroy((used if bug else spare).memory)


def rebound(device, body):
    """The second of a table's buffers is destroyed, and another takes its bytes."""
    first, old = Local(device), Local(device)
    new = Local(device, memory=old.memory)

    def run(second, result):
        source = f"""#version 450
            {TABLES}
            layout(binding = 1) buffer Out {{ uint result; }};
            void main() {{ {body} }}"""
        table = [first.descriptor(), second.descriptor()]
        pipeline = Pipeline(device, source, {0: table, 1: result.descriptor()})
        device.destroy(old.handle)
        with device.execute() as commands:
            pipeline.dispatch(commands)

    return old, new, run


STALE = "is destroyed, and a stale descriptor accesses it"


@scene(INVALID, f"buffer .* {STALE}", is_single=True)
def a_stale_element_whose_bytes_are_another_buffers(device, bug):
    old, new, run = rebound(device, "tables[1].word = 1;")
    run(old if bug else new, Local(device))


@scene(INVALID, STALE)
def a_stale_element_may_go_unused(device, bug):
    old, _, run = rebound(device, f"tables[{int(bug)}].word = 1;")
    run(old, Local(device))


@scene(INVALID, STALE)
def another_descriptor_may_reach_its_bytes(device, bug):
    old, new, run = rebound(device, f"tables[{int(bug)}].word = 1; result = 1;")
    run(old, Local(device) if bug else new)


@scene(INVALID, STALE, "bufferDeviceAddress")
def so_may_an_address(device, bug):
    first, old = Local(device), Local(device)
    new = Local(device, memory=old.memory)
    pointer = """#extension GL_EXT_buffer_reference : require
        layout(buffer_reference) buffer Word { uint value; };
        layout(push_constant) uniform Push { Word word; };"""
    text = (TABLES, "tables[1].word = 1;")
    if not bug:
        text = f"{pointer}\n{TABLES}", "tables[0].word = word.value = 1;"
    writer = kernel(device, *text, [first.descriptor(), old.descriptor()], push_size=8)
    device.destroy(old.handle)
    with device.execute() as commands:
        writer.dispatch(commands, 1, np.uint64([new.address]))


@scene(INVALID, f"image .* {STALE}", is_single=True)
def a_stale_images_bytes_may_be_a_buffers(device, bug):
    usage = vk.VK_IMAGE_USAGE_STORAGE_BIT
    images = [Image(device, "R32_UINT", (4, 4), usage) for _ in range(2)]
    source = f"""#version 450
        layout(binding = 0, r32ui) uniform uimage2D pictures[2];
        layout(binding = 1) buffer Out {{ uint result; }};
        void main() {{ imageStore(pictures[{int(bug)}], ivec2(0), uvec4(result = 1)); }}"""
    heir = Local(device, 64, images[1].memory)
    result = Local(device) if bug else heir
    pipeline = Pipeline(
        device, source, {0: [x.descriptor() for x in images], 1: result.descriptor()}
    )
    device.destroy(images[1].handle)
    with device.execute() as commands:
        pipeline.dispatch(commands)


def half_blitted(width, written, unwritten, *, is_mirrored=False, filter=0):
    """The left half of an image 8 wide is written, and all is blitted to one `width` wide."""

    @scene(UNINITIALIZED, "")
    def run(device, bug):
        source, target = texture(device, (8, 2)), texture(device, (width, 2))
        layer, half = vk.VkImageSubresourceLayers(1, 0, 0, 1), source.region()
        half.imageExtent.width = 4
        left, right = (8, 0) if is_mirrored else (0, 8)
        corners = [(left, 0, 0), (right, 2, 1)], [(0, 0, 0), (width, 2, 1)]
        region = vk.VkImageBlit(layer, corners[0], layer, corners[1])
        fetch = f"texelFetch(picture, ivec2({unwritten if bug else written}, 1), 0)"
        with device.execute() as commands:
            zeros = Buffer(device, np.zeros(8, np.uint32))
            vk.vkCmdCopyBufferToImage(commands, zeros.handle, source.handle, GENERAL, 1, [half])
            barrier(commands, WRITTEN, READ)
            images = source.handle, GENERAL, target.handle, GENERAL
            vk.vkCmdBlitImage(commands, *images, 1, [region], filter)
            barrier(commands, WRITTEN, SHADING)
            sampling(device, target.descriptor(Sampler(device)), fetch=fetch).dispatch(commands)

    return run


blit_of_a_half_written_image = half_blitted(8, 3, 4)
mirrored_blit_of_one = half_blitted(8, 4, 3, is_mirrored=True)
shrinking_blit_of_one = half_blitted(4, 1, 2, filter=vk.VK_FILTER_LINEAR)
growing_blit_of_one = half_blitted(16, 7, 9)


@scene(UNINITIALIZED, "")
def resolve_of_a_half_written_image(device, bug):
    cleared, source = (texture(device, samples=4) for _ in range(2))
    target, layer = texture(device), vk.VkImageSubresourceLayers(1, 0, 0, 1)
    half = vk.VkImageCopy(layer, (0, 0, 0), layer, (0, 0, 0), (2, 4, 1))
    whole = vk.VkImageResolve(layer, (0, 0, 0), layer, (0, 0, 0), (4, 4, 1))
    fetch = f"texelFetch(picture, ivec2({1 + bug}, 3), 0)"
    with device.execute() as commands:
        clear(commands, cleared)
        barrier(commands, WRITTEN, READ)
        vk.vkCmdCopyImage(commands, cleared.handle, GENERAL, source.handle, GENERAL, 1, [half])
        barrier(commands, WRITTEN, READ)
        vk.vkCmdResolveImage(commands, source.handle, GENERAL, target.handle, GENERAL, 1, [whole])
        barrier(commands, WRITTEN, SHADING)
        sampling(device, target.descriptor(Sampler(device)), fetch=fetch).dispatch(commands)


SCENES, results, test_a_mistake_and_its_twin = scenes.tests(globals())

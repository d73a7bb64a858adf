"""Objects that are destroyed, reset or updated while recorded or pending work needs them."""

import importlib
import pkgutil

import numpy as np

from tests.icd.drawing.canvas import COVER, Canvas
from tests.vkscope.tools.check import scenes
from tests.vkscope.tools.check.recording import Local, fill, transition
from tests.vkscope.tools.check.scenes import scene
from tests.vkscope.tools.check.test_host import Stage, Untouched
from vkscope.cts_subset.harness import Buffer, Image, Pipeline, ffi, framebuffer, graphics, vk
from vkscope.runtime import commands as command_modules
from vkscope.runtime.commands.base import Command

HOST, INVALID = "host-access", "invalid-usage"
GENERAL, ALL = vk.VK_IMAGE_LAYOUT_GENERAL, vk.VK_PIPELINE_STAGE_ALL_COMMANDS_BIT
LAYER = vk.VkImageSubresourceLayers(1, 0, 0, 1)
PIXEL, CORNERS = vk.VkExtent3D(1, 1, 1), [vk.VkOffset3D(0, 0, 0), vk.VkOffset3D(1, 1, 1)]
NOTHING = "#version 450\nvoid main() {}"


def point_at(stage, buffer):
    write = vk.VkWriteDescriptorSet(
        dstSet=stage.pipeline.sets.handles[0],
        descriptorType=vk.VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
        pBufferInfo=[buffer.descriptor().info],
    )
    vk.vkUpdateDescriptorSets(stage.device.handle, 1, [write], 0, None)


def while_pending(message, change):
    @scene(HOST, message)
    def run(device, bug):
        stage = Stage(device)
        fence = device.submit(stage.recorded())
        if not bug:
            device.wait(fence)
        change(stage)

    return run


set_updated = while_pending("descriptor set .* is updated", lambda x: point_at(x, x.buffer))
pool_reset = while_pending(
    "command buffer .* is reset", lambda x: vk.vkResetCommandPool(x.device.handle, x.device.pool, 0)
)


@scene(HOST, "descriptor set .* is destroyed")
def descriptor_pool_reset(device, bug):
    stage, size = Stage(device), vk.VkDescriptorPoolSize(vk.VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1)
    pool, sets = device.create("DescriptorPool", maxSets=1, pPoolSizes=[size]), stage.pipeline.sets
    info = vk.VkDescriptorSetAllocateInfo(descriptorPool=pool, pSetLayouts=sets.layouts)
    sets.handles = list(vk.vkAllocateDescriptorSets(device.handle, info))
    point_at(stage, stage.buffer)
    fence = device.submit(stage.recorded())
    if not bug:
        device.wait(fence)
    vk.vkResetDescriptorPool(device.handle, pool, 0)


@scene(INVALID, "updated after it was bound")
def set_updated_between_two_dispatches(device, bug):
    stage, other = Stage(device), Stage(device)
    with device.execute() as commands:
        stage.step(commands, 0, 128)
        point_at(stage if bug else other, other.buffer)


@scene(INVALID, "has been reset since")
def secondary_reset_before_the_submit(device, bug):
    with device.record(secondary=True) as secondary:
        fill(secondary, Local(device))
    with device.execute() as commands:
        vk.vkCmdExecuteCommands(commands, 1, [secondary])
        if bug:
            vk.vkResetCommandBuffer(secondary, 0)
    vk.vkResetCommandBuffer(secondary, 0)


def stale_descriptor(*, frees):
    @scene(INVALID, "uses buffer .* which has been destroyed")
    def run(device, bug):
        stage = Stage(device)
        device.destroy(stage.buffer.handle)
        if frees:
            device.destroy(stage.buffer.memory)
        if not bug:
            point_at(stage, Buffer(device, 4096))
        stage.run()

    return run


descriptor_of_a_destroyed_buffer = stale_descriptor(frees=False)
descriptor_of_freed_memory = stale_descriptor(frees=True)


@scene(INVALID, "write of 4 bytes .* has been destroyed", "bufferDeviceAddress")
def address_of_a_destroyed_buffer(device, bug):
    source = """#version 450
        #extension GL_EXT_buffer_reference : require
        layout(buffer_reference) buffer Word { uint value; };
        layout(push_constant) uniform Push { Word word; };
        void main() { word.value = 1; }"""
    old = Local(device)
    address = np.array([old.address], np.uint64)
    device.destroy(old.handle)
    new = Local(device, memory=old.memory, offset=256 if bug else 0)
    assert (new.address == address[0]) != bug
    with device.execute() as commands:
        Pipeline(device, source, push_size=8).dispatch(commands, push=address)


@scene(HOST, "invalidation loses 64 bytes")
def stores_lost_to_an_invalidation(device, bug):
    buffer = Untouched(device, coherent=False)
    buffer.array[:32] = 7
    buffer.call("Flush", 0, 64 if bug else 128)
    buffer.call("Invalidate")


class Props:
    """What the commands below work on. Each returns the handle that it alone keeps in use."""

    def __init__(self, device):
        self.device, self.zeros, self.other = device, Buffer(device, 64), Buffer(device, 64)

    def image(self, format="R8G8B8A8_UNORM", **options):
        return Image(self.device, format, (1, 1), 0, **options)

    def between_images(self, commands, name, *region, samples=1):
        source, target = self.image(samples=samples), self.image()
        images = source.handle, GENERAL, target.handle, GENERAL
        getattr(vk, name)(commands, *images, 1, *region)
        return source.handle

    def with_buffer(self, commands, name, *arguments):
        getattr(vk, name)(commands, self.zeros.handle, *arguments)
        return self.zeros.handle

    def copy(self, commands, name):
        return self.with_buffer(commands, name, self.other.handle, 1, [vk.VkBufferCopy(0, 0, 4)])

    def image_and_buffer(self, commands, name):
        image = self.image()
        ends = [(self.zeros.handle,), (image.handle, GENERAL)][:: 1 if "BufferTo" in name else -1]
        getattr(vk, name)(commands, *ends[0], *ends[1], 1, [image.region()])
        return image.handle

    def clear(self, commands, name, format, value):
        image = self.image(format)
        getattr(vk, name)(commands, image.handle, GENERAL, ffi.new(f"{value} *"), 1, [image.range])
        return image.handle

    def guard(self, commands, name):
        image = self.image()
        transition(commands, image, "GENERAL", "GENERAL")
        return image.handle

    def event(self, commands, name):
        event = self.device.create("Event")
        if name == "vkCmdWaitEvents":
            vk.vkSetEvent(self.device.handle, event)
            host = vk.VK_PIPELINE_STAGE_HOST_BIT
            vk.vkCmdWaitEvents(commands, 1, [event], host, ALL, 0, None, 0, None, 0, None)
        else:
            getattr(vk, name)(commands, event, ALL)
        return event

    def query(self, commands, name):
        kind = vk.VK_QUERY_TYPE_TIMESTAMP if "Time" in name else vk.VK_QUERY_TYPE_OCCLUSION
        pool = self.device.create("QueryPool", queryType=kind, queryCount=1)
        arguments = {
            "vkCmdResetQueryPool": (pool, 0, 1),
            "vkCmdWriteTimestamp": (ALL, pool, 0),
            "vkCmdBeginQuery": (pool, 0, 0),
            "vkCmdEndQuery": (pool, 0),
            "vkCmdCopyQueryPoolResults": (pool, 0, 1, self.zeros.handle, 0, 4, 0),
        }
        with self.device.execute() as earlier:
            vk.vkCmdResetQueryPool(earlier, pool, 0, 1)
        paired = "vkCmdBeginQuery", "vkCmdEndQuery"
        for each in paired if name in paired else [name]:
            getattr(vk, each)(commands, *arguments[each])
        return pool

    def dispatch(self, commands, name, *counts):
        pipeline = Pipeline(self.device, NOTHING)
        pipeline.bind(commands)
        if not counts:
            return self.with_buffer(commands, name, 0)
        self.device.instance.raw(name)(commands, *counts)
        return pipeline.handle

    def secondary(self, commands, name):
        with self.device.record(secondary=True) as secondary:
            fill(secondary, self.zeros)
        vk.vkCmdExecuteCommands(commands, 1, [secondary])
        return self.zeros.handle

    def render(self, commands, name):
        canvas = Canvas(self.device, dynamic="Rendering" in name)
        target = canvas.framebuffer
        if name == "vkCmdNextSubpass":
            subpasses = framebuffer.Subpass(), framebuffer.Subpass([0])
            target = framebuffer.Framebuffer([canvas.color], *subpasses)
        with target.render(commands):
            if name == "vkCmdNextSubpass":
                vk.vkCmdNextSubpass(commands, 0)
            elif name == "vkCmdClearAttachments":
                target.clear(commands, (0, 0, 0, 0), (0, 0))
        return target.views[0]

    def draw(self, commands, name, *arguments):
        canvas = Canvas(self.device)
        pipeline = canvas.pipeline(COVER)
        with canvas.framebuffer.render(commands):
            pipeline.bind(commands)
            graphics.bind_indices(commands, self.other, 4)
            if "Indirect" not in name:
                self.device.instance.raw(name)(commands, *arguments)
                return self.other.handle if "Indexed" in name else pipeline.handle
            source = (self.other.handle, 0) if "Count" in name else ()
            self.device.instance.raw(name)(commands, *source, self.zeros.handle, 0, 1, 20)
        return self.zeros.handle


def _cases(method, names, *arguments, **options):
    return {f"vkCmd{name}": (method, arguments, options) for name in names.split()}


RESOLVED = [vk.VkImageResolve(srcSubresource=LAYER, dstSubresource=LAYER, extent=PIXEL)]
COPIED = [vk.VkImageCopy(srcSubresource=LAYER, dstSubresource=LAYER, extent=PIXEL)]
COMMANDS = {
    **_cases(
        Props.between_images, "BlitImage", [vk.VkImageBlit(LAYER, CORNERS, LAYER, CORNERS)], 0
    ),
    **_cases(Props.between_images, "CopyImage", COPIED),
    **_cases(Props.between_images, "ResolveImage", RESOLVED, samples=4),
    **_cases(Props.image_and_buffer, "CopyBufferToImage CopyImageToBuffer"),
    **_cases(Props.clear, "ClearColorImage", "R32_UINT", "VkClearColorValue"),
    **_cases(Props.clear, "ClearDepthStencilImage", "D32_SFLOAT", "VkClearDepthStencilValue"),
    **_cases(Props.with_buffer, "FillBuffer", 0, 4, 0),
    **_cases(Props.with_buffer, "UpdateBuffer", 0, 4, ffi.new("int *")),
    **_cases(Props.copy, "CopyBuffer"),
    **_cases(Props.guard, "PipelineBarrier"),
    **_cases(Props.event, "SetEvent ResetEvent WaitEvents"),
    **_cases(Props.query, "ResetQueryPool WriteTimestamp BeginQuery EndQuery CopyQueryPoolResults"),
    **_cases(Props.dispatch, "Dispatch", 1, 1, 1),
    **_cases(Props.dispatch, "DispatchBase", 0, 0, 0, 1, 1, 1),
    **_cases(Props.dispatch, "DispatchIndirect"),
    **_cases(Props.secondary, "ExecuteCommands"),
    **_cases(Props.render, "BeginRenderPass NextSubpass EndRenderPass ClearAttachments"),
    **_cases(Props.render, "BeginRendering EndRendering"),
    **_cases(Props.draw, "Draw", 0, 1, 0, 0),
    **_cases(Props.draw, "DrawIndexed", 0, 1, 0, 0, 0),
    **_cases(Props.draw, "DrawIndirect DrawIndexedIndirect"),
    **_cases(Props.draw, "DrawIndirectCount DrawIndexedIndirectCount"),
}


def destroying_what_is_used_by(name, method, arguments, options):
    @scene(HOST, "is destroyed while", "dynamicRendering", "drawIndirectCount")
    def run(device, bug):
        with device.record() as commands:
            used = method(Props(device), commands, name, *arguments, **options)
        fence = device.submit(commands)
        if not bug:
            device.wait(fence)
        device.destroy(used)

    return run


globals().update({name: destroying_what_is_used_by(name, *x) for name, x in COMMANDS.items()})
SCENES, results, test_a_mistake_and_its_twin = scenes.tests(globals())


def test_every_recorded_command_has_a_scene():
    def names(kind):
        own = [vars(kind)["name"]] if "name" in vars(kind) else []
        return {*own, *(name for each in kind.__subclasses__() for name in names(each))}

    for module in pkgutil.iter_modules(command_modules.__path__):
        importlib.import_module(f"{command_modules.__name__}.{module.name}")
    assert {name for name in names(Command) if name.startswith("vkCmd")} == set(COMMANDS)

"""Runs a `Script` on a device.

Each script buffer is one mapped Vulkan buffer, which always holds its current contents. One that is
used as an image also has an image, whose level 0 is copied in before a command and out after it.
Other levels, and multisampled images, live on the device alone.

A binding or a draw that leaves its buffer is a failure here, and a device limit a skip, before
the driver sees either.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np

from vkscope.cts_subset import expect, harness
from vkscope.cts_subset.amber.compilation import compile_shader
from vkscope.cts_subset.amber.layouts import Bytes, is_depth_stencil, round_up
from vkscope.cts_subset.amber.pipelines import IMAGE_KINDS
from vkscope.cts_subset.amber.reader import Location, blaming
from vkscope.cts_subset.amber.requirements import STAGE_FEATURES, implied_by
from vkscope.cts_subset.amber.script import (
    Buffer,
    Command,
    Draw,
    Element,
    Graphics,
    Pipeline,
    Repeat,
    Script,
    Stage,
)
from vkscope.cts_subset.harness import Descriptor, Device, Instance, barrier, shaders, vk
from vkscope.cts_subset.harness.binding import describe_error
from vkscope.cts_subset.harness.framebuffer import DEPTH, STENCIL, UNUSED
from vkscope.cts_subset.harness.graphics import bind_indices, state_requirements
from vkscope.cts_subset.harness.pipelines import stage_bit
from vkscope.cts_subset.harness.resources import GENERAL
from vkscope.cts_subset.targets import TARGETS
from vkscope.cts_subset.verdicts import Failure, Skip

# Scripts rely on whatever the device has of these, as they may in the Khronos suite.
SHADER_FEATURES = re.compile(
    "shader|storage|uniform|variablePointers|vulkanMemoryModel|workgroupMemory|scalarBlock|subgroup"
    "|computeFull|runtimeDescriptor|maintenance4|samplerMirror"
    "|(vertexPipeline|fragment)Stores|sampleRate|largePoints|independentBlend|fullDrawIndex"
)


@contextmanager
def _at(location: Location) -> Iterator[None]:
    with blaming(lambda: location):
        try:
            yield
        except vk.VkError as error:
            raise Failure(describe_error(error)) from None


class Execution:
    def __init__(self, device: Device, script: Script) -> None:
        self.device = device
        self._buffer = cache(lambda buffer: harness.Buffer(device, _with_stencil(buffer)))
        self._image = cache(self._create_image)
        self._framebuffer = cache(self._create_framebuffer)
        self._compile = cache(
            lambda shader, stage, entry: compile_shader(shader, stage, entry, script.files)
        )
        self._usage: dict[Buffer | None, int] = defaultdict(int)
        for pipeline in script.pipelines:
            for element in _images(pipeline):
                use = "STORAGE" if element.kind == "storage_image" else "SAMPLED"
                self._usage[element.buffer] |= getattr(vk, f"VK_IMAGE_USAGE_{use}_BIT")
        # The attachments decide most skips, and cost less to try than the shaders.
        for pipeline in script.pipelines:
            if pipeline.graphics:
                with _at(pipeline.location):
                    self._framebuffer(pipeline.graphics)
        self._stages: dict[Pipeline, dict[str, harness.Stage]] = {}
        self._compute: dict[Pipeline, harness.Pipeline] = {}
        self._graphics: dict[int, harness.GraphicsPipeline] = {}  # By the identity of the draw.
        for pipeline in script.pipelines:
            with _at(pipeline.location):
                self._prepare(pipeline)

    def _require(self, *requirements: str) -> None:
        self.device.instance.require(*requirements)

    def _create_image(self, buffer: Buffer) -> harness.Image:
        expect.that(buffer.extent, f"{buffer.name} has no WIDTH and HEIGHT, so it is not an image")
        format, usage = _format(buffer), self._usage[buffer]
        if buffer.attached:
            kind = "DEPTH_STENCIL" if is_depth_stencil(format) else "COLOR"
            usage |= getattr(vk, f"VK_IMAGE_USAGE_{kind}_ATTACHMENT_BIT")
        return harness.Image(
            self.device,
            format,
            buffer.extent,
            usage,
            levels=buffer.levels,
            samples=buffer.samples,
        )

    def _descriptor(self, element: Element) -> Descriptor:
        with _at(element.location):
            sampler = element.sampler and harness.Sampler(self.device, **element.sampler.members)
            if not (buffer := element.buffer):
                assert sampler
                return sampler.descriptor()
            expect.that(len(buffer.data), f"{buffer.name} is empty")
            if element.kind not in IMAGE_KINDS:
                return self._buffer_descriptor(element, buffer)
            expect.that(element.level < buffer.levels, f"{buffer.name} has no such level")
            image = self._image(buffer)
            view = image.view(level=element.level)
            return image.descriptor(sampler or element.kind.removesuffix("_image"), view)

    def _buffer_descriptor(self, element: Element, buffer: Buffer) -> Descriptor:
        kind, _, variant = element.kind.partition("_")
        start = element.offset + (element.dynamic_offset or 0)
        size = len(buffer.data) - start if element.size is None else element.size
        expect.that(
            0 < size <= len(buffer.data) - start,
            f"{buffer.name} has {len(buffer.data)} bytes, so no range of {size} from {start}",
        )
        texels = variant == "texel_buffer"
        limit = f"min{'Texel' if texels else kind.title()}BufferOffsetAlignment"
        for offset in (element.offset, element.dynamic_offset or 0):
            if offset % self.device.properties[limit]:
                raise Skip(f"needs a {limit} that divides {offset}")
        if texels:
            self._require(f"maxTexelBufferElements>={size // buffer.layout.stride}")
            return self._buffer(buffer).texels(_format(buffer), kind, element.offset, size)
        self._require(f"max{kind.title()}BufferRange>={size}")
        return self._buffer(buffer).descriptor(kind, element.offset, size, element.dynamic_offset)

    def _stage(self, name: str, stage: Stage) -> harness.Stage:
        size, flags = stage.subgroup_size, 0
        if stage.full_subgroups:
            self._require("computeFullSubgroups")
            flags |= vk.VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT
        if stage.varying_subgroups:
            self._require("subgroupSizeControl")
            flags |= vk.VK_PIPELINE_SHADER_STAGE_CREATE_ALLOW_VARYING_SUBGROUP_SIZE_BIT
        limits = self.device.properties
        if size:
            self._require("subgroupSizeControl", f"requiredSubgroupSizeStages&{stage_bit(name)}")
        count = limits[size] if isinstance(size, str) else size
        if count and not limits["minSubgroupSize"] <= count <= limits["maxSubgroupSize"]:
            raise Skip(f"needs subgroups of size {count}")
        code = self._compile(stage.shader, name, stage.entry_point)
        self._require(*implied_by(code))
        if stage.optimizations:
            code = shaders.optimize(code, *stage.optimizations)
        target = stage.shader.target
        return harness.Stage(code, target, stage.entry_point, stage.specialization, count, flags)

    def _push_data(self, pipeline: Pipeline) -> bytes:
        data = self.contents(pipeline.push_constants).tobytes() if pipeline.push_constants else b""
        return data.ljust(round_up(len(data), 4), b"\0")

    def _layout(self, pipeline: Pipeline) -> dict[str, Any]:
        push_size = len(self._push_data(pipeline))
        sets = max((number + 1 for number, _ in pipeline.bindings), default=0)
        self._require(f"maxPushConstantsSize>={push_size}", f"maxBoundDescriptorSets>={sets}")
        bindings = {at: [*map(self._descriptor, array)] for at, array in pipeline.bindings.items()}
        return {"bindings": bindings, "push_size": push_size}

    def _prepare(self, pipeline: Pipeline) -> None:
        """A graphics pipeline waits for each draw, which has its topology and its vertices."""
        stages = {name: self._stage(name, stage) for name, stage in pipeline.stages.items()}
        self._stages[pipeline] = stages
        if stage := stages.get("compute"):
            self._compute[pipeline] = harness.Pipeline(
                self.device,
                stage.shader,
                specialization=stage.specialization,
                entry_point=stage.entry_point,
                subgroup_size=stage.subgroup_size,
                stage_flags=stage.flags,
                **self._layout(pipeline),
            )

    def _create_framebuffer(self, graphics: Graphics) -> harness.Framebuffer:
        attachments, locations = graphics.attachments, max(graphics.colors) + 1
        self._require(f"maxColorAttachments>={locations}")
        index = {attachment: at for at, attachment in enumerate([None, *attachments], -1)}
        index[None] = UNUSED
        resolves = dict(zip(sorted(graphics.colors), graphics.resolves, strict=False))
        subpass = harness.Subpass(
            [index[graphics.colors.get(location)] for location in range(locations)],
            index[graphics.depth_stencil],
            [index[resolves.get(location)] for location in range(locations) if resolves],
        )
        images = [self._image(each.buffer) for each in attachments]
        levels = {at: each.level for at, each in enumerate(attachments)}
        return harness.Framebuffer(images, subpass, levels=levels)

    def _create_graphics(self, draw: Draw, graphics: Graphics) -> harness.GraphicsPipeline:
        attributes = {}
        for location, each in draw.attributes.items():
            expect.that(len(each.buffer.data), f"{each.buffer.name} is empty")
            self._require(
                f"maxVertexInputAttributes>={location + 1}",
                f"maxVertexInputBindingStride>={each.stride}",
                f"maxVertexInputAttributeOffset>={each.offset}",
            )
            attributes[location] = harness.Attribute(
                self._buffer(each.buffer), each.format, each.stride, each.offset, each.per_instance
            )
        return harness.GraphicsPipeline(
            self._framebuffer(graphics),
            self._stages[draw.pipeline],
            attributes=attributes,
            viewport=graphics.viewport,
            **self._layout(draw.pipeline),
            **draw.state,
        )

    def contents(self, buffer: Buffer) -> Bytes:
        return self._buffer(buffer).array if len(buffer.data) else buffer.data

    @contextmanager
    def _execute(self, images: Iterable[Buffer | None]) -> Iterator[Any]:
        """Run the block's commands, with these buffers in their images meanwhile."""
        copies = []
        for buffer in dict.fromkeys(images):
            if buffer and buffer.samples == 1:
                image = self._image(buffer)
                regions = [image.region()]
                if image.aspects == DEPTH | STENCIL:
                    regions.append(image.region(offset=_stencil_offset(buffer), aspect=STENCIL))
                copies.append((self._buffer(buffer).handle, image.handle, regions))
        with self.device.execute() as commands:
            for staging, handle, regions in copies:
                vk.vkCmdCopyBufferToImage(commands, staging, handle, GENERAL, len(regions), regions)
            barrier(commands)
            yield commands
            barrier(commands)
            for staging, handle, regions in copies:
                vk.vkCmdCopyImageToBuffer(commands, handle, GENERAL, staging, len(regions), regions)

    @contextmanager
    def _render(self, graphics: Graphics, images: Iterable[Element] = ()) -> Iterator[Any]:
        used = [each.buffer for each in graphics.attachments] + [each.buffer for each in images]
        framebuffer = self._framebuffer(graphics)
        with self._execute(used) as commands, framebuffer.render(commands):
            yield commands

    def dispatch(self, pipeline: Pipeline, groups: tuple[int, ...]) -> None:
        if any(map(int.__gt__, groups, self.device.properties["maxComputeWorkGroupCount"])):
            raise Skip(f"needs a maxComputeWorkGroupCount of {groups}")
        with self._execute(element.buffer for element in _images(pipeline)) as commands:
            self._compute[pipeline].dispatch(commands, groups, self._push_data(pipeline))

    def clear(self, graphics: Graphics) -> None:
        values = graphics.clear_values
        with self._render(graphics) as commands:
            depth_stencil = [*values["depth"], *values["stencil"]]
            self._framebuffer(graphics).clear(commands, values["color"], depth_stencil)

    def _check_ranges(self, draw: Draw) -> None:
        vertices = draw.count
        if buffer := draw.indices:
            indices = self.contents(buffer).view(f"u{buffer.layout.stride}")[: draw.count]
            enough = len(buffer.data) and len(indices) == draw.count
            expect.that(enough, f"{buffer.name} has no {draw.count} indices to draw")
            if draw.state.get("primitiveRestartEnable"):
                indices = indices[indices != np.iinfo(indices.dtype).max]
            vertices = int(indices.max(initial=0)) + 1
        if "robustBufferAccess" in self.device.enabled:
            return
        for each in draw.attributes.values():
            end = (
                draw.first_instance + draw.instances if each.per_instance else draw.first + vertices
            )
            message = f"{each.buffer.name} has {each.length} vertices, and the draw needs {end}"
            expect.that(end <= each.length, message)

    def draw(self, draw: Draw) -> None:
        graphics = draw.pipeline.graphics
        assert graphics
        self._check_ranges(draw)
        if id(draw) not in self._graphics:
            self._graphics[id(draw)] = self._create_graphics(draw, graphics)
        pipeline, counts = self._graphics[id(draw)], (draw.count, draw.instances)
        with self._render(graphics, _images(draw.pipeline)) as commands:
            pipeline.bind(commands)
            pipeline.push(commands, self._push_data(draw.pipeline))
            if draw.indices:
                bind_indices(commands, self._buffer(draw.indices), draw.indices.layout.stride)
                vk.vkCmdDrawIndexed(commands, *counts, 0, draw.first, draw.first_instance)
            else:
                vk.vkCmdDraw(commands, *counts, draw.first, draw.first_instance)

    def perform(self, commands: Sequence[Command]) -> None:
        for command in commands:
            with _at(command.location):
                command.execute(self)


def _images(pipeline: Pipeline) -> list[Element]:
    return [
        each for array in pipeline.bindings.values() for each in array if each.kind in IMAGE_KINDS
    ]


def _format(buffer: Buffer) -> str:
    name = buffer.layout.format
    if not name:
        raise Failure(f"the type of {buffer.name} is not an image format")
    return name


def _stencil_offset(buffer: Buffer) -> int:
    return round_up(len(buffer.data), 4)


def _with_stencil(buffer: Buffer) -> Bytes:
    """A combined format's stencil values follow all of its depths, as they do in Amber."""
    if not (buffer.layout.format or "").endswith("_S8_UINT"):
        return buffer.data
    size = _stencil_offset(buffer) + math.prod(buffer.extent)
    return np.pad(buffer.data, (0, size - len(buffer.data)))


def _needs(commands: Sequence[Command]) -> Iterator[str]:
    for command in commands:
        if isinstance(command, Repeat):
            yield from _needs(command.commands)
        elif isinstance(command, Draw):
            yield from state_requirements(command.state)
            if command.indices and command.indices.layout.stride == 1:
                yield "indexTypeUint8"


def execute(instance: Instance, script: Script) -> None:
    if extensions := script.instance_extensions:
        with Instance(extensions) as extended:
            return _execute(extended, script)
    return _execute(instance, script)


def _execute(instance: Instance, script: Script) -> None:
    needs = [*script.requirements, *_needs(script.commands)]
    for pipeline in script.pipelines:
        needs += [TARGETS[stage.shader.target].requirement for stage in pipeline.stages.values()]
        needs += filter(None, map(STAGE_FEATURES.get, pipeline.stages))
    with Device(instance, *needs, *filter(SHADER_FEATURES.match, instance.features)) as device:
        Execution(device, script).perform(script.commands)

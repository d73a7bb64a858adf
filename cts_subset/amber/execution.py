"""Runs a `Script` on a device.

Each script buffer is one mapped Vulkan buffer, which always holds its current contents. One that is
bound as an image also has an image, whose level 0 is copied in before a dispatch and out after it.
Other levels, and multisampled images, live on the device alone.

A binding that leaves its buffer is a failure here, and a device limit a skip, before the driver
sees either.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

from vkscope.cts_subset import expect, harness
from vkscope.cts_subset.amber.compilation import compile_shader
from vkscope.cts_subset.amber.layouts import Bytes, round_up
from vkscope.cts_subset.amber.pipelines import IMAGE_KINDS
from vkscope.cts_subset.amber.reader import Location, blaming
from vkscope.cts_subset.amber.requirements import implied_by
from vkscope.cts_subset.amber.script import Buffer, Command, Element, Pipeline, Script
from vkscope.cts_subset.harness import Descriptor, Device, Instance, barrier, shaders, vk
from vkscope.cts_subset.harness.binding import describe_error
from vkscope.cts_subset.harness.resources import GENERAL
from vkscope.cts_subset.targets import TARGETS
from vkscope.cts_subset.verdicts import Failure, Skip

# Scripts rely on whatever the device has of these, as they may in the Khronos suite.
SHADER_FEATURES = re.compile(
    "shader|storage|uniform|variablePointers|vulkanMemoryModel|workgroupMemory|scalarBlock|subgroup"
    "|computeFull|runtimeDescriptor|maintenance4|samplerMirror"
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
        self._buffer = cache(lambda buffer: harness.Buffer(device, buffer.data))
        self._image = cache(self._create_image)
        self._compile = cache(lambda shader, entry: compile_shader(shader, entry, script.files))
        self._usage: dict[Buffer | None, int] = defaultdict(int)
        for pipeline in script.pipelines:
            for element in _images(pipeline):
                use = "STORAGE" if element.kind == "storage_image" else "SAMPLED"
                self._usage[element.buffer] |= getattr(vk, f"VK_IMAGE_USAGE_{use}_BIT")
        self._pipelines = {}
        for pipeline in script.pipelines:
            with _at(pipeline.location):
                self._pipelines[pipeline] = self._create_pipeline(pipeline)

    def _require(self, *requirements: str) -> None:
        self.device.instance.require(*requirements)

    def _create_image(self, buffer: Buffer) -> harness.Image:
        expect.that(buffer.extent, f"{buffer.name} has no WIDTH and HEIGHT, so it is not an image")
        return harness.Image(
            self.device,
            _format(buffer),
            buffer.extent,
            self._usage[buffer],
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

    def _subgroup_options(self, pipeline: Pipeline) -> dict[str, Any]:
        size, flags = pipeline.subgroup_size, 0
        if pipeline.full_subgroups:
            self._require("computeFullSubgroups")
            flags |= vk.VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT
        if pipeline.varying_subgroups:
            self._require("subgroupSizeControl")
            flags |= vk.VK_PIPELINE_SHADER_STAGE_CREATE_ALLOW_VARYING_SUBGROUP_SIZE_BIT
        if size:
            compute = vk.VK_SHADER_STAGE_COMPUTE_BIT
            self._require("subgroupSizeControl", f"requiredSubgroupSizeStages&{compute}")
            limits = self.device.properties
            size = limits[size] if isinstance(size, str) else size
            if not limits["minSubgroupSize"] <= size <= limits["maxSubgroupSize"]:
                raise Skip(f"needs subgroups of size {size}")
        return {"subgroup_size": size, "stage_flags": flags}

    def _create_pipeline(self, pipeline: Pipeline) -> harness.Pipeline:
        assert pipeline.shader
        options = self._subgroup_options(pipeline)
        push_size = round_up(len(pipeline.push_constants.data), 4) if pipeline.push_constants else 0
        sets = max((number + 1 for number, _ in pipeline.bindings), default=0)
        self._require(f"maxPushConstantsSize>={push_size}", f"maxBoundDescriptorSets>={sets}")
        code = self._compile(pipeline.shader, pipeline.entry_point)
        self._require(*implied_by(code))
        if pipeline.optimizations:
            code = shaders.optimize(code, *pipeline.optimizations)
        return harness.Pipeline(
            self.device,
            code,
            {slot: [*map(self._descriptor, array)] for slot, array in pipeline.bindings.items()},
            push_size=push_size,
            specialization=pipeline.specialization,
            entry_point=pipeline.entry_point,
            **options,
        )

    def contents(self, buffer: Buffer) -> Bytes:
        return self._buffer(buffer).array if len(buffer.data) else buffer.data

    def dispatch(self, pipeline: Pipeline, groups: tuple[int, ...]) -> None:
        if any(map(int.__gt__, groups, self.device.properties["maxComputeWorkGroupCount"])):
            raise Skip(f"needs a maxComputeWorkGroupCount of {groups}")
        push = self.contents(pipeline.push_constants).tobytes() if pipeline.push_constants else b""
        copied = dict.fromkeys(element.buffer for element in _images(pipeline))
        pairs = [(self._buffer(b), self._image(b)) for b in copied if b and b.samples == 1]
        with self.device.execute() as commands:
            for staging, image in pairs:
                regions = [image.region()]
                vk.vkCmdCopyBufferToImage(
                    commands, staging.handle, image.handle, GENERAL, 1, regions
                )
            barrier(commands)
            self._pipelines[pipeline].dispatch(commands, groups, push + bytes(-len(push) % 4))
            barrier(commands)
            for staging, image in pairs:
                regions = [image.region()]
                vk.vkCmdCopyImageToBuffer(
                    commands, image.handle, GENERAL, staging.handle, 1, regions
                )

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
    if name.startswith("D") and name.endswith("S8_UINT"):
        raise Skip(f"needs {name} data, which the script runner cannot copy to an image")
    return name


def execute(instance: Instance, script: Script) -> None:
    if extensions := script.instance_extensions:
        with Instance(extensions) as extended:
            return _execute(extended, script)
    return _execute(instance, script)


def _execute(instance: Instance, script: Script) -> None:
    targets = [TARGETS[each.shader.target].requirement for each in script.pipelines if each.shader]
    offered = filter(SHADER_FEATURES.match, instance.features)
    with Device(instance, *script.requirements, *targets, *offered) as device:
        Execution(device, script).perform(script.commands)

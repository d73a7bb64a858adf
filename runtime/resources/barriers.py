"""Dependencies between commands, in the form of synchronization2.

Commands execute one at a time on coherent memory, so a barrier has nothing to do. It is kept whole,
so that a tool can tell what the application did and did not order.
"""

import enum
from dataclasses import field

from vkscope.runtime.base.frozen import frozen
from vkscope.runtime.resources.images.image import Image, Subresources
from vkscope.runtime.resources.memory.buffer import Buffer


class PipelineStage(enum.IntFlag):
    """VkPipelineStageFlagBits2."""

    TOP_OF_PIPE = 1 << 0
    DRAW_INDIRECT = 1 << 1
    VERTEX_INPUT = 1 << 2
    VERTEX_SHADER = 1 << 3
    TESSELLATION_CONTROL_SHADER = 1 << 4
    TESSELLATION_EVALUATION_SHADER = 1 << 5
    GEOMETRY_SHADER = 1 << 6
    FRAGMENT_SHADER = 1 << 7
    EARLY_FRAGMENT_TESTS = 1 << 8
    LATE_FRAGMENT_TESTS = 1 << 9
    COLOR_ATTACHMENT_OUTPUT = 1 << 10
    COMPUTE_SHADER = 1 << 11
    ALL_TRANSFER = 1 << 12
    BOTTOM_OF_PIPE = 1 << 13
    HOST = 1 << 14
    ALL_GRAPHICS = 1 << 15
    ALL_COMMANDS = 1 << 16
    COPY = 1 << 32
    RESOLVE = 1 << 33
    BLIT = 1 << 34
    CLEAR = 1 << 35
    INDEX_INPUT = 1 << 36
    VERTEX_ATTRIBUTE_INPUT = 1 << 37
    PRE_RASTERIZATION_SHADERS = 1 << 38


class AccessType(enum.IntFlag):
    """VkAccessFlagBits2."""

    INDIRECT_COMMAND_READ = 1 << 0
    INDEX_READ = 1 << 1
    VERTEX_ATTRIBUTE_READ = 1 << 2
    UNIFORM_READ = 1 << 3
    INPUT_ATTACHMENT_READ = 1 << 4
    SHADER_READ = 1 << 5
    SHADER_WRITE = 1 << 6
    COLOR_ATTACHMENT_READ = 1 << 7
    COLOR_ATTACHMENT_WRITE = 1 << 8
    DEPTH_STENCIL_ATTACHMENT_READ = 1 << 9
    DEPTH_STENCIL_ATTACHMENT_WRITE = 1 << 10
    TRANSFER_READ = 1 << 11
    TRANSFER_WRITE = 1 << 12
    HOST_READ = 1 << 13
    HOST_WRITE = 1 << 14
    MEMORY_READ = 1 << 15
    MEMORY_WRITE = 1 << 16
    SHADER_SAMPLED_READ = 1 << 32
    SHADER_STORAGE_READ = 1 << 33
    SHADER_STORAGE_WRITE = 1 << 34


@frozen
class Scope:
    stages: int
    accesses: int = 0


@frozen
class Barrier:
    """Covers all memory, unless a subclass narrows it."""

    source: Scope
    destination: Scope
    # Of a render pass's own: whose commands it follows. None is those before the render pass.
    subpasses: tuple[int | None, ...] = field(default=(), kw_only=True)


@frozen
class BufferBarrier(Barrier):
    queue_families: tuple[int, int]  # from, to
    buffer: Buffer
    offset: int
    size: int


@frozen
class ImageBarrier(Barrier):
    queue_families: tuple[int, int]
    image: Image
    layouts: tuple[int, int]
    subresources: Subresources


Dependency = tuple[Barrier, ...]

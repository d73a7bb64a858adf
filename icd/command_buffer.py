"""Command pools and command buffers."""

from collections.abc import Sequence

from vkscope.icd import constants
from vkscope.icd.boundary import Struct, entry_point
from vkscope.runtime.base.errors import InvalidUsageError
from vkscope.runtime.commands.command_buffer import CommandBuffer, CommandPool
from vkscope.runtime.commands.secondary import ExecuteCommands
from vkscope.runtime.device.device import Device


@entry_point
def vkCreateCommandPool(device: Device, info: Struct) -> CommandPool:
    return CommandPool(device.events.change_listener)


@entry_point
def vkResetCommandPool(device: Device, pool: CommandPool, flags: int) -> None:
    pool.reset()


@entry_point
def vkTrimCommandPool(device: Device, pool: CommandPool, flags: int) -> None:
    """A pool keeps nothing in reserve."""


@entry_point
def vkAllocateCommandBuffers(device: Device, info: Struct) -> list[CommandBuffer]:
    pool: CommandPool = info.commandPool
    secondary = info.level == constants.VK_COMMAND_BUFFER_LEVEL_SECONDARY
    return [pool.allocate(secondary=secondary) for _ in range(info.commandBufferCount)]


@entry_point
def vkFreeCommandBuffers(
    device: Device, pool: CommandPool, command_buffers: Sequence[CommandBuffer | None]
) -> None:
    for command_buffer in filter(None, command_buffers):
        pool.free(command_buffer)


@entry_point
def vkBeginCommandBuffer(command_buffer: CommandBuffer, info: Struct) -> None:
    command_buffer.begin(info.flags)


@entry_point
def vkEndCommandBuffer(command_buffer: CommandBuffer) -> None:
    command_buffer.end()


@entry_point
def vkResetCommandBuffer(command_buffer: CommandBuffer, flags: int) -> None:
    command_buffer.reset()


@entry_point
def vkCmdExecuteCommands(primary: CommandBuffer, secondaries: Sequence[CommandBuffer]) -> None:
    for secondary in secondaries:
        if not secondary.secondary:
            raise InvalidUsageError(f"{secondary} is not a secondary command buffer")
    commands = tuple(command for secondary in secondaries for command in secondary.recording())
    primary.record(ExecuteCommands(commands))
    primary.pushed = 0  # The primary's state is undefined afterwards.
    for secondary in secondaries:
        primary.revisions = {
            secondary: secondary.revision,
            **secondary.revisions,
        } | primary.revisions

"""Secondary command buffers. They inherit only the subpass, so running one runs its commands."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from vkscope.runtime.commands.base import Command, Context
from vkscope.runtime.graphics.rendering.subpass import Subpass


@dataclass(frozen=True)
class ExecuteCommands(Command):
    name = "vkCmdExecuteCommands"
    commands: Sequence[Command] = field(repr=False)

    def within(self, subpass: Subpass | None) -> Command:
        return ExecuteCommands(tuple(command.within(subpass) for command in self.commands))

    def execute(self, context: Context) -> None:
        context.run(self.commands)

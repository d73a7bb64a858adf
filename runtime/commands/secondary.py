"""Secondary command buffers. They inherit no state, so running one is running its commands."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from vkscope.runtime.commands.base import Command, Context


@dataclass(frozen=True)
class ExecuteCommands(Command):
    name = "vkCmdExecuteCommands"
    commands: Sequence[Command] = field(repr=False)

    def execute(self, context: Context) -> None:
        context.run(self.commands)

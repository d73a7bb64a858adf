"""Secondary command buffers. They inherit only the subpass, so running one runs its commands."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import field
from typing import TYPE_CHECKING

from vkscope.runtime.base.frozen import frozen
from vkscope.runtime.base.named import Named
from vkscope.runtime.commands.base import Command, Context

if TYPE_CHECKING:
    from vkscope.runtime.graphics.rendering.subpass import Subpass


@frozen
class ExecuteCommands(Command):
    name = "vkCmdExecuteCommands"
    commands: Sequence[Command] = field(repr=False)

    def within(self, subpass: Subpass | None) -> Command:
        return ExecuteCommands(tuple(command.within(subpass) for command in self.commands))

    def uses(self) -> Iterator[Named]:
        for command in self.commands:
            yield from command.uses()

    def execute(self, context: Context) -> None:
        context.run(self.commands)

"""The `vkscope` command. A subcommand's module is imported only when it is needed."""

import importlib

import click

from vkscope.manifest import ManifestError
from vkscope.running.refusal import RefusalError
from vkscope.runtime.base import messages
from vkscope.runtime.base.errors import DriverError

# The module that defines each subcommand, as a function of the same name.
_MODULES = {
    "run": "run",
    "check": "check",
    "trace": "trace",
    "debug": "debug",
    "dap": "dap",
    "profile": "profile",
    "capture": "capture",
    "replay": "replay",
    "info": "info",
    "cts": "cts",
    "doctor": "doctor",
    "manifest": "installation",
    "register": "installation",
    "unregister": "installation",
}


class _Subcommands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        module = importlib.import_module(f"{__name__}.{_MODULES[cmd_name]}")
        command: click.Command = getattr(module, cmd_name)
        return command

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except RefusalError as refusal:
            messages.say(str(refusal))
            ctx.exit(refusal.status)
        except BrokenPipeError:
            raise  # Click ends quietly.
        except (DriverError, ManifestError, OSError) as error:
            messages.say(str(error))
            ctx.exit(2)


@click.group(cls=_Subcommands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="vkscope", message="vkscope %(version)s")
def main() -> None:
    """A Vulkan driver that you can see into."""

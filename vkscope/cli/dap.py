"""`vkscope dap`: the debugger, for an editor."""

import click

from vkscope.running.supervision import run_folder
from vkscope.tools.debug.dap import adapter


@click.command()
def dap() -> None:
    """Serve the Debug Adapter Protocol on standard input and output."""
    with run_folder() as folder:
        adapter.serve(folder)

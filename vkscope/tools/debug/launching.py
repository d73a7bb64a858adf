"""Starting a program under the debugger, for either front end."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from vkscope.running import coverage, records
from vkscope.running.environment import driver_environment
from vkscope.tools.debug import link


def environment(flags: Mapping[str, Any], folder: Path, *, checks: bool) -> dict[str, str]:
    modules = ["plugin", "findings"] if checks else ["plugin"]
    tools = [*(f"{__package__}.{each}" for each in modules), coverage.PLUGIN]
    return driver_environment(flags, tools) | records.environment_for(link.NAME, folder)


def ending(status: int) -> str:
    how = f"was ended by signal {-status}" if status < 0 else f"exited with status {status}"
    return f"[The program {how}]"

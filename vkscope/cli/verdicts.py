"""What the commands that run a tool share: the options that excuse a run, and the last lines."""

from collections.abc import Callable, Mapping
from typing import Any

import click

from vkscope.running.coverage import Coverage
from vkscope.running.environment import running_command
from vkscope.running.verdict import Verdict
from vkscope.runtime.base import messages


def tool_command(function: Callable[..., None]) -> click.Command:
    command = running_command(function)
    command.params += [
        click.Option(
            ["--allow-no-work"],
            is_flag=True,
            help="Pass a run with no dispatch, draw or transfer.",
        ),
        click.Option(
            ["--allow-incomplete"],
            is_flag=True,
            help="Pass a run in which work was refused as unsupported, or a process died.",
        ),
    ]
    return command


def judge(coverage: Coverage, verb: str, flags: Mapping[str, Any]) -> Verdict:
    return Verdict(coverage, verb, flags["allow_no_work"], flags["allow_incomplete"])


def announce(verdict: Verdict) -> None:
    for line in verdict.lines():
        messages.say(line)

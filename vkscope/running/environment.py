"""From the command line's flags to the environment of a program that sees only this driver."""

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click

from vkscope import manifest
from vkscope.running.refusal import RefusalError
from vkscope.runtime.base.settings import OPTIONS, SWITCH, Settings
from vkscope.runtime.observation.plugins.loading import is_file, offers

# Each of these could add another driver or hide ours.
_DRIVER_FILTERS = ("VK_ADD_DRIVER_FILES", "VK_LOADER_DRIVERS_SELECT", "VK_LOADER_DRIVERS_DISABLE")


def running_command(function: Callable[..., None]) -> click.Command:
    """A subcommand that takes `command`, the program to run, and a keyword for each setting."""
    parameters: list[click.Parameter] = [
        click.Option([f"{each.flag}/--no-{each.flag[2:]}", each.name], default=None, help=each.help)
        if each.syntax is SWITCH
        else click.Option(
            [each.flag, each.name],
            metavar=each.syntax.placeholder,
            multiple=each.syntax.is_list,
            help=each.help,
        )
        for each in OPTIONS
    ]
    parameters.append(click.Argument(["command"], nargs=-1, required=True, metavar="-- COMMAND..."))
    # Everything after the program's name is the program's, with or without `--`.
    settings = {"allow_interspersed_args": False}
    return click.command(params=parameters, context_settings=settings)(function)


def driver_environment(flags: Mapping[str, Any], tools: Sequence[str] = ()) -> dict[str, str]:
    """Ours, with the flags' variables. A flag overrides its variable, or adds to a list."""
    environment = {name: text for name, text in os.environ.items() if name not in _DRIVER_FILTERS}
    for option in OPTIONS:
        value = flags.get(option.name)
        if value is not None and not option.syntax.is_list:
            option.parse(str(value), option.flag)
            environment[option.variable] = str(int(value) if option.syntax is SWITCH else value)
    inherited = Settings.from_environment(environment)
    # The program may change directory, and its Python may not be reading PYTHONPATH.
    if inherited.screenshots:
        environment["VKSCOPE_SCREENSHOTS"] = inherited.screenshots
    if inherited.cache and environment.get("VKSCOPE_CACHE"):
        environment["VKSCOPE_CACHE"] = str(inherited.cache)
    if inherited.device_profile:
        from vkscope.icd.profiles import imitation

        imitation.describe(inherited)  # A bad file is refused before the program starts.
        environment["VKSCOPE_DEVICE_PROFILE"] = inherited.device_profile
    folders = [_absolute(each) for each in (*inherited.plugin_path, *flags.get("plugin_path", ()))]
    plugins = [_locate(each, folders) for each in (*inherited.plugins, *flags.get("plugins", ()))]
    lists = {"plugins": [*tools, *plugins], "plugin_path": folders}
    for option in OPTIONS:
        if items := lists.get(option.name):
            environment[option.variable] = os.pathsep.join(dict.fromkeys(items))
    # Loaders before 1.3.207 know only the second name.
    return environment | dict.fromkeys(
        ("VK_DRIVER_FILES", "VK_ICD_FILENAMES"), str(manifest.find())
    )


def _absolute(path: str) -> str:
    absolute = str(Path(path).expanduser().absolute())
    if os.pathsep in absolute:
        raise RefusalError(f"{absolute} cannot be used: {os.pathsep!r} separates a list's paths")
    return absolute


def _locate(source: str, folders: list[str]) -> str:
    """A plugin's name for use from anywhere. A module's folder joins `folders` if it must.

    None of the plugin's code runs here: that happens in the program's process.
    """
    if is_file(source):
        if not Path(path := _absolute(source)).is_file():
            raise RefusalError(f"plugin {source} is not a file")
        return path
    package = source.partition(".")[0]
    if offers(source):
        return source
    if package:
        for folder in (*folders, *os.environ.get("PYTHONPATH", "").split(os.pathsep), "."):
            if PathFinder.find_spec(package, [folder or "."]):
                folders.append(_absolute(folder))
                return source
        if find_spec(package):
            return source
    raise RefusalError(
        f"plugin {source!r} is not a .py file, nor offered by an installed package, "
        f"nor a module in this folder, on PYTHONPATH or in {sys.prefix}"
    )

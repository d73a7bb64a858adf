"""From the name of a file, an entry point or a module to the Plugin subclasses that it defines."""

import importlib
import itertools
import os
import sys
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from vkscope.runtime.base.errors import InitializationError
from vkscope.runtime.observation.plugins.interface import Plugin

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

ENTRY_POINT_GROUP = "vkscope.plugins"

_serials = itertools.count(1)


def is_file(source: str) -> bool:
    """Whether `source` is written as a path. Anything else is a module's name."""
    return source.endswith(".py") or os.sep in source


def search_in(folder: Path) -> None:
    """Make a folder's modules importable. They come last, so they displace none of the host's."""
    if (entry := str(folder.absolute())) not in sys.path:
        sys.path.append(entry)


def plugin_classes(source: str) -> list[type[Plugin]]:
    """In order of definition. Whatever the plugin's own code raises passes through."""
    module = _run_file(source) if is_file(source) else _offered(source) or _import(source)
    if not isinstance(module, ModuleType):
        if isinstance(module, type) and issubclass(module, Plugin):
            return [module]
        raise InitializationError(
            f"plugin {source} is not a module or a subclass of vkscope.Plugin"
        )
    classes = [
        value
        for value in vars(module).values()
        if isinstance(value, type)
        and issubclass(value, Plugin)
        and f"{value.__module__}.".startswith(f"{module.__name__}.")
        and value is not Plugin
    ]
    if not classes:
        raise InitializationError(f"plugin {source} defines no subclass of vkscope.Plugin")
    return list(dict.fromkeys(classes))


def offers(name: str) -> "dict[str, EntryPoint]":
    """What installed packages offer under this name. None of their code runs."""
    if "." in name:
        return {}  # Searching the packages is slow, and the built-in tools have dotted names.
    from importlib.metadata import entry_points

    return {each.value: each for each in entry_points(group=ENTRY_POINT_GROUP, name=name)}


def _offered(name: str) -> object:
    found = offers(name)
    if len(found) > 1:
        raise InitializationError(f"several packages offer plugin {name}: {', '.join(found)}")
    return found.popitem()[1].load() if found else None


def _import(name: str) -> ModuleType:
    try:
        if not name.startswith("."):
            return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise  # The module is there, and something that it imports is not.
    raise InitializationError(
        f"plugin {name} is not a module in {sys.prefix} or on VKSCOPE_PLUGIN_PATH; "
        "a file's name must end in .py or contain a slash"
    )


def _run_file(source: str) -> ModuleType:
    path = Path(source).absolute()
    if not path.is_file():
        raise InitializationError(f"plugin {path} is not a file")
    # In a package of our own, so that a plugin called json.py displaces nothing of the host's.
    package = ModuleType(f"vkscope_plugin_{next(_serials)}")
    package.__path__ = [str(path.parent)]
    module = ModuleType(f"{package.__name__}.{path.name.partition('.')[0]}")
    module.__file__, module.__package__ = str(path), package.__name__
    sys.modules.update({package.__name__: package, module.__name__: module})
    search_in(path.parent)  # Its neighbours are importable, as a script's are.
    exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
    return module

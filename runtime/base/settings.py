"""The driver's settings.

Each setting in `Settings` has a row in `OPTIONS`. The `VKSCOPE_*` variables and the command line's
flags both derive from those rows, so the two cannot disagree.
"""

from __future__ import annotations

import math
import os
import pwd
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import field
from enum import Enum
from pathlib import Path
from typing import Any

from vkscope.runtime.base.errors import InitializationError
from vkscope.runtime.base.frozen import frozen

SUBGROUP_SIZES = (4, 8, 16, 32, 64, 128)
MINIMUM_PROFILE = "minimum"


class DeviceType(Enum):
    """Member names are the endings of `VK_PHYSICAL_DEVICE_TYPE_*`."""

    OTHER = "other"
    INTEGRATED_GPU = "integrated"
    DISCRETE_GPU = "discrete"
    VIRTUAL_GPU = "virtual"
    CPU = "cpu"


class Engine(Enum):
    AUTO = "auto"
    INTERPRETER = "interpreter"
    NATIVE = "native"


@frozen
class Syntax:
    """How a value is written. `parse` raises ValueError or KeyError for any other text."""

    placeholder: str
    expected: str
    parse: Callable[[str], object]
    is_list: bool = False


def _one_of(choices: Mapping[str, object], placeholder: str) -> Syntax:
    expected = "one of " + ", ".join(choices)
    return Syntax(placeholder, expected, lambda text: choices[text.strip().lower()])


def _list_of(placeholder: str) -> Syntax:
    return Syntax(
        placeholder,
        "a list",
        lambda text: tuple(filter(None, text.split(os.pathsep))),
        is_list=True,
    )


def _seconds(text: str) -> float | None:
    seconds = float(text)
    if not 0 <= seconds < math.inf:
        raise ValueError(text)
    return seconds or None


SWITCH = _one_of(
    dict.fromkeys(("1", "on", "true", "yes"), True)
    | dict.fromkeys(("0", "off", "false", "no"), False),
    "0|1",
)


def _default_cache() -> Path | None:
    """By the XDG Base Directory Specification, under which a relative path counts as unset."""
    try:
        if not (base := Path(os.environ.get("XDG_CACHE_HOME", ""))).is_absolute():
            base = Path.home() / ".cache"
        if _is_another_users(base):  # as under sudo -E: they could not use what we made there
            base = Path(pwd.getpwuid(os.geteuid()).pw_dir, ".cache")
    except (RuntimeError, KeyError):  # A container's user may have no home.
        return None
    return base / "vkscope"


def _is_another_users(folder: Path) -> bool:
    """By the nearest folder that exists. Root's may be for everyone, as /tmp is."""
    for each in (folder, *folder.parents):
        with suppress(OSError):
            return each.stat().st_uid not in (os.geteuid(), 0)
    return False


def _cache(text: str) -> Path | None:
    try:
        return _default_cache() if SWITCH.parse(text) else None
    except KeyError:
        return Path(os.path.expanduser(text)).absolute()  # noqa: PTH111 (Path's raises)


def _device_profile(text: str) -> str:
    if text.strip().lower() == MINIMUM_PROFILE:
        return MINIMUM_PROFILE
    return str(Path(os.path.expanduser(text)).absolute())  # noqa: PTH111 (Path's raises)


@frozen
class Option:
    name: str
    syntax: Syntax
    help: str

    @property
    def variable(self) -> str:
        return f"VKSCOPE_{self.name.upper()}"

    @property
    def flag(self) -> str:
        """A list's flag is singular, and is given once for each item."""
        name = self.name.removesuffix("s") if self.syntax.is_list else self.name
        return "--" + name.replace("_", "-")

    def parse(self, text: str, source: str) -> object:
        try:
            return self.syntax.parse(text)
        except (KeyError, ValueError):
            raise InitializationError(
                f"{source} must be {self.syntax.expected}, not {text!r}"
            ) from None


@frozen
class Settings:
    plugins: tuple[str, ...] = ()
    plugin_path: tuple[str, ...] = ()
    subgroup_size: int = 32
    timeout: float | None = None
    engine: Engine = Engine.AUTO
    cache: Path | None = field(default_factory=_default_cache)
    device_type: DeviceType = DeviceType.OTHER
    device_profile: str | None = None
    optimize: bool = True
    page_tracking: bool = True
    screenshots: str | None = None
    verbose: bool = False
    print_ir: bool = False
    verify_ir: bool = False
    given: frozenset[str] = frozenset()  # Of the fields above, those that override a profile.

    @classmethod
    def from_environment(cls, environment: Mapping[str, str] = os.environ) -> Settings:
        """An empty variable counts as unset. A bad one raises InitializationError."""
        values: dict[str, Any] = {
            option.name: option.parse(text, option.variable)
            for option in OPTIONS
            if (text := environment.get(option.variable))
        }
        return cls(**values, given=frozenset(values))


OPTIONS = (
    Option(
        "plugins",
        _list_of("FILE_OR_MODULE"),
        "Load every Plugin subclass that this defines. Repeatable.",
    ),
    Option("plugin_path", _list_of("FOLDER"), "Also look here for plugin modules. Repeatable."),
    Option(
        "subgroup_size",
        _one_of({str(size): size for size in SUBGROUP_SIZES}, "N"),
        "Invocations in a subgroup: a power of two from 4 to 128. Default: 32.",
    ),
    Option(
        "timeout",
        Syntax("SECONDS", "a number of seconds, or 0 for no limit", _seconds),
        "Lose the device when one dispatch runs longer than this. Default: no limit.",
    ),
    Option(
        "engine",
        _one_of({engine.value: engine for engine in Engine}, "NAME"),
        "What runs shaders: auto (the default), interpreter or native.",
    ),
    Option(
        "cache",
        Syntax("FOLDER", "a folder, or off", _cache),
        "Keep compiled code here, or nowhere with off. Default: ~/.cache/vkscope.",
    ),
    Option(
        "device_type",
        _one_of({kind.value: kind for kind in DeviceType}, "TYPE"),
        "The type reported: other (the default), integrated, discrete, virtual or cpu.",
    ),
    Option(
        "device_profile",
        Syntax("FILE", "a file, or minimum", _device_profile),
        "Imitate the device in this Khronos profile JSON, or with minimum the least that Vulkan "
        "promises.",
    ),
    Option("optimize", SWITCH, "Optimise shaders before running them. Default: on."),
    Option(
        "page_tracking",
        SWITCH,
        "Ask the kernel which mapped pages the application touches, for plugins. Default: on.",
    ),
    Option(
        "screenshots",
        Syntax("FOLDER", "a folder", lambda text: str(Path(text).absolute())),
        "Save every presented frame here as a PNG file.",
    ),
    Option(
        "verbose",
        SWITCH,
        "Say which pipelines compile, and show the traceback of a driver bug. Default: off.",
    ),
    Option("print_ir", SWITCH, "Print each shader's IR after each pass. Default: off."),
    Option("verify_ir", SWITCH, "Verify each shader's IR after each pass. Default: off."),
)

import sys

import pytest

import vkscope
from vkscope.runtime.base.errors import InitializationError
from vkscope.runtime.base.settings import Settings
from vkscope.runtime.capabilities.heap import MEMORY_TYPES
from vkscope.runtime.device.device import Device
from vkscope.runtime.observation.plugins import registry
from vkscope.runtime.resources.memory.allocation import Memory

TWO_PLUGINS = """
from __future__ import annotations
from dataclasses import dataclass
from vkscope import Plugin
from vkscope.tools.trace import Trace

@dataclass
class Zebra(Plugin):
    word: str = "zèbre"
    def close(self): print(self.word)

class Aardvark(Plugin):
    def close(self): print("aardvark")

Alias = Zebra
"""


@pytest.fixture
def plugin_file(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.setattr(registry, "_loaded", {})

    def write(text, name="plugin.py", **options):
        (tmp_path / name).write_text(text, **options)
        return str(tmp_path / name)

    return write


@pytest.mark.parametrize("saved", [{}, {"encoding": "utf-8-sig", "newline": "\r\n"}])
def test_each_class_that_a_file_defines_is_made_once_in_order_and_closed_once(
    plugin_file, capfd, saved
):
    path = plugin_file(TWO_PLUGINS, **saved)
    plugins = registry.load((path, path))
    assert registry.load((path, path)) is plugins
    assert not plugins.wants("memory_map")
    plugins.close()
    plugins.close()
    assert capfd.readouterr() == ("zèbre\naardvark\n", "")


def test_a_file_imports_its_neighbours_relatively_without_making_their_classes(plugin_file, capfd):
    plugin_file(TWO_PLUGINS, "base.py")
    path = plugin_file("from .base import Aardvark\nclass Own(Aardvark): pass", "my tool.v2.py")
    registry.load((path,)).close()
    assert capfd.readouterr() == ("aardvark\n", "")


@pytest.mark.parametrize(
    ("text", "refusal", "detail"),
    [
        ("import vkscope", "defines no subclass", ""),
        ("def broken(:", "could not be loaded", 'plugin.py", line 1'),
        ("import absent_module", "could not be loaded", "No module named 'absent_module'"),
        ("raise SystemExit(3)", "could not be loaded", "SystemExit: 3"),
    ],
)
def test_a_file_that_cannot_load_is_refused_and_runs_once(
    plugin_file, capfd, text, refusal, detail
):
    path = plugin_file(text)
    for _ in range(2):
        with pytest.raises(InitializationError, match=refusal):
            registry.load((path,))
    stderr = capfd.readouterr().err
    assert detail in stderr
    assert stderr.count("raised while loading") == bool(detail)


@pytest.mark.parametrize("source", ["absent.py", "absent_module", "json.absent", ".absent"])
def test_a_missing_plugin_is_refused_by_name(plugin_file, capfd, source):
    with pytest.raises(InitializationError, match=source):
        registry.load((source,))
    assert capfd.readouterr().err == ""


def test_a_raising_plugin_is_reported_once_and_the_others_go_on(capfd):
    seen = []

    class Broken(vkscope.Plugin):
        def command_begin(self, command):
            raise ValueError("bad \x1b[31m")

        def close(self):
            raise ValueError("again")

    class Sound(vkscope.Plugin):
        def command_begin(self, command):
            seen.append(command)

    plugins = registry.Registry([Broken(), Sound()])
    for command in (1, 2):
        plugins.send("command_begin", command)
    plugins.close()
    stderr = capfd.readouterr().err
    assert seen == [1, 2]
    assert stderr.startswith("vkscope: plugin Broken raised in command_begin")
    assert stderr.count("Traceback") == stderr.count('File "') == 1
    assert stderr.endswith("ValueError: bad \\x1b[31m\n")


def test_a_plugin_reads_memory_only_in_bounds_and_before_it_is_freed(plugin_file):
    kept = []

    class Keeper(vkscope.Plugin):
        def memory_map(self, memory, base, offset, size):
            kept.append(memory)

    registry._loaded["keeper",] = registry.Registry([Keeper()])
    memory = Memory(Device(Settings(plugins=("keeper",))), 8, MEMORY_TYPES[1])
    memory.range().write(b"contents")
    memory.map()
    [view] = kept
    assert view.read(view.base + 3, 4) == b"tent"
    with pytest.raises(AttributeError):
        view.size = 0
    for address, size in ((view.base - 1, 1), (view.base + 5, 4), (view.base, -1)):
        with pytest.raises(ValueError, match="outside"):
            view.read(address, size)
    memory.free()
    with pytest.raises(ValueError, match="freed"):
        view.read(view.base, 1)

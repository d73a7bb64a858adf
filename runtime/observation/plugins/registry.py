"""The process's plugins, and the delivery of events to them.

Plugins are loaded once, shared by every device, and closed once, when the process ends. One lock
serialises all callbacks, except those from shaders to a thread-safe plugin. A plugin's exception
never reaches the application: it is reported, the plugin gets no more events but `close`, and the
run's folder gets a mark that fails the run.
"""

import contextlib
import os
import sys
import threading
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from vkscope.runtime.base import messages
from vkscope.runtime.base.errors import DeviceLostError, InitializationError
from vkscope.runtime.observation.plugins.interface import CALLBACKS, Plugin
from vkscope.runtime.observation.plugins.loading import plugin_classes, search_in
from vkscope.runtime.observation.plugins.spelling import never_called

RUN_FOLDER_VARIABLE = "VKSCOPE_RUN_FOLDER"
FAILURE_MARK = "plugin-failed"

_UNLOCKED = contextlib.nullcontext()
_CLOSED_STREAM = AttributeError, OSError, RuntimeError, ValueError


def _overrides(plugin: Plugin, callback: str) -> bool:
    method = getattr(plugin, callback, None)
    inherited = getattr(Plugin, callback, None)
    return callable(method) and getattr(method, "__func__", method) is not inherited


def _mark_failure() -> None:
    if folder := os.environ.get(RUN_FOLDER_VARIABLE):
        with contextlib.suppress(OSError):
            Path(folder, FAILURE_MARK).touch()


def _report(headline: str, error: BaseException) -> None:
    import traceback  # Slow to import, and seldom needed.

    frames = error.__traceback__
    while frames and frames.tb_frame.f_globals.get("__package__") == __package__:
        frames = frames.tb_next
    lines = "".join(traceback.format_exception(type(error), error, frames)).splitlines()
    messages.say(headline)
    messages.write("".join(f"{messages.printable(line)}\n" for line in lines))


class Registry:
    lock = threading.RLock()  # One for the process, since kernels may share a plugin.

    def __init__(self, plugins: Iterable[Plugin] = ()) -> None:
        self._process = os.getpid()
        self._plugins = list(plugins)
        self._failed: list[object] = []
        self._subscribers = {
            callback: [plugin for plugin in self._plugins if _overrides(plugin, callback)]
            for callback in CALLBACKS
        }
        self._thread_safe: set[int] = set()
        for plugin in self._plugins:
            if self._call(plugin, "is_thread_safe", plugin.is_thread_safe, ()):
                self._thread_safe.add(id(plugin))
        self.wants_lockstep = any(
            self._call(plugin, "wants_lockstep", plugin.wants_lockstep, ())
            for plugin in self._plugins
        )

    def wants(self, callback: str) -> bool:
        return bool(self._subscribers[callback])

    def send(self, callback: str, *arguments: object) -> None:
        with self.lock:
            for plugin in self._subscribers[callback]:
                self._call(plugin, callback, getattr(plugin, callback), arguments)

    def subscribers(self, callback: str) -> Sequence[Plugin]:
        return self._subscribers[callback]

    def send_from_shader(self, callback: str, *arguments: object) -> None:
        for plugin in self._subscribers[callback]:
            self.invoke(plugin, callback, getattr(plugin, callback), *arguments)

    def invoke(
        self, plugin: object, what: str, function: Callable[..., object], *arguments: object
    ) -> None:
        """Runs a plugin's code on behalf of a shader, unless the plugin has failed or closed."""
        with _UNLOCKED if id(plugin) in self._thread_safe else self.lock:
            if self._plugins and not (self._failed and self._has_failed(plugin)):
                self._call(plugin, what, function, arguments)

    def close(self) -> None:
        # A forked child has copies of the plugins, whose work is the parent's to finish.
        if os.getpid() != self._process:
            return
        with self.lock:
            plugins, self._plugins = self._plugins, []
            self._subscribers = {callback: [] for callback in CALLBACKS}
            for plugin in plugins:
                self._call(plugin, "close", plugin.close, ())

    def _has_failed(self, plugin: object) -> bool:
        return any(plugin is failed for failed in self._failed)

    def _call(
        self,
        plugin: object,
        what: str,
        function: Callable[..., object],
        arguments: Sequence[object],
    ) -> object:
        returned = None
        try:
            returned = function(*arguments)
        except DeviceLostError:
            raise  # from a dispatch that the plugin was stepping
        except (Exception, SystemExit) as error:
            if not self._has_failed(plugin):
                self._drop(plugin)
                name = type(plugin).__name__
                _report(f"plugin {name} raised in {what} and gets no more events", error)
        # A C host never finalises Python, and any host may crash: keep no output waiting.
        try:  # noqa: SIM105, since `suppress` costs more than most callbacks
            sys.stdout.flush()
        except _CLOSED_STREAM:
            pass
        return returned

    def _drop(self, plugin: object) -> None:
        _mark_failure()
        self._failed.append(plugin)
        self._subscribers = {
            callback: [other for other in subscribers if other is not plugin]
            for callback, subscribers in self._subscribers.items()
        }


class CallersRegistry(Registry):
    """A Python caller's own plugins, whose exceptions it gets. Those of the process come first."""

    def __init__(self, plugins: Iterable[Plugin], enclosing: Registry) -> None:
        super().__init__(plugins)
        self._enclosing = enclosing
        self._own = {id(plugin) for plugin in self._plugins}

    def wants(self, callback: str) -> bool:
        return self._enclosing.wants(callback) or super().wants(callback)

    def send(self, callback: str, *arguments: object) -> None:
        self._enclosing.send(callback, *arguments)
        super().send(callback, *arguments)

    def subscribers(self, callback: str) -> Sequence[Plugin]:
        return [*self._enclosing.subscribers(callback), *super().subscribers(callback)]

    def send_from_shader(self, callback: str, *arguments: object) -> None:
        self._enclosing.send_from_shader(callback, *arguments)
        super().send_from_shader(callback, *arguments)

    def invoke(
        self, plugin: object, what: str, function: Callable[..., object], *arguments: object
    ) -> None:
        if id(plugin) in self._own:
            super().invoke(plugin, what, function, *arguments)
        else:
            self._enclosing.invoke(plugin, what, function, *arguments)

    def _call(
        self,
        plugin: object,
        what: str,
        function: Callable[..., object],
        arguments: Sequence[object],
    ) -> object:
        return function(*arguments)


def _instantiate(source: str) -> list[Plugin]:
    try:
        classes = plugin_classes(source)
        for plugin_class in classes:
            if fault := never_called(plugin_class):
                raise InitializationError(fault)
        return [plugin_class() for plugin_class in classes]
    except InitializationError:
        raise
    except (Exception, SystemExit) as error:
        _report(f"plugin {source} raised while loading", error)
        raise InitializationError(f"plugin {source} could not be loaded") from None


_loading = threading.RLock()
_loaded: dict[tuple[str, ...], Registry | str] = {}  # Or why loading failed.


def load(sources: tuple[str, ...], folders: Iterable[str] = ()) -> Registry:
    """The plugins of these files and modules. Their code runs once, even if it fails."""
    with _loading:
        if sources not in _loaded:
            for folder in folders:
                search_in(Path(folder))
            try:
                plugins = [each for name in dict.fromkeys(sources) for each in _instantiate(name)]
            except InitializationError as error:
                _mark_failure()
                _loaded[sources] = str(error)
            else:
                _loaded[sources] = Registry(plugins)
        loaded = _loaded[sources]
    if isinstance(loaded, str):
        raise InitializationError(loaded)
    return loaded


def close_all() -> None:
    for loaded in list(_loaded.values()):
        if isinstance(loaded, Registry):
            loaded.close()

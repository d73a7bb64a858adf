"""Methods of a plugin that were meant as callbacks, and that would never run."""

import inspect
import re
from collections.abc import Callable, Iterator
from difflib import SequenceMatcher
from types import CodeType

from vkscope.runtime.observation.plugins.interface import Plugin

_LEAST_LIKENESS = 0.85  # "memory_stored" is near "memory_store", and "memory_size" is not
_FILLERS = ("on", "handle", "shader")
_SYNONYMS = {
    **dict.fromkeys(("end", "ended", "finish", "finished", "done"), "complete"),
    **dict.fromkeys(("start", "started"), "begin"),
    **dict.fromkeys(("write", "written"), "store"),
    "read": "load",
    "mem": "memory",
}

Method = Callable[..., object]


def never_called(plugin: type[Plugin]) -> str | None:
    """What is wrong with the first such method, if there is one."""
    callbacks = _public(_methods(Plugin))
    methods = _methods(plugin)
    unused = [name for name, callback in callbacks.items() if methods.get(name) is callback]
    helpers = {name for method in methods.values() for name in _names_in(method)}
    for name, method in _public(methods).items():
        where = f"plugin {plugin.__name__} has {name}"
        if name in callbacks:
            if _is_deferred(method):
                return f"{where} with async or yield, so its body would never run"
        elif name not in helpers and (meant := _nearest(name, callbacks)) in unused:
            is_getter = not _takes_arguments(method) and _takes_arguments(callbacks[meant])
            if not is_getter:
                return (
                    f"{where}, which is never called: the callback is spelt {meant}. "
                    "If it is no callback, start its name with an underscore"
                )
    return None


def _methods(plugin: type[Plugin]) -> dict[str, Method]:
    return dict(inspect.getmembers_static(plugin, inspect.isfunction))


def _public(methods: dict[str, Method]) -> dict[str, Method]:
    return {name: method for name, method in methods.items() if not name.startswith("_")}


def _names_in(method: Method) -> set[str]:
    def walk(code: CodeType) -> Iterator[str]:
        yield from code.co_names
        for constant in code.co_consts:
            if isinstance(constant, CodeType):
                yield from walk(constant)

    code = getattr(inspect.unwrap(method), "__code__", None)
    return set(walk(code)) - {method.__name__} if code else set()


def _is_deferred(method: Method) -> bool:
    tests = inspect.iscoroutinefunction, inspect.isgeneratorfunction, inspect.isasyncgenfunction
    return any(test(method) for test in tests)


def _takes_arguments(method: Method) -> bool:
    return len(inspect.signature(method).parameters) > 1


def _nearest(name: str, callbacks: dict[str, Method]) -> str:
    """Empty if none is near. Letter case, the order of words and common synonyms do not count."""
    words = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+|\d+", name)]
    words = [_SYNONYMS.get(word, word) for word in words if word not in _FILLERS]

    def likeness(callback: str) -> float:
        if sorted(words) == sorted(callback.split("_")):
            return 1
        matcher = SequenceMatcher(None, "".join(words), callback.replace("_", ""))
        return matcher.ratio() if matcher.quick_ratio() >= _LEAST_LIKENESS else 0

    best = max(callbacks, key=likeness)
    return best if likeness(best) >= _LEAST_LIKENESS else ""

"""Chooses, for each pipeline, between the interpreter and the native engine.

`auto` interprets until the time that a pipeline has taken, or is about to take, repays compiling
it. Compiling happens on another thread meanwhile, and the native code takes over at the next batch
of workgroups, or at once if the dispatch has stored nothing yet.
"""

from __future__ import annotations

import importlib.util
import math
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import cache, cached_property
from time import thread_time
from typing import TYPE_CHECKING

from vkscope.runtime.base import messages
from vkscope.runtime.base.errors import InitializationError, UnsupportedError, explain
from vkscope.runtime.base.settings import Engine, Settings
from vkscope.runtime.base.watchdog import CHECK_SECONDS, Watchdog
from vkscope.runtime.base.workers import WorkerPool
from vkscope.runtime.engines.code_cache import CacheEntry
from vkscope.runtime.engines.interpreter import control
from vkscope.runtime.engines.interpreter.executable import Executable
from vkscope.runtime.engines.native import exit_guard
from vkscope.runtime.engines.native.binary import Binary
from vkscope.runtime.engines.native.executable import Executable as Compiled

if TYPE_CHECKING:
    from vkscope.runtime.compiler.ir.program import Program
    from vkscope.runtime.engines.launch import Launch

IMPORT_SECONDS = 0.15
COMPILE_SECONDS = 0.05
COMPILE_SECONDS_PER_INSTRUCTION = 0.001

_MISSING = "the native engine needs llvmlite: pip install llvmlite"

# How many of this process's pipelines ran as "native" code.
census: Counter[str] = Counter()
_compiler = WorkerPool("vkscope compiler")


@cache
def _has_llvmlite() -> bool:
    return importlib.util.find_spec("llvmlite") is not None


def require(engine: Engine) -> None:
    exit_guard.arm()
    if engine is Engine.NATIVE and not _has_llvmlite():
        raise InitializationError(_MISSING)


class _Overtaken(Exception):
    """The native code is ready, and nothing that the interpreter did can be seen."""


@dataclass(frozen=True)
class Recipe:
    """How to make a program, which is only done if the cache lacks its code."""

    build: Callable[[], Program]
    local_size: tuple[int, int, int]
    subgroup_size: int
    entry: CacheEntry | None  # None for a program that is never compiled


class Engines:
    """One pipeline's program, on whichever engine suits it."""

    _all_interpreted_seconds = 0.0  # which pay for the import together

    def __init__(self, subject: object, recipe: Recipe, settings: Settings) -> None:
        self._subject, self._recipe, self._settings = subject, recipe, settings
        self._compiled: Compiled | None = None
        self._compilation: Future[Compiled] | None = None
        self._may_compile = settings.engine is not Engine.INTERPRETER and bool(recipe.entry)
        self._interpreted_seconds = 0.0
        if self._may_compile and recipe.entry and (stored := recipe.entry.load()):
            self._compilation = Future()
            self._compilation.set_result(Compiled(Binary.from_plain(stored), settings.cache))

    @property
    def engine(self) -> Engine:
        """The one that runs it now."""
        return Engine.NATIVE if self._compiled else Engine.INTERPRETER

    @property
    def compiled(self) -> Compiled | None:
        return self._compiled

    @cached_property
    def _program(self) -> Program:
        return self._recipe.build()

    @cached_property
    def interpreted(self) -> Executable:
        recipe = self._recipe
        return Executable(self._program, math.prod(recipe.local_size), recipe.subgroup_size)

    def run(self, launch: Launch, watchdog: Watchdog) -> None:
        if self._may_compile and self._settings.engine is Engine.NATIVE:
            self._start_compiling()
            with watchdog.suspended():
                self._await_compilation(launch.checkpoint)
        self._adopt()
        if self._may_compile and not self._compiled:
            self._run_until_compiled(launch, watchdog)
        else:
            (self._compiled or self.interpreted).run(launch, watchdog)

    def _run_until_compiled(self, launch: Launch, watchdog: Watchdog) -> None:
        total, done, noted = math.prod(launch.groups), 0, thread_time()
        written: object = None

        def take_stock(expected_seconds: float = 0.0) -> None:
            nonlocal noted
            seconds, noted = thread_time() - noted, thread_time()
            self._interpreted_seconds += seconds
            Engines._all_interpreted_seconds += seconds
            if self._interpreted_seconds + expected_seconds > self._cost():
                self._start_compiling()
            self._adopt()

        def checkpoint() -> None:
            launch.checkpoint()
            if not self._compiled:
                take_stock()
                if self._compiled and not written:
                    raise _Overtaken

        watchdog.checkpoint = checkpoint
        with (
            suppress(_Overtaken),
            closing(self.interpreted.batches(launch, watchdog)) as batches,
        ):
            for batch in batches:
                written, started = batch.dispatch.written, thread_time()
                control.advance(batch)
                done += batch.workgroups
                take_stock((thread_time() - started) / batch.workgroups * (total - done))
                if self._compiled:
                    break
        if self._compiled:
            self._compiled.run(launch, watchdog, first=done)

    def _cost(self) -> float:
        importing = max(0.0, IMPORT_SECONDS - Engines._all_interpreted_seconds)
        size = len(self._program.instructions)
        return importing + COMPILE_SECONDS + COMPILE_SECONDS_PER_INSTRUCTION * size

    def _start_compiling(self) -> None:
        if self._may_compile and not self._compilation:
            program = self._program
            compilation = self._compilation = Future()

            def job() -> None:
                try:
                    compilation.set_result(self._compile(program))
                except BaseException as error:
                    compilation.set_exception(error)

            _compiler.offer(job)

    def _compile(self, program: Program) -> Compiled:
        if not _has_llvmlite():
            raise UnsupportedError(_MISSING)
        from vkscope.runtime.engines.native.compilation import compile_program

        recipe = self._recipe
        binary = compile_program(program, recipe.local_size, recipe.subgroup_size)
        compiled = Compiled(binary, self._settings.cache)
        if recipe.entry:
            recipe.entry.store(binary.plain())
        return compiled

    def _await_compilation(self, checkpoint: Callable[[], None]) -> None:
        while self._compilation and not self._compilation.done():
            checkpoint()
            with suppress(TimeoutError):
                self._compilation.exception(10 * CHECK_SECONDS)

    def _adopt(self) -> None:
        """Takes the outcome of a compilation that has ended."""
        if not (self._may_compile and self._compilation and self._compilation.done()):
            return
        self._may_compile, error = False, self._compilation.exception()
        if error is None:
            self._compiled = self._compilation.result()
            census["native"] += 1
        elif self._settings.engine is Engine.NATIVE and not isinstance(error, UnsupportedError):
            raise error
        if self._settings.verbose:
            outcome = f"is interpreted: {explain(error)}" if error else "runs natively"
            messages.say(f"{self._subject} {outcome}")

"""Chooses, for each program, between the interpreter and the native engine.

Both give the same bits, so only time is at stake. Code that is in the cache is always used. For the
rest, `auto` allows the interpreter about a tenth of what compiling would take, which spares the
many pipelines that run once on a little data. When that is spent, or a dispatch is plainly too
large for it, or the pipeline keeps being used, the dispatch waits for the compiler and goes on
natively. One that has waited too long is interpreted until the code is ready. A compilation is
abandoned when its pipeline goes, or the dispatch that waits for it is ended.
"""

from __future__ import annotations

import importlib.util
import math
import sys
import threading
from collections import Counter
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import replace
from functools import cache, cached_property, partial
from time import monotonic, thread_time
from typing import TYPE_CHECKING

from vkscope.runtime.base import messages
from vkscope.runtime.base.errors import (
    CompilerError,
    InitializationError,
    UnsupportedError,
    explain,
)
from vkscope.runtime.base.frozen import frozen
from vkscope.runtime.base.settings import Engine, Settings
from vkscope.runtime.base.watchdog import CHECK_SECONDS, Watchdog
from vkscope.runtime.base.workers import WorkerPool
from vkscope.runtime.engines.code_cache import CacheEntry
from vkscope.runtime.engines.native.binary import Binary
from vkscope.runtime.engines.native.executable import Executable as Compiled

if TYPE_CHECKING:
    from vkscope.runtime.compiler.ir.program import Program
    from vkscope.runtime.engines.interpreter.executable import Executable as Interpreted
    from vkscope.runtime.engines.launch import Launch

ALLOWANCE_SECONDS = 0.01
ALLOWANCE_SECONDS_PER_INSTRUCTION = 50e-6
ALLOWED_DISPATCHES = 4  # more than this, and there will probably be thousands
LEAST_SECONDS_PER_LANE = 0.3e-9  # for each instruction on the interpreter
LEAST_SECONDS_PER_STEP = 0.5e-6  # for each instruction that it runs, however few the lanes
PATIENCE_SECONDS, PATIENCE_SECONDS_PER_INSTRUCTION = 5.0, 1e-3  # for the compiler
MOST_COMPILERS = 4  # at once, so that a slow compilation does not hold up the rest
NOTICE_SECONDS = 2.0  # of interpreting what llvmlite would have compiled

_MISSING = "the native engine needs llvmlite: pip install llvmlite"

# How many of this process's pipelines ran as "native" code.
census: Counter[str] = Counter()
_compiler = WorkerPool("vkscope compiler")
_unfinished: set[_Compilation] = set()


@cache
def _has_llvmlite() -> bool:
    return importlib.util.find_spec("llvmlite") is not None


def require(engine: Engine) -> None:
    if engine is Engine.NATIVE and not _has_llvmlite():
        raise InitializationError(_MISSING)


class _NoLlvmliteError(UnsupportedError):
    pass


class _Overtaken(Exception):
    """The native code is ready, and nothing that the interpreter did can be seen."""


class _Notice:
    """Says once in a process that it is slow for want of llvmlite."""

    def __init__(self) -> None:
        self._seconds = 0.0

    def add(self, seconds: float) -> None:
        before, self._seconds = self._seconds, self._seconds + seconds
        if before <= NOTICE_SECONDS < self._seconds:
            messages.say("shaders would run many times faster with llvmlite: pip install llvmlite")


_notice = _Notice()


@cache
def _say_once(message: str) -> None:
    messages.say(message)


@frozen
class Recipe:
    """How to make a program, which is only done if the cache lacks its code."""

    build: Callable[[], Program]
    local_size: tuple[int, int, int]
    subgroup_size: int
    entry: CacheEntry | None  # None for a program that is never compiled


def _compile(recipe: Recipe, settings: Settings) -> Compiled:
    from vkscope.runtime.engines.native import compilation, kernel

    program = recipe.build()
    if not _has_llvmlite() and not kernel.obstacle(program):
        raise _NoLlvmliteError(_MISSING)
    binary = compilation.compile_program(program, recipe.local_size, recipe.subgroup_size)
    compiled = Compiled(binary, settings.cache)
    if recipe.entry:
        recipe.entry.store(binary.plain())
    return compiled


class _AbandonedError(Exception):
    pass


class _Compilation:
    """It has a thread of its own, so that whoever waits for it can be stopped."""

    def __init__(self, patience: float = math.inf) -> None:
        self._due = monotonic() + patience
        self.ended = threading.Event()
        self.result: Compiled | None = None
        self.error: BaseException | None = None
        self._is_abandoned = False

    def start(self, work: Callable[[], Compiled]) -> None:
        _unfinished.add(self)
        with suppress(RuntimeError):  # There is no room for a thread, but one may do.
            _compiler.grow_to(min(len(_unfinished), MOST_COMPILERS))
        try:
            _compiler.offer(partial(self._perform_unless_abandoned, work))
        except RuntimeError as error:
            self.error = error
            self._end()

    def wait(self, checkpoint: Callable[[], None]) -> None:
        while monotonic() < self._due and not self.ended.wait(10 * CHECK_SECONDS):
            checkpoint()

    def abandon(self) -> None:
        self._is_abandoned = True

    def _checkpoint(self) -> None:
        if self._is_abandoned:
            raise _AbandonedError

    def _perform_unless_abandoned(self, work: Callable[[], Compiled]) -> None:
        with Watchdog("the compiler", None, self._checkpoint) as watchdog, watchdog.preparing():
            self.perform(work)

    def perform(self, work: Callable[[], Compiled]) -> None:
        try:
            self._checkpoint()
            self.result = work()
        except BaseException as error:
            self.error = error
        self._end()

    def _end(self) -> None:
        _unfinished.discard(self)
        self.ended.set()


class Engines:
    """One program, on whichever engine suits it."""

    def __init__(self, subject: object, recipe: Recipe, settings: Settings) -> None:
        self._subject, self._recipe, self._settings = subject, recipe, settings
        self.compiled: Compiled | None = None
        self._may_compile = settings.engine is not Engine.INTERPRETER and bool(recipe.entry)
        self._compilation: _Compilation | None = None
        self._interpreted_seconds, self._dispatches = 0.0, 0
        self._lacks_llvmlite = False
        self._is_due = settings.engine is Engine.NATIVE

    def __del__(self) -> None:
        self._abandon_compilation()

    @property
    def engine(self) -> Engine:
        """The one that runs it now."""
        return Engine.NATIVE if self.compiled else Engine.INTERPRETER

    @cached_property
    def _program(self) -> Program:
        return self._recipe.build()

    @cached_property
    def _steps(self) -> int:
        from vkscope.runtime.compiler.ir.counting import likely_steps

        return likely_steps(self._program)

    @cached_property
    def _interpreted(self) -> Interpreted:
        from vkscope.runtime.engines.interpreter.executable import Executable

        recipe = self._recipe
        return Executable(self._program, math.prod(recipe.local_size), recipe.subgroup_size)

    def run(self, launch: Launch, watchdog: Watchdog) -> None:
        if self._may_compile:
            self._choose(launch)
            self._finish_compiling(launch, watchdog)
        if self.compiled:
            self.compiled.run(launch, watchdog)
        elif self._may_compile or self._lacks_llvmlite:
            self._interpret_on_allowance(launch, watchdog)
        else:
            self._interpreted.run(launch, watchdog)

    def interpret(self, launch: Launch, watchdog: Watchdog) -> None:
        self._interpreted.run(launch, watchdog)

    def compile_at_once(self) -> None:
        """The next run is native if any can be, so that its order owes nothing to timing."""
        self._is_due = True

    def _choose(self, launch: Launch) -> None:
        if self._compilation:
            return
        self._dispatches += 1
        entry, folder = self._recipe.entry, self._settings.cache
        if entry and self._dispatches == 1 and (stored := entry.load()):
            self._compilation = _Compilation()
            self._compilation.perform(partial(Compiled, Binary.from_plain(stored), folder))
        elif self._is_due or self._dispatches > ALLOWED_DISPATCHES:
            self._start_compiling()
        else:
            lanes = math.prod(launch.groups) * math.prod(self._recipe.local_size)
            self._expect(lanes * len(self._program.instructions) * LEAST_SECONDS_PER_LANE)
            if not self._compilation:
                self._expect(min(self._steps, sys.maxsize) * LEAST_SECONDS_PER_STEP)

    def _expect(self, seconds: float) -> None:
        """Starts compiling if so much more would exceed the allowance."""
        size = len(self._program.instructions)
        allowance = ALLOWANCE_SECONDS + ALLOWANCE_SECONDS_PER_INSTRUCTION * size
        if self._interpreted_seconds + seconds > allowance:
            self._start_compiling()

    def _interpret_on_allowance(self, launch: Launch, watchdog: Watchdog) -> None:
        from vkscope.runtime.engines.interpreter import control

        interpreted, done = self._interpreted, 0
        written: object = None
        noted = thread_time()

        def take_stock(*, can_switch: bool) -> None:
            nonlocal noted
            seconds = thread_time() - noted
            self._interpreted_seconds += seconds
            if self._lacks_llvmlite:
                _notice.add(seconds)
            self._expect(0.0)
            if can_switch:
                self._finish_compiling(launch, watchdog)
            noted = thread_time()

        def checkpoint() -> None:
            launch.checkpoint()
            take_stock(can_switch=not written)
            if self.compiled:
                raise _Overtaken

        watchdog.checkpoint = checkpoint
        with suppress(_Overtaken), closing(interpreted.batches(launch, watchdog)) as batches:
            for batch in batches:
                written = batch.dispatch.written
                control.advance(batch)
                done += batch.workgroups
                take_stock(can_switch=True)
                if self.compiled:
                    break
        watchdog.checkpoint = launch.checkpoint
        if self.compiled:
            self.compiled.run(launch, watchdog, first=done)

    def _start_compiling(self) -> None:
        if self._may_compile and not self._compilation:
            program = self._program
            recipe = replace(self._recipe, build=lambda: program)  # which lets the pipeline go
            compilation = _Compilation(self._patience())
            compilation.start(partial(_compile, recipe, self._settings))
            self._compilation = compilation

    def _patience(self) -> float:
        timeout, size = self._settings.timeout, len(self._program.instructions)
        seconds = max(timeout, PATIENCE_SECONDS) if timeout else math.inf
        if self._settings.engine is Engine.NATIVE:
            return seconds
        return min(seconds, PATIENCE_SECONDS + PATIENCE_SECONDS_PER_INSTRUCTION * size)

    def _abandon_compilation(self) -> None:
        compilation, self._compilation = self._compilation, None
        if compilation:
            compilation.abandon()

    def _finish_compiling(self, launch: Launch, watchdog: Watchdog) -> None:
        """Waits for a compilation that has begun, and takes its outcome."""
        if not (compilation := self._compilation):
            return
        try:
            with watchdog.suspended():
                compilation.wait(launch.checkpoint)
        except BaseException:
            self._abandon_compilation()
            raise
        if not compilation.ended.is_set():
            return
        self._may_compile, self._compilation = False, None
        self.compiled, error = compilation.result, compilation.error
        self._lacks_llvmlite = isinstance(error, _NoLlvmliteError)
        if error is None:
            census["native"] += 1
            for unneeded in ("_program", "_interpreted"):
                vars(self).pop(unneeded, None)
        elif self._settings.engine is Engine.NATIVE and not isinstance(error, UnsupportedError):
            raise error
        elif isinstance(error, CompilerError) and not self._settings.verbose:
            _say_once(f"a shader is interpreted, which is far slower: {error}")
        if self._settings.verbose:
            outcome = f"is interpreted: {explain(error)}" if error else "runs natively"
            messages.say(f"{self._subject} {outcome}")

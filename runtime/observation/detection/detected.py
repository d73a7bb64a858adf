"""Runs a shader for its detectors, so that what they hear depends on neither engine nor timing.

A dispatch runs on any engine, over all threads, after a copy is made of what it may write. Most
faults come out the same in any order. Races and divergent barriers, or *clashes*, do not, and they
change what else happens. So at a clash that is new, memory is put back and the interpreter runs the
dispatch again. From then on the shader has one thread, and native code only counts known clashes.
Atomics can return other values there, so if the interpreter sees no clash, the native ones stand.

Where a copy would cost too much, the dispatch runs once, natively, on one thread.

Only the interpreter can prove that a loop never ends. So the first time that a shader's native code
stalls, the interpreter has a few seconds with that dispatch.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from time import monotonic, thread_time

from vkscope.runtime.base.watchdog import Watchdog
from vkscope.runtime.base.workers import usable_cores
from vkscope.runtime.engines.launch import Launch
from vkscope.runtime.observation.detection import scratch as scratches
from vkscope.runtime.observation.detection.attempt import Attempt, Clash, Outlet
from vkscope.runtime.observation.detection.detectors import (
    Detection,
    is_queued,
)
from vkscope.runtime.observation.detection.prepared import Prepared, Programs, identity
from vkscope.runtime.observation.detection.shadows import have_threads_met

# The interpreter would take too long over a dispatch with more.
MOST_REPEATED_INVOCATIONS, MOST_REPEATED_TURNS = 1 << 17, 1 << 13
_MOST_PREPARED = 64
STALL_SECONDS, PROOF_SECONDS = 3.0, 3.0  # the second of processor time


class _Interrupted(Exception):
    """This run will be undone, so it need not end."""


class _TooLong(Exception):
    """The interpreter has not repeated the dispatch within its turns."""


class _Stalled(Exception):
    """Native code has finished no workgroup for long, or the interpreter has proved nothing."""


class DetectedShader:
    """A compute shader with no calls inserted."""

    def __init__(self, detection: Detection) -> None:
        self.detection = detection
        self.programs: Programs = {}
        self.cores = usable_cores()
        self.has_clashed = self.loops_long = False
        self.may_stall = detection.ends_endless_loops
        self.described: set[Clash] = set()  # by the interpreter
        self.known: set[Clash] = set()  # and those that native code saw in the same dispatches
        self._prepared: dict[Hashable, Prepared] = {}

    def run(self, outlet: Outlet, launch: Launch, watchdog: Watchdog) -> bool:
        """False if a detector wants to examine the dispatch, and memory is then as it was."""
        scratch = scratches.borrow()
        if (prepared := self._prepared.get(key := identity(launch, scratch))) is None:
            prepared = Prepared(self.detection, launch, scratch)
            if len(self._prepared) >= _MOST_PREPARED:
                self._prepared.clear()
            if prepared.can_be_kept and is_queued(outlet.dispatch):  # A kernel's arrays must go.
                self._prepared[key] = prepared
        is_done = _Running(self, prepared, outlet, launch, watchdog).run()
        scratches.give_back(scratch)
        return is_done


class _Running:
    def __init__(
        self,
        shader: DetectedShader,
        prepared: Prepared,
        outlet: Outlet,
        launch: Launch,
        watchdog: Watchdog,
    ) -> None:
        self._shader, self._detection, self._outlet = shader, shader.detection, outlet
        self._prepared, self._launch, self._watchdog = prepared, launch, watchdog
        self._backup, self._invocations = prepared.backup, prepared.invocations
        if self._backup:
            self._backup.take()
        prepared.choose(outlet.dispatch, shader.programs)

    def run(self) -> bool:
        shader, detection, backup = self._shader, self._detection, self._backup
        if not (backup or self._prepared.checked.needs.is_exact) and detection.examine():
            return False
        is_scheduled = detection.schedule is not None
        while True:
            is_serial = shader.has_clashed or detection.usage.depends_on_order or not backup
            is_serial |= is_scheduled
            attempt = self._attempt(is_serial=is_serial, interprets=is_scheduled)
            if not attempt.gathered and (
                attempt.shadows.threads == 1 or not have_threads_met(attempt.touched)
            ):
                return self._finish(attempt)
            strays = attempt.has_stray_load(self._prepared.undeferred())
            detection.has_strayed |= strays
            if (attempt.learn_copies(detection.copies) or strays) and backup:
                backup.restore(attempt.touched)
                self._prepared.choose(self._outlet.dispatch, shader.programs)
                continue
            clashes = attempt.clashes()
            if not (clashes or (not is_serial and have_threads_met(attempt.touched))):
                return self._finish(attempt)
            shader.has_clashed = True
            if backup and self._is_handed_over(attempt, interprets=is_scheduled):
                backup.restore(attempt.touched)
                return False
            if not backup or (is_serial and not self._would_repeat(attempt)):
                unmatched = shader.known - shader.described
                return self._finish(attempt, [x for x in clashes if clashes[x] in unmatched])
            backup.restore(attempt.touched)
            if self._can_repeat:
                try:
                    return self._interpret(attempt, was_serial=is_serial)
                except _TooLong:
                    shader.loops_long = True

    @property
    def _can_repeat(self) -> bool:
        return self._invocations <= MOST_REPEATED_INVOCATIONS and not self._shader.loops_long

    def _would_repeat(self, attempt: Attempt) -> bool:
        is_new = not self._shader.known.issuperset(attempt.clashes().values())
        return is_new and self._can_repeat

    def _is_handed_over(self, attempt: Attempt, *, interprets: bool) -> bool:
        """A detector examines the interpreter's order, which may lack a race that is certain."""
        if self._detection.usage.depends_on_order and not interprets and attempt.is_certain():
            return False
        return attempt.has_doubtful_race() and self._detection.examine()

    def _interpret(self, native: Attempt, *, was_serial: bool) -> bool:
        shader, last_turn = self._shader, self._watchdog.turns + MOST_REPEATED_TURNS
        attempt = self._attempt(is_serial=True, interprets=True, last_turn=last_turn)
        if self._backup and self._is_handed_over(attempt, interprets=True):
            self._backup.restore(attempt.touched)
            return False
        found, seen_natively = set(attempt.clashes().values()), native.clashes()
        if not found:
            native.deliver([each for each in native.gathered if each not in seen_natively])
            found = set(seen_natively.values())
        shader.described |= found
        shader.known |= found.union(seen_natively.values() if was_serial else ())
        return self._finish(attempt)

    def _finish(self, attempt: Attempt, withheld: Sequence[tuple[int, int]] = ()) -> bool:
        if attempt.gathered:
            attempt.deliver(withheld)
        self._detection.finish(self._outlet.dispatch, attempt, self._prepared.variant)
        return True

    def _attempt(
        self,
        *,
        is_serial: bool,
        interprets: bool,
        until: float = math.inf,
        last_turn: float = math.inf,
    ) -> Attempt:
        """With a `last_turn`, faults are held back, and no clock decides whether it is undone."""
        prepared, watchdog, launch = self._prepared, self._watchdog, self._launch
        checked = prepared.checked
        threads = 1 if is_serial or interprets else min(self._shader.cores, prepared.workgroups)
        shadows = prepared.shadows(threads)
        attempt = Attempt(self._outlet, checked.plan, shadows, self._detection.send)

        may_stall, done = self._shader.may_stall and self._backup and not interprets, -1

        def checkpoint() -> None:
            nonlocal done, until
            launch.checkpoint()
            if may_stall and checked.engines.compiled and watchdog.done != done:
                done, until = watchdog.done, monotonic() + STALL_SECONDS
            if (thread_time() if interprets else monotonic()) > until:
                raise _Stalled
            if watchdog.turns > last_turn:
                raise _TooLong
            if last_turn == math.inf and attempt.is_overdue():
                if self._backup and self._will_be_undone(attempt, is_serial, interprets):
                    raise _Interrupted
                attempt.deliver()

        if is_serial and (checked.needs.has_stamps or self._detection.usage.depends_on_order):
            checked.engines.compile_at_once()
        outer, watchdog.checkpoint = watchdog.checkpoint, checkpoint
        try:
            prepared.run(launch.push_constants, watchdog, attempt.receive, interprets=interprets)
            if watchdog.turns > last_turn:
                raise _TooLong
        except _Interrupted:
            pass
        except _TooLong:
            assert self._backup
            self._backup.restore(shadows.touched())
            raise
        except _Stalled:
            assert self._backup
            self._backup.restore(shadows.touched())
            self._shader.may_stall, watchdog.checkpoint = False, outer
            if interprets:
                return self._attempt(is_serial=is_serial, interprets=False)
            until = thread_time() + PROOF_SECONDS
            return self._attempt(is_serial=is_serial, interprets=True, until=until)
        except BaseException:
            attempt.deliver()
            raise
        finally:
            watchdog.checkpoint = outer
        attempt.touched = shadows.touched()
        return attempt

    def _will_be_undone(self, attempt: Attempt, is_serial: bool, interprets: bool) -> bool:
        if attempt.has_stray_load(self._prepared.undeferred()):
            return True
        if self._is_handed_over(attempt, interprets=interprets):
            return True
        if interprets or not attempt.clashes():
            return False
        return not is_serial or self._would_repeat(attempt)

"""All that a dispatch needs that follows from its descriptors and its size.

Applications repeat the same dispatches, and working this out takes longer than a small one runs.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable
from dataclasses import replace

from vkscope.runtime.base.watchdog import Watchdog
from vkscope.runtime.compiler.detection.plan import Binding, Variant
from vkscope.runtime.compiler.ir.details import Channel
from vkscope.runtime.engines.launch import Launch
from vkscope.runtime.engines.native.executable import Job
from vkscope.runtime.engines.records import Records
from vkscope.runtime.observation.detection.backup import Backup, is_affordable
from vkscope.runtime.observation.detection.binding import Bound
from vkscope.runtime.observation.detection.detectors import Detection, with_images_as_buffers
from vkscope.runtime.observation.detection.programs import Checked, Images
from vkscope.runtime.observation.detection.scratch import Bytes, Scratch
from vkscope.runtime.observation.detection.shadows import Shadows
from vkscope.runtime.observation.views.execution import Dispatch
from vkscope.runtime.observation.views.synchronization import Range
from vkscope.runtime.resources.memory.allocation import MemoryRange

Programs = dict[tuple[Variant, Images], Checked]


def identity(launch: Launch, scratch: Scratch) -> Hashable:
    """It holds for as long as the descriptors do, which a `Prepared` sees to."""
    descriptors = [(key, *map(id, array)) for key, array in launch.descriptors.items()]
    return scratch, launch.groups, launch.base, launch.pushed, *descriptors


class Prepared:
    """It uses one `Scratch`, so only whoever has borrowed that may use it."""

    variant: Variant
    checked: Checked

    def __init__(self, detection: Detection, launch: Launch, scratch: Scratch) -> None:
        self._detection, self._scratch = detection, scratch
        launch = replace(launch, descriptors={k: tuple(x) for k, x in launch.descriptors.items()})
        self._bound = Bound(detection.usage, launch)
        self._images, self._launch = with_images_as_buffers(detection.arranged(launch))
        self.workgroups = math.prod(launch.groups)
        self.invocations = self.workgroups * math.prod(detection.shader.local_size)
        self.backup = None
        writable = self._bound.writable()
        if not detection.usage.prints and is_affordable(writable, self.invocations):
            self.backup = Backup(writable, scratch.copies)
        self._chosen_for: Hashable = None
        self._defers = False
        self._complete: list[Range] = []  # all that it loads, if that had no gap last time
        self._shadows: Shadows | None = None
        self._job: Job | None = None
        self._job_pushes = b""
        self._receive: Callable[[Records], None]

    @property
    def can_be_kept(self) -> bool:
        """Allocations come and go behind device addresses."""
        return not self._bound.has_addresses

    def choose(self, dispatch: Dispatch, programs: Programs) -> None:
        """The variant, for what memory holds now."""
        # Following stray values is slow, so it waits for the first, if that run can be undone.
        defers = self._detection.has_strayed or not self.backup
        is_same = self._complete and defers == self._defers
        if is_same and self._detection.are_still_complete(self._complete):
            return
        self._defers = defers
        with_states = self._detection.with_states(dispatch, self._bound)
        self._complete = self._detection.loaded(self._bound) if with_states == frozenset() else []
        if (inputs := (with_states, self._detection.copies.bindings, defers)) != self._chosen_for:
            self.variant = self._detection.variant(
                dispatch, self._bound, with_states, defers=defers
            )
            if (key := (self.variant, self._images)) not in programs:
                programs[key] = Checked(self._detection.stage, *key)
            self.checked, self._chosen_for, self._shadows = programs[key], inputs, None

    def undeferred(self) -> frozenset[Binding]:
        """The bindings whose stray loads the variant reports, and should not."""
        return frozenset() if self._defers else self._detection.deferred(self._bound)

    def shadows(self, threads: int) -> Shadows:
        """Ready for a run."""
        shadows = self._shadows
        if not (shadows and shadows.threads == threads and shadows.can_be_kept):
            shadows = Shadows(self.checked.needs, self._bound, self._scratch, threads, self._states)
            self._shadows, self._job = shadows, None
        shadows.begin()
        return shadows

    def _states(self, binding: Binding, part: MemoryRange) -> Bytes:
        states = self._detection.states(binding, part)
        if self.backup and binding in self._detection.usage.stored:
            self.backup.add(part.address, states)
        return states

    def run(
        self,
        pushes: bytes,
        watchdog: Watchdog,
        receive: Callable[[Records], None],
        *,
        interprets: bool,
    ) -> None:
        self._receive, engines = receive, self.checked.engines
        # A job claims the memory that it may write only when it is made, and a backup each time.
        if engines.compiled and self.backup and not interprets:
            if not (self._job and self._job_pushes == pushes):
                launch = self._shadowed(pushes, watchdog)
                self._job, self._job_pushes = (
                    Job(engines.compiled, launch, watchdog.subject),
                    pushes,
                )
            self._job.run(watchdog)
        else:
            run = engines.interpret if interprets else engines.run
            run(self._shadowed(pushes, watchdog), watchdog)

    def _shadowed(self, pushes: bytes, watchdog: Watchdog) -> Launch:
        assert self._shadows
        return replace(
            self._shadows.bind(self._launch, self._detection.copies.codes),
            push_constants=pushes,
            receivers={Channel.DETECTION: lambda records: self._receive(records)},
            checkpoint=watchdog.checkpoint,
        )

"""What one shader's detectors ask, taken together, and the calls to them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import reduce
from operator import or_

import numpy as np

from vkscope.runtime.compiler.detection.contents import WRITTEN
from vkscope.runtime.compiler.detection.passes import Usage
from vkscope.runtime.compiler.detection.plan import Binding, Check, Plan, Variant
from vkscope.runtime.compiler.ir.details import Channel
from vkscope.runtime.compiler.ir.stages import Stage as ShaderStage
from vkscope.runtime.engines.interpreter.lanes import Lanes as RunningLanes
from vkscope.runtime.engines.interpreter.repetition import EndlessError
from vkscope.runtime.engines.launch import Launch
from vkscope.runtime.engines.records import Records
from vkscope.runtime.observation.detection import scratch as scratches
from vkscope.runtime.observation.detection.attempt import Attempt, Copies, Outlet
from vkscope.runtime.observation.detection.binding import Bound
from vkscope.runtime.observation.detection.programs import Images, Stage
from vkscope.runtime.observation.detection.scratch import Bytes
from vkscope.runtime.observation.detection.shadows import Shadows
from vkscope.runtime.observation.events import Events
from vkscope.runtime.observation.views.detector import Contents, Detector
from vkscope.runtime.observation.views.execution import Dispatch
from vkscope.runtime.observation.views.faults import EndlessLoop, Fault
from vkscope.runtime.observation.views.requests import Requests
from vkscope.runtime.observation.views.shader import Shader
from vkscope.runtime.observation.views.synchronization import Range
from vkscope.runtime.resources.descriptors.image_tables import images_as_buffers
from vkscope.runtime.resources.memory.allocation import Memory, MemoryRange


def is_queued(dispatch: Dispatch) -> bool:
    """Otherwise it is a `Kernel`'s, whose arrays are all written and never pending."""
    return bool(dispatch.command and dispatch.command.submission)


def _find_gaps(detector: Detector, parts: list[Range], gaps: list[Range]) -> None:
    assert detector.contents is not None
    for part in parts:
        if not detector.contents[part.memory].is_complete(part.address, part.size):
            gaps.append(part)


class Detection:
    """One shader's detectors, as one."""

    def __init__(self, shader: Shader, stage: Stage, requests: Requests, events: Events) -> None:
        self.shader, self.stage, self.events, self._requests = shader, stage, events, requests
        self._detectors: Sequence[tuple[object, Detector]] = requests.detectors
        detectors = [each for _, each in self._detectors]
        self.usage = Usage.of(stage.reflection.lowered.program)
        self.at_once = any(each.at_once for each in detectors)
        self._checks = reduce(or_, (each.checks for each in detectors))
        if shader.stage is not ShaderStage.COMPUTE:
            self._checks &= ~(Check.RACES | Check.DIVERGENCE)
        self.ends_endless_loops = any(each.ends_endless_loops for each in detectors)
        # Without atomics, no order shows what another does not.
        schedules = [x.schedule for x in detectors if x.schedule is not None]
        is_ordered = self.usage.has_atomics and shader.stage is ShaderStage.COMPUTE
        self.schedule = schedules[0] if schedules and is_ordered else None
        self._has_tags = Check.UNDEFINED in self._checks
        self._reports_forgiven = any(each.reports_forgiven for each in detectors)
        self._ignores_same_values = all(each.ignores_same_values for each in detectors)
        self._keeper = next((x for x in self._detectors if x[1].contents is not None), None)
        self._forgiving: dict[frozenset[str], tuple[bool, bool]] = {}
        self.copies = Copies()
        self.has_strayed = False  # in a load that is deferred

    def _tell(self, what: str, *arguments: object) -> None:
        for plugin, detector in self._detectors:
            self.events.plugins.invoke(plugin, what, getattr(detector, what), *arguments)

    def examine(self) -> bool:
        """Whether a detector has taken over the search for races. They are asked once."""
        requests = self._requests
        if requests.is_examined is None:
            calls = requests.call_count
            for plugin, detector in self._detectors:
                with requests.open_to(plugin):
                    self.events.plugins.invoke(plugin, "examine", detector.examine, self.shader)
            requests.is_examined = requests.call_count > calls
        return requests.is_examined

    def send(self, fault: Fault) -> None:
        self._tell("fault", fault)

    def arranged(self, launch: Launch) -> Launch:
        schedule = self.schedule or 0
        return replace(launch, schedule=schedule, ends_endless_loops=self.ends_endless_loops)

    def send_endless(self, dispatch: Dispatch, error: EndlessError) -> None:
        at = self.shader.instruction_at
        self.send(
            EndlessLoop(
                dispatch=dispatch,
                instruction=at(error.loop.position) if error.loop else self.shader.instructions[0],
                count=error.count,
                workgroup=error.workgroup,
                local_index=error.local_index,
                lanes=None,
                row=0,
                awaited=at(error.awaited.position) if error.awaited else None,
                unstarted=error.unstarted,
            )
        )

    def with_states(self, dispatch: Dispatch, bound: Bound) -> frozenset[Binding] | None:
        """None if all memory counts as written."""
        found: list[frozenset[Binding]] = []
        if self._keeper and self._has_tags and is_queued(dispatch):
            self._with_contents(
                lambda of: found.append(bound.with_states(of, self.copies.bindings))
            )
        return found[0] if found else None

    def loaded(self, bound: Bound) -> list[Range]:
        parts = (x for each in self.usage.loaded for x in bound.ranges.get(each, ()) if x)
        return [Range(self.events.view_of(x.memory), x.address, x.size) for x in parts]

    def are_still_complete(self, parts: list[Range]) -> bool:
        """A short cut for when `with_states` found none."""
        assert self._keeper
        (plugin, detector), gaps = self._keeper, list[Range]()
        self.events.plugins.invoke(plugin, "contents", _find_gaps, detector, parts, gaps)
        return not (gaps or self.copies.bindings)

    def variant(
        self,
        dispatch: Dispatch,
        bound: Bound,
        with_states: frozenset[Binding] | None,
        *,
        defers: bool = True,
    ) -> Variant:
        launch, push_size, unpushed = bound.launch, 0, 0
        if self.usage.has_push_constants:
            push_size = len(launch.push_constants) if launch.push_size is None else launch.push_size
            unpushed = ~launch.pushed % (1 << push_size)
        checks = self._checks if is_queued(dispatch) else self._checks & ~Check.FOOTPRINTS
        return Variant(
            checks=checks & ~Check.RACES if self._requests.is_examined else checks,
            push_size=push_size,
            unpushed=unpushed,
            forgiven=self._forgiven(bound),
            reports_forgiven=self._reports_forgiven,
            deferred=self.deferred(bound) if defers else frozenset(),
            forgives_matrices="cooperativeMatrixRobustBufferAccess" in bound.launch.features,
            ignores_same_values=self._ignores_same_values,
            aliases=bound.aliases,
            has_contents=with_states is not None,
            with_states=with_states or frozenset(),
            keeping_undefined=frozenset() if with_states is None else self.copies.bindings,
        )

    def deferred(self, bound: Bound) -> frozenset[Binding]:
        features = bound.launch.features
        if self._has_tags and all(each.defers(features) for _, each in self._detectors):
            return self.usage.loaded - bound.images() - self._forgiven(bound)
        return frozenset()

    def _forgiven(self, bound: Bound) -> frozenset[Binding]:
        if (features := bound.launch.features) not in self._forgiving:
            of_buffers, of_images = (
                all(each.forgives(features, is_image=is_image) for _, each in self._detectors)
                for is_image in (False, True)
            )
            self._forgiving[features] = of_buffers, of_images
        of_buffers, of_images = self._forgiving[features]
        if of_buffers == of_images:
            return self.usage.loaded if of_buffers else frozenset()
        return self.usage.loaded - bound.images() if of_buffers else bound.images()

    def _with_contents(self, work: Callable[[Callable[[Memory], Contents]], None]) -> None:
        """It is not done if the plugin has failed."""
        assert self._keeper
        plugin, detector = self._keeper
        contents, view_of = detector.contents, self.events.view_of
        assert contents is not None
        self.events.plugins.invoke(plugin, "contents", work, lambda x: contents[view_of(x)])

    def states(self, binding: Binding, part: MemoryRange) -> Bytes:
        found = []

        def find(contents_of: Callable[[Memory], Contents]) -> None:
            contents, extent = contents_of(part.memory), (part.address, part.size)
            is_refused = binding in self.copies.bindings and not contents.accepts_undefined(*extent)
            states = contents.states(*extent)
            found.append(states.copy() if is_refused else states)

        self._with_contents(find)
        return found[0] if found else np.full(part.size, WRITTEN, np.uint8)

    def finish(self, dispatch: Dispatch, attempt: Attempt, variant: Variant) -> None:
        if Check.FOOTPRINTS in variant.checks:
            self._tell("footprints", dispatch, attempt.footprints(self.events.view_of))
            if attempt.touched.reached:
                self._tell("reaches", dispatch, attempt.reaches())

    @contextmanager
    def interpreting(
        self, outlet: Outlet, bound: Bound, launch: Launch, plan: Plan
    ) -> Iterator[Launch]:
        """For a dispatch with inserted calls, which runs once. Faults are delivered at once."""

        def receive(records: Records) -> None:
            lanes = records.lanes
            assert isinstance(lanes, RunningLanes)
            attempt.deliver_at_once(records, lanes.batch.observer.public(lanes))

        scratch = scratches.borrow()
        shadows = Shadows(plan.needs, bound, scratch, 1, self.states)
        shadows.begin()
        attempt = Attempt(outlet, lambda: plan, shadows, self.send)
        yield replace(
            shadows.bind(self.arranged(launch), self.copies.codes),
            receivers={Channel.DETECTION: receive},
        )
        attempt.touched = shadows.touched()
        scratches.give_back(scratch)
        attempt.learn_copies(self.copies)
        self.finish(outlet.dispatch, attempt, plan.variant)


def with_images_as_buffers(launch: Launch) -> tuple[Images, Launch]:
    images, descriptors = images_as_buffers(launch.descriptors)
    return images, replace(launch, descriptors=descriptors) if images else launch

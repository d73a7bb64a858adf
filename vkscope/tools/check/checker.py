"""The plugin, which joins the checks of shaders to those of the host's side."""

from __future__ import annotations

from collections.abc import Iterable

import vkscope
from vkscope.tools.check import failures
from vkscope.tools.check.addresses import Addresses
from vkscope.tools.check.bounds import Bounds
from vkscope.tools.check.findings import Finding, Kind, by_cause
from vkscope.tools.check.host_checker import HostChecker
from vkscope.tools.check.reporter import Reporter
from vkscope.tools.check.shaders import ShaderChecks

_USUAL_KINDS = frozenset(Kind) - {Kind.NOT_FINITE}


class Checker(HostChecker):
    """Finds what `vkscope check` finds. The keywords are that command's options."""

    def __init__(
        self,
        *,
        only: Iterable[str] | None = None,
        notes: bool = False,
        not_finite: bool = False,
        schedule: int | None = None,
        ignore_robust_loads: bool = False,
        ignore_same_value_writes: bool = False,
    ) -> None:
        names = only.split(",") if isinstance(only, str) else only
        kinds = set(_USUAL_KINDS if names is None else map(Kind.named, names)) | failures.KINDS
        if not_finite:
            kinds.add(Kind.NOT_FINITE)
        self._reports_limits = Kind.LIMIT in kinds  # A refusal at a limit is reported regardless.
        reporter = Reporter(kinds | {Kind.LIMIT}, self.found, self._publish)
        super().__init__(reporter, notes=notes, ignore_robust_loads=ignore_robust_loads)
        self._bounds = Bounds(reporter, notes=notes, ignore_robust_loads=ignore_robust_loads)
        self._shaders = ShaderChecks(
            reporter,
            kinds,
            self._bounds,
            Addresses(reporter, self._lifetimes),
            self._contents,
            lambda: self._tracer,
            ignore_same_value=ignore_same_value_writes,
        )
        self._shaders.schedule = schedule
        self._shaders.at_once = type(self).found is not Checker.found

    @property
    def findings(self) -> list[Finding]:
        """All so far, with one for each cause."""
        return by_cause(self._reporter.findings)

    def found(self, finding: Finding, lanes: vkscope.Lanes | None, row: int) -> None:
        """Override this to hear of each distinct finding, while a guilty lane is still there.

        Only the interpreter can keep it there, so shaders then run on that.
        """

    def _publish(self, finding: Finding) -> None:
        """`finding.count` more of it have occurred, or fewer if that is negative."""

    def call_failed(self, failure: vkscope.Failure) -> None:
        if failure.cause is vkscope.Cause.INVALID:
            self._reporter.on_host(failures.of_call(failure))

    def limit_exceeded(self, failure: vkscope.Failure) -> None:
        if self._reports_limits:
            self._reporter.on_host(failures.of_limit(failure))

    def device_lost(self, failure: vkscope.Failure) -> None:
        self._reporter.end_dispatch()
        if self._shaders.has_ended_dispatch:  # which has its own finding
            self._shaders.has_ended_dispatch = False
            return
        stack = self._commands.stack
        self._reporter.on_host(failures.of_loss(failure, stack[-1].command if stack else None))

    def instrument(self, shader: vkscope.Shader) -> None:
        shader.detect(self._shaders)
        if shader.stage is not vkscope.Stage.COMPUTE:  # which cannot look for its own races
            self._shaders.examine(shader)

    def dispatch_complete(self, dispatch: vkscope.Dispatch) -> None:
        self._shaders.end(dispatch)

    def memory_free(self, memory: vkscope.Memory) -> None:
        super().memory_free(memory)
        self._bounds.memory_free(memory)

    def close(self) -> None:
        self._reporter.end_dispatch()  # of one that was abandoned

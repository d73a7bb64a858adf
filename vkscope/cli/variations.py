"""The runs of one check over subgroup sizes and schedules, and the differences between them.

A size is compared with the first size, and a schedule with the usual order at its own size. Before
a difference is believed, the baseline runs again: a program may differ from itself.
"""

import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from vkscope.running import records
from vkscope.tools.check.findings import Finding, Kind, Site, collapse
from vkscope.tools.check.journal import DIFFERENCES, Comparing

_OF_SIZES = "it assumes a subgroup size: go by gl_SubgroupSize, or have the pipeline require a size"
_OF_SCHEDULES = (
    "it depends on which atomic comes first: put a barrier between those that must be in order"
)


@dataclass(frozen=True)
class Variation:
    size: str | None
    schedule: int | None
    comparing: Comparing | None = None
    is_repeat: bool = False  # All else that it finds has been counted.


Run = Callable[[Variation], int | None]  # how many dispatches it made; None ends the check


def run_all(
    run: Run, sizes: Sequence[str | None], schedules: int, folder: Path | None
) -> Iterator[Finding]:
    """With no `folder` nothing is compared."""
    runs, first = _Runs(run, folder), None
    for size in sizes:
        usual = Variation(size, 0 if schedules else None)
        is_kept = bool(schedules) or (first is None and len(sizes) > 1)
        own = runs.make(usual, first, is_kept=is_kept)
        yield from runs.judge(own, first)
        first = first or own
        for number in range(1, schedules + 1):
            yield from runs.judge(runs.make(Variation(size, number), own), own)
        if own is not first and own.variation.comparing:
            shutil.rmtree(own.variation.comparing.folder)


@dataclass
class _Outcome:
    variation: Variation
    dispatches: int | None
    differences: Sequence[Finding] = ()
    uncompared: str = ""  # why the comparison ended early
    repeats: bool | None = None  # whether it gives the same again, once that has been tried


def _label(variation: Variation, other: Variation) -> str:
    if variation.size != other.size:
        return f"with subgroups of {variation.size}"
    return f"in schedule {variation.schedule}" if variation.schedule else "in the usual order"


class _Runs:
    def __init__(self, run: Run, folder: Path | None) -> None:
        self._run, self._folder, self._count, self._is_stopped = run, folder, 0, False

    def make(
        self, variation: Variation, baseline: _Outcome | None, *, is_kept: bool = False
    ) -> _Outcome:
        if self._is_stopped:
            return _Outcome(variation, None)
        if self._folder and (is_kept or baseline):
            self._count += 1
            (folder := self._folder / str(self._count)).mkdir()
            variation = replace(variation, comparing=_task(folder, variation, baseline, is_kept))
        outcome = _Outcome(variation, self._run(variation))
        self._is_stopped = outcome.dispatches is None
        if task := variation.comparing:
            files = records.RecordReader(Path(task.folder), DIFFERENCES).unread().values()
            results = [each for file in files for each in file]
            found = (Finding.from_json(each["finding"]) for each in results if "finding" in each)
            outcome.differences = collapse(found)
            outcome.uncompared = next((x["uncompared"] for x in results if "uncompared" in x), "")
        return outcome

    def judge(self, outcome: _Outcome, baseline: _Outcome | None) -> Iterator[Finding]:
        task = outcome.variation.comparing
        if not (baseline and task and outcome.dispatches is not None):
            return
        if outcome.dispatches != baseline.dispatches:
            counts = f"{outcome.dispatches:,} dispatches, and {baseline.dispatches:,}"
            yield _note(task, f"the program made {counts} {task.baseline_label}")
        elif outcome.differences and self._repeats(baseline):
            yield replace(outcome.differences[0], count=1)
        elif outcome.differences and not self._is_stopped:
            yield _note(task, f"two runs {task.baseline_label} differ too, as random inputs would")
        elif outcome.uncompared:
            yield _note(task, outcome.uncompared)

    def _repeats(self, baseline: _Outcome) -> bool:
        if baseline.repeats is None:
            again = self.make(replace(baseline.variation, is_repeat=True), baseline)
            baseline.repeats = again.dispatches == baseline.dispatches and not again.differences
        return baseline.repeats


def _task(folder: Path, own: Variation, baseline: _Outcome | None, is_kept: bool) -> Comparing:
    if not (baseline and (other := baseline.variation).comparing):
        return Comparing(str(folder), is_kept)
    advice = _OF_SIZES if own.size != other.size else _OF_SCHEDULES
    labels = _label(own, other), _label(other, own)
    return Comparing(str(folder), is_kept, other.comparing.folder, *labels, advice)


def _note(task: Comparing, reason: str) -> Finding:
    message = f"results {task.label} could not be compared"
    return Finding(Kind.DIFFERING_RESULT, message, (Site("cause", reason),), "", is_note=True)

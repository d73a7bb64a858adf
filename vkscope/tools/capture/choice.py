"""The plugin of `vkscope capture`: saves the dispatches that were asked for."""

from collections import Counter
from fnmatch import fnmatchcase

import vkscope
from vkscope.tools.capture.saving import Running, Saver


class Capturer(Saver):
    def __init__(self) -> None:
        super().__init__(only=["uninitialized"])  # which follows copies of unwritten bytes
        self.prepare()
        self._dispatches: Counter[int] = Counter()  # by pipeline

    def is_chosen(self, dispatch: vkscope.Dispatch) -> bool:
        assert self.request
        shader, patterns, numbers = dispatch.shader, self.request.pipelines, self.request.numbers
        self._dispatches[shader.id] += 1
        is_first = self._dispatches[shader.id] == 1
        if is_first:
            self.answer({"pipeline": shader.name or str(shader.id)})
        name = shader.name or ""
        if patterns and not any(
            each in (str(shader.id), name) or fnmatchcase(name, each) for each in patterns
        ):
            return False
        return any(first <= dispatch.id <= last for first, last in numbers) if numbers else is_first

    def dispatch_begin(self, dispatch: vkscope.Dispatch) -> None:
        super().dispatch_begin(dispatch)
        if running := self.thread.running:  # It may never end.
            self.save(running, (), is_complete=False)

    def dispatch_ended(self, running: Running, *, is_complete: bool) -> None:
        if is_complete:
            self.save(running, (), is_complete=True)

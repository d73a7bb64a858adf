"""The editor sets breakpoints a group at a time, and each group replaces the one before."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from vkscope.tools.debug import CommandError, requests
from vkscope.tools.debug.dap.sources import Sources
from vkscope.tools.debug.dap.wire import Arguments, Body
from vkscope.tools.debug.prompt import Prompt
from vkscope.tools.debug.prompt.breakpoint_commands import breakpoint_from
from vkscope.tools.debug.prompt.commands import integer
from vkscope.tools.debug.requests import Focus
from vkscope.tools.debug.session import Breakpoint, Kind


class Breakpoints:
    def __init__(self, prompt: Prompt, sources: Sources) -> None:
        self._prompt, self._sources = prompt, sources
        # Of each group: the numbers, by the editor's own words. One that stays keeps its count.
        self._groups: dict[str, dict[str, int]] = {}
        self._watchable: dict[str, tuple[str, Focus, requests.Stopped]] = {}

    def set_lines(self, arguments: Arguments) -> Body:
        path = self._sources.path_of(arguments.object("source"))

        def request(each: Arguments) -> requests.AddBreakpoint:
            line = each.required("line", int) + 1 - self._sources.first_line
            return requests.AddBreakpoint(Breakpoint(Kind.LINE, path, line, is_in_editor=True))

        lines = [Arguments({"line": each}) for each in arguments.get("lines", list[int]())]
        return self._replace(path, arguments.objects("breakpoints") or lines, request)

    def set_functions(self, arguments: Arguments) -> Body:
        """A name is anything that can follow the prompt's "break"."""

        def request(each: Arguments) -> requests.AddBreakpoint:
            text = " ".join(each.required("name", str).split())
            return requests.AddBreakpoint(breakpoint_from(self._prompt, text))

        return self._replace("functions", arguments.objects("breakpoints"), request)

    def offer_watch(self, expression: str, focus: Focus) -> Body:
        data_id = f"{len(self._watchable)}:{expression}"
        self._watchable[data_id] = expression, focus, self._prompt.stopped
        return {"dataId": data_id, "description": expression, "accessTypes": ["write"]}

    def set_watches(self, arguments: Arguments) -> Body:
        def request(each: Arguments) -> requests.AddBreakpoint:
            offered = self._watchable.get(each.required("dataId", str))
            if not offered or offered[2] is not self._prompt.current:
                raise CommandError("That variable was one of an earlier stop.")
            return requests.AddBreakpoint(Breakpoint(Kind.WATCH, offered[0]), offered[1])

        return self._replace("watches", arguments.objects("breakpoints"), request)

    def _replace(
        self,
        group: str,
        wanted: Sequence[Arguments],
        request_for: Callable[[Arguments], requests.AddBreakpoint],
    ) -> Body:
        # A command in the console may have deleted some.
        alive = {each.number for each in self._prompt.target.ask(requests.ListBreakpoints())}
        before = {key: n for key, n in self._groups.get(group, {}).items() if n in alive}
        after, replies = dict[str, int](), []
        for each in wanted:
            key, known = repr(each.members), before | after
            try:
                after[key] = known.get(key) or self._add(request_for(each), each)
                reply: Body = {"verified": True, "id": after[key]}
            except CommandError as error:
                reply = {"verified": False, "message": str(error)}
            if isinstance(line := each.members.get("line"), int):
                reply["line"] = line
            replies.append(reply)
        for key in before.keys() - after.keys():
            self._prompt.target.ask(requests.DeleteBreakpoint(before[key]))
        self._groups[group] = after
        return {"breakpoints": replies}

    def _add(self, request: requests.AddBreakpoint, options: Arguments) -> int:
        first_hit = integer(options.get("hitCondition", "").strip().removeprefix(">=").strip(), 1)
        condition = options.get("condition", "").strip() or request.breakpoint.condition
        new = replace(request.breakpoint, condition=condition, ignored=max(0, first_hit - 1))
        return self._prompt.target.ask(replace(request, breakpoint=new)).breakpoint.number

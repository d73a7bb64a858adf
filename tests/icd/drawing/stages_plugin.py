"""Paints one pixel red from an inserted call, and prints what it saw of both stages."""

import json

import vkscope


class Stages(vkscope.Plugin):
    def __init__(self):
        self.seen = {"dispatches": [], "complete": [], "discarded": [], "helpers": []}

    def instrument(self, shader):
        for instruction in shader.instructions:
            if shader.stage is vkscope.Stage.FRAGMENT and instruction.name == "GLSL.FAbs":
                instruction.insert_after(
                    self.paint, vkscope.Argument.LANES, vkscope.ValueOf(instruction.result_id)
                )

    def paint(self, lanes, colors):
        colors = colors.copy()
        colors[(lanes.pixel == (1, 0)).all(axis=1)] = 1, 0, 0, 1
        return colors

    def invocation_complete(self, invocation):
        kind = "helpers" if invocation.is_helper else "complete"
        self.seen["discarded" if invocation.was_discarded else kind].append(str(invocation))

    def dispatch_complete(self, dispatch):
        self.seen["dispatches"].append([dispatch.command.name, str(dispatch.shader)])
        if dispatch.shader.stage is vkscope.Stage.FRAGMENT:
            print(json.dumps(self.seen))

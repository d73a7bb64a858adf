from pathlib import Path

import numpy as np
import pytest

import vkscope
from tests import harness
from vkscope.tools.debug import link
from vkscope.tools.debug.answers import Answers
from vkscope.tools.debug.plugin import Debugger
from vkscope.tools.debug.prompt import Prompt
from vkscope.tools.debug.session import Session


class Script:
    """A console that keeps the answers to each command, and stands in for the link."""

    def __init__(self, commands, session):
        self.prompt = Prompt(self.say, Answers(session))
        self.commands, self.answers = list(commands), []

    def say(self, text):
        self.answers[-1].append(" ".join(text.replace(f"{Path(__file__).parent}/", "").split()))

    error = say

    def ask(self):
        self.answers.append([])
        return self.commands.pop(0) if self.commands else "detach"

    def serve(self, stopped, target):
        self.prompt.enter(stopped, target)
        self.prompt.announce()
        self.prompt.converse(self)

    def close(self):
        pass


@pytest.fixture
def debug(tmp_path, monkeypatch):
    """Debugs dispatches of a shader in this process, and gives each command's lines.

    Binding 0 holds 0, 1, 2 and so on, and binding 1 holds zeros.
    """
    monkeypatch.setenv("VKSCOPE_RUN_FOLDER", str(tmp_path))

    def run(*commands, shader=None, flags="-g", groups=2, dispatches=1, bindings=(0, 1), push=None):
        shader = shader or harness.compile_glsl(
            Path(__file__).with_name("debugged.comp"), flags, target="vulkan1.1"
        )
        script = Script(commands, session := Session())
        monkeypatch.setattr(link, "Turn", lambda folder: script)
        script.prompt.converse(script)
        session.save(tmp_path)
        words = np.arange(8 * groups, dtype=np.uint32)
        with vkscope.Kernel(shader, plugins=[Debugger()]) as kernel:
            for _ in range(dispatches):
                kernel.dispatch(
                    bindings={n: words * (n == 0) for n in bindings}, groups=groups, push=push
                )
        assert script.commands == []
        return script.answers[: len(commands)]

    return run

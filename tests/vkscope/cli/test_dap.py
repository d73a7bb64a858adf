"""Sessions driven by debugpy's DAP client. Every message must also fit the protocol's schema."""

import functools
import json
import os
import queue
import shutil
import subprocess
import sys
from pathlib import Path

import debugpy
import jsonschema
import numpy as np
import pytest
from debugpy.common import messaging

from tests import harness

SHADER = harness.ROOT / "tests/vkscope/tools/debug/debugged.comp"
EXTENSION = json.loads((harness.EXAMPLES / "editors/vscode/package.json").read_text())
(DEBUGGER,) = EXTENSION["contributes"]["debuggers"]
DAP = (DEBUGGER["program"], *DEBUGGER["args"])


def environment():
    return harness.environment(PATH=f"{Path(sys.executable).parent}:{os.environ['PATH']}")


@functools.cache
def schema():
    return json.loads(next(Path(debugpy.__file__).parent.rglob("debugProtocol.json")).read_text())


class Editor:
    def __init__(self, folder):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.folder, self.process = (
            folder,
            subprocess.Popen(DAP, env=environment(), **pipes),
        )
        self.events, self.received, self.output = queue.Queue(), [], {}
        self.has_quit = False
        handlers = messaging.MessageHandlers(event=self.events.put)
        stream = messaging.JsonIOStream.from_process(self.process)
        self.channel = messaging.JsonMessageChannel(stream, handlers)
        self.channel.start()
        self.ask("initialize", adapterID="vkscope")
        self.wait("initialized")

    def ask(self, command, **arguments):
        request = self.channel.send_request(command, arguments)
        try:
            return request.wait_for_response()
        finally:
            self.received.append(request.response.json)

    def wait(self, name):
        while True:
            event = self.events.get(timeout=harness.TIMEOUT)
            self.received.append(event.json)
            if event.event == name:
                return event.body
            assert event.event in ("output", "continued"), (event.json, self.output)
            if event.event == "output":
                category = event.body["category"]
                self.output[category] = self.output.get(category, "") + event.body["output"]

    def launch(self, shader, **options):
        program, *args = harness.dispatch_command(shader, "output", groups=(2, 1), words=16)
        chosen = {"program": str(program), "args": [*map(str, args)], "cwd": str(self.folder)}
        self.ask("launch", **chosen | options)
        self.ask("configurationDone")

    def set_lines(self, source, *breakpoints):
        source = source if isinstance(source, dict) else {"path": str(source)}
        return self.ask("setBreakpoints", source=source, breakpoints=breakpoints)["breakpoints"]

    def stack(self, thread):
        return self.ask("stackTrace", threadId=thread)["stackFrames"]

    def go(self, command, thread, **options):
        self.ask(command, threadId=thread, **options)
        return self.stack(self.wait("stopped")["threadId"])

    def variables(self, parent, **options):
        reply = self.ask("variables", variablesReference=parent["variablesReference"], **options)
        return {each["name"]: each for each in reply["variables"]}

    def scope(self, frame, name):
        scopes = self.ask("scopes", frameId=frame["id"])["scopes"]
        return self.variables(next(each for each in scopes if each["name"] == name))

    def value(self, expression, frame, **options):
        return self.ask("evaluate", expression=expression, frameId=frame["id"], **options)["result"]

    def close(self):
        if not self.has_quit:
            self.ask("disconnect")
        assert self.process.wait(harness.TIMEOUT) == 0
        self.channel.close()
        for message in self.received:
            name = message.get("event") or message["command"]
            kind = name[0].upper() + name[1:] if message.get("success", True) else "Error"
            rule = {**schema(), "$ref": f"#/definitions/{kind}{message['type'].title()}"}
            jsonschema.Draft4Validator(rule).validate(message)


@pytest.fixture
def editor(tmp_path):
    editor = Editor(tmp_path)
    try:
        yield editor
        editor.close()
    finally:
        editor.process.kill()


def compiled(source, *flags):
    return harness.compile_glsl(source, *flags, target="vulkan1.1")


def test_it_stops_on_a_line_reads_invocation_3_steps_and_runs_to_the_end(editor, tmp_path):
    good, bad = editor.set_lines(
        SHADER, {"line": 19, "condition": "k == 1"}, {"line": 14, "condition": "k =="}
    )
    assert (good["verified"], bad["verified"]) == (True, False)
    editor.launch(compiled(SHADER, "-g"))
    stop = editor.wait("stopped")
    assert (stop["reason"], stop["hitBreakpointIds"]) == ("breakpoint", [good["id"]])
    threads = {each["name"]: each["id"] for each in editor.ask("threads")["threads"]}
    assert len(threads) == 8 and "invocation (0,0,0), waiting" in threads
    (frame,) = editor.stack(third := threads["invocation (3,0,0)"])
    assert (frame["source"]["path"], frame["line"]) == (str(SHADER), 19)
    local = editor.scope(frame, "Locals")
    assert local["sum"]["value"] == "200"
    assert editor.variables(editor.variables(local["p"])["a"])["[1]"]["value"] == "3.0"
    tile = editor.variables(editor.scope(frame, "Globals")["tile"], start=6, count=5)
    assert {name: each["value"] for name, each in tile.items()} == {"[6]": "7", "[7]": "8"}
    assert editor.value("sum + 55", frame, format={"hex": True}) == "0xff"

    editor.set_lines(SHADER)
    callee, caller = editor.go("stepIn", third)
    assert [(x["name"], x["line"]) for x in (callee, caller)] == [("twice", 8), ("main", 19)]
    assert editor.scope(callee, "Arguments")["v"]["value"] == editor.value("i", caller) == "101"
    (returned,) = editor.go("stepOut", third)
    (following,) = editor.go("next", third, granularity="instruction")
    at = returned["instructionPointerReference"]
    rows = editor.ask("disassemble", memoryReference=at, instructionOffset=-1, instructionCount=3)
    call, _, last = rows["instructions"]
    assert "OpFunctionCall" in call["instruction"]
    assert last["address"] == following["instructionPointerReference"]
    (frame,) = editor.go("next", third)
    assert (frame["line"], editor.value("sum", frame)) == (17, "402")

    total = editor.ask("dataBreakpointInfo", name="dst[3]", frameId=frame["id"])
    editor.ask("setDataBreakpoints", breakpoints=[{"dataId": total["dataId"]}])
    editor.ask("continue", threadId=third)
    assert editor.wait("stopped")["reason"] == "data breakpoint"
    editor.ask("continue", threadId=third)
    assert editor.wait("exited")["exitCode"] == 0
    editor.wait("terminated")
    assert "vkscope" in editor.output["stdout"]  # the device's name
    assert "Value returned is 202" in editor.output["console"]
    assert np.fromfile(tmp_path / "output", np.int32).tolist() == [-7, 193, 395, 599] * 4


def test_a_finding_stops_in_its_invocation_and_the_console_has_the_prompt(editor, tmp_path):
    source = """#version 450
        layout(local_size_x = 8) in;
        layout(binding = 1) buffer Result { uint dst[]; };
        void main() { uint at = gl_GlobalInvocationID.x + 1; dst[at] = 1; }
    """
    shutil.copy(compiled(source), tmp_path / "stripped.spv")
    editor.launch("stripped.spv")
    stop = editor.wait("stopped")
    assert (stop["reason"], stop["threadId"]) == ("exception", 8)
    assert "out-of-bounds write" in editor.ask("exceptionInfo", threadId=8)["description"]
    (frame,) = editor.stack(8)
    assert editor.value("at", frame) == "16"
    shown = editor.ask("source", sourceReference=frame["source"]["sourceReference"])["content"]
    assert "OpStore" in shown.splitlines()[frame["line"] - 1]
    editor.value("-exec invocation 2", frame, context="repl")
    (frame,) = editor.stack(editor.wait("stopped")["threadId"])
    assert editor.value("-exec print at", frame, context="repl") == "at = 3"
    editor.ask("continue", threadId=1)
    assert editor.wait("exited")["exitCode"] == 1


def test_the_console_may_delete_breakpoints_and_quit(editor):
    (first,) = editor.set_lines(SHADER, {"line": 21})
    editor.ask("evaluate", expression="-exec delete", context="repl")
    (second,) = editor.set_lines(SHADER, {"line": 21})
    program, *args = harness.dispatch_command(compiled(SHADER, "-g"), "output", words=1024)
    editor.ask("launch", program=str(program), args=[*map(str, args)], cwd=str(editor.folder))
    editor.ask("configurationDone")
    assert editor.wait("stopped")["hitBreakpointIds"] == [second["id"]] != [first["id"]]
    elements = editor.variables(editor.ask("evaluate", expression="dst"))
    assert len(elements) == 1001 and elements["..."]["value"].startswith("24 more")
    editor.ask("evaluate", expression="-exec quit", context="repl")
    editor.wait("terminated")
    editor.has_quit = True


def test_a_running_shader_can_be_paused_and_given_a_breakpoint_in_its_host(editor, tmp_path):
    source = """#version 450
        layout(binding = 1) buffer Result { uint dst[]; };
        void main() {
            for (uint turns = 0; dst[0] == 0; turns++)
                dst[1] = turns;
        }"""
    (host := tmp_path / "höst.py").write_bytes(
        f'\nTEXT = """{source}"""\n'.replace("\n", "\r\n").encode()
    )
    (first := tmp_path / "gone.comp").write_text(source)
    shader = compiled(first, "-g")
    first.unlink()
    editor.launch(shader, check=False, stopOnEntry=True)
    assert editor.wait("stopped")["reason"] == "entry"
    editor.ask("continue", threadId=1)
    editor.ask("pause", threadId=editor.ask("threads")["threads"][0]["id"])
    assert editor.wait("stopped")["reason"] == "pause"
    editor.ask("continue", threadId=1)
    editor.set_lines(host, {"line": 1}, {"line": 6, "hitCondition": "3"})
    (frame,) = editor.stack(editor.wait("stopped")["threadId"])
    assert (frame["source"]["path"], frame["line"]) == (str(host), 6)
    assert int(editor.value("turns", frame)) >= 2


def test_mistakes_are_answered_and_the_program_gets_its_environment(editor, tmp_path):
    mistakes = {
        '"program" must be a string': ("launch", {}),
        "Cannot run nothing": ("launch", {"program": "nothing", "env": {"LEFT": "over"}}),
        "No such file or directory": ("launch", {"program": "sh", "cwd": "nowhere"}),
        '"args" must be a list': ("launch", {"program": "sh", "args": "-c"}),
        'does not support "attach"': ("attach", {}),
        "not stopped": ("next", {"threadId": 1}),
    }
    for text, (command, arguments) in mistakes.items():
        with pytest.raises(messaging.MessageHandlingError, match=text):
            editor.ask(command, **arguments)
    script = 'echo "$LEFT$WORD ${HOME-gone} $(pwd)" >&2; cat; exit 3'
    variables = {"WORD": "naïve", "HOME": None}
    editor.ask("launch", program="sh", args=["-c", script], cwd=str(tmp_path), env=variables)
    editor.ask("configurationDone")
    assert editor.wait("exited")["exitCode"] == 3
    assert editor.output["stderr"] == f"naïve gone {tmp_path}\n"
    assert "no device work was debugged" in editor.output["console"]


@pytest.mark.parametrize("sent", [b"Content-Length: 3\r\n\r\n[1]", b"Length: 2\r\n\r\n{}"])
def test_a_malformed_message_ends_it_with_one_line(sent):
    done = subprocess.run(DAP, input=sent, env=environment(), capture_output=True)
    assert (done.returncode, done.stdout, done.stderr.count(b"\n")) == (2, b"", 1)


def test_a_malformed_message_ends_a_running_program_too(tmp_path):
    editor = Editor(tmp_path)
    editor.ask("launch", program="sleep", args=[str(2 * harness.TIMEOUT)])
    editor.ask("configurationDone")
    editor.process.stdin.write(b"Content-Length: 3\r\n\r\n[1]")
    editor.process.stdin.flush()
    assert editor.process.wait(harness.TIMEOUT) == 2

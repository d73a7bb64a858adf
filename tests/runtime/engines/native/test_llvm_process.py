"""LLVM's own process: it can be stopped, its end harms nobody, and the host cannot see it."""

import contextlib
import ctypes
import gc
import os
import signal
import socket
import sys
import time
from pathlib import Path

import pytest

from tests import harness
from tests.runtime import shaders
from tests.runtime.compiler import growing
from vkscope.runtime.base.errors import CompilerError, DeviceLostError, UnsupportedError
from vkscope.runtime.base.settings import Engine, Settings
from vkscope.runtime.base.watchdog import Watchdog
from vkscope.runtime.capabilities import limits
from vkscope.runtime.engines import choice
from vkscope.runtime.engines.launch import Launch
from vkscope.runtime.engines.native import jit, llvm, llvm_here, llvm_process

QUICK = "define i32 @f(i32 %x) { ret i32 %x }\n"
ELF = b"\x7fELF"


def slow(steps=20_000):
    """One chain of dependent instructions, on which LLVM spends minutes."""
    step = "%y{n} = mul <16 x i32> %x{m}, %x{m}\n%x{n} = xor <16 x i32> %y{n}, %x0"
    body = growing.repeated(steps, step)
    return f"define <16 x i32> @f(<16 x i32> %x0) {{\n{body}ret <16 x i32> %x{steps}\n}}\n"


def servers(mark):
    """The live processes that run the server and have this among their arguments."""
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            command = (folder / "cmdline").read_bytes()
            if b"llvm_server" in command and mark.encode() in command:
                found.append(int(folder.name))
    return found


def eventually(condition):
    deadline = time.monotonic() + harness.TIMEOUT
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def mark_servers(mark, set_attribute=setattr):
    command = [*llvm_process._command(), mark]
    set_attribute(llvm_process, "_command", lambda: command)


@pytest.fixture
def mark(monkeypatch, tmp_path):
    llvm_process._close_idle()
    mark_servers(str(tmp_path), monkeypatch.setattr)
    yield str(tmp_path)
    llvm_process._close_idle()


def test_llvm_is_stopped_at_its_limit_of_time(monkeypatch, mark):
    monkeypatch.setattr(limits, "LLVM_SECONDS", 0.2)
    monkeypatch.setattr(limits, "LLVM_SECONDS_PER_LINE", 0)
    with pytest.raises(UnsupportedError, match="LLVM was stopped"):
        llvm.object_file(slow())
    eventually(lambda: not servers(mark))


def test_llvm_keeps_to_its_limit_of_memory(monkeypatch, mark):
    monkeypatch.setattr(limits, "LLVM_BYTES", 1 << 20)
    with pytest.raises(MemoryError):
        llvm.object_file(QUICK)


def test_llvm_ends_with_the_wait_for_it(mark):
    def checkpoint():
        raise DeviceLostError

    with pytest.raises(DeviceLostError), Watchdog("a dispatch", None, checkpoint):
        llvm.object_file(slow())
    eventually(lambda: not servers(mark))


def test_a_slow_compilation_holds_up_no_other_and_ends_with_its_pipeline(monkeypatch, mark):
    monkeypatch.setattr(choice, "PATIENCE_SECONDS", 0)
    monkeypatch.setattr(limits, "LLVM_SECONDS", 10 * harness.TIMEOUT)
    texts, real = [slow()], llvm.object_file
    monkeypatch.setattr(llvm, "object_file", lambda text: real(texts.pop() if texts else text))
    pipelines = []
    for timeout in (0.1, None):
        settings = Settings(engine=Engine.NATIVE, timeout=timeout, cache=None)
        pipelines.append(shaders.create(growing.selections(2), settings))
        descriptors = {(0, 0): [shaders.Range(shaders.words(1).view("u1"))]}
        pipelines[-1].dispatch(Launch((1, 1, 1), descriptors=descriptors))
        eventually(lambda: not texts)
    assert [each.stage.engine for each in pipelines] == [Engine.INTERPRETER, Engine.NATIVE]
    pipelines.clear()
    gc.collect()
    llvm_process._close_idle()
    eventually(lambda: not servers(mark))


def test_a_crash_of_llvm_is_an_error_and_one_that_ended_is_replaced(mark):
    with pytest.raises(CompilerError, match="crashed"):  # LLVM aborts on another CPU's intrinsic.
        llvm.object_file("define void @f() { call void @llvm.nvvm.exit()\n ret void }")
    with pytest.raises(RuntimeError, match="parsing error"):
        llvm.object_file("nonsense")
    (server,) = servers(mark)
    os.kill(server, signal.SIGKILL)
    assert llvm.object_file(QUICK).startswith(ELF)


def test_without_a_process_auto_interprets_and_says_so_once(monkeypatch, mark, capfd):
    monkeypatch.setattr(llvm_process, "_command", lambda: ["/no/such/python"])
    monkeypatch.setattr(choice, "ALLOWED_DISPATCHES", 0)
    for _ in range(2):
        words = shaders.words(1)
        shaders.dispatch(growing.selections(2), words, settings=Settings(cache=None))
        assert words[0] == 1
    (line,) = capfd.readouterr().err.splitlines()
    assert "cannot start" in line and "/no/such/python" in line


def test_llvm_stays_at_home_only_for_modest_texts_and_so_many_times(monkeypatch):
    monkeypatch.setattr(llvm, "_survives_exit", True)
    monkeypatch.setattr(llvm, "_uses", iter(range(llvm.MOST_USES_AT_HOME - 1, 10**6)))
    monkeypatch.setattr(llvm_here, "object_file", lambda text: "here")
    monkeypatch.setattr(llvm_process, "object_file", lambda text: "apart")
    texts = slow(3000), "block:\n" * 30_000, QUICK, QUICK
    assert list(map(llvm.object_file, texts)) == ["apart", "apart", "here", "apart"]


def count_lost_bytes():
    class Heap(ctypes.Structure):
        _fields_ = (
            ("before", ctypes.c_size_t * 7),
            ("used", ctypes.c_size_t),
            ("_", ctypes.c_size_t * 2),
        )

    (look := ctypes.CDLL(None).mallinfo2).restype = Heap
    used = []
    for _ in range(30):
        jit.object_file(QUICK)
        used.append(look().used)
    print((used[-1] - used[-11]) // 10)


def test_llvm_loses_little_memory_on_each_use():
    assert int(harness.run_python(count_lost_bytes).stdout) < 3000


def compile_unseen(mark):
    mark_servers(mark)
    socket.setdefaulttimeout(0)
    signal.signal(signal.SIGCHLD, lambda *_: print("SIGCHLD"))
    reader, writer = os.pipe()
    os.set_inheritable(writer, True)
    assert llvm.object_file(QUICK).startswith(ELF)
    os.close(writer)
    assert os.read(reader, 1) == b""
    with pytest.raises(ChildProcessError):
        os.wait()

    number = llvm_process._idle[0]._socket.fileno()
    os.dup2(sys.stdout.fileno(), number)
    assert llvm.object_file(QUICK).startswith(ELF)
    os.write(number, b"still the host's")

    with Watchdog("the host", None, lambda: ctypes.CDLL(None)._exit(0)):
        llvm.object_file(slow())


def test_the_host_sees_no_child_keeps_its_descriptors_and_leaves_no_orphan(tmp_path):
    done = harness.run_python(compile_unseen, str(tmp_path))
    assert (done.stdout, done.stderr) == ("still the host's", "")
    eventually(lambda: not servers(str(tmp_path)))

"""Compiled kernels inside a host: its threads, its exit, its forks and its other LLVM."""

import os
import re
import signal
import sys
import time

import llvmlite.binding as llvm
import numpy as np
import pytest

from tests import harness
from tests.runtime import shaders
from vkscope.runtime.base.settings import Engine, Settings
from vkscope.runtime.engines import choice
from vkscope.runtime.engines.launch import Launch
from vkscope.runtime.engines.native import kernel

NATIVE = Settings(engine=Engine.NATIVE, timeout=60, cache=None)
VERBOSE = {"VKSCOPE_ENGINE": "native", "VKSCOPE_VERBOSE": 1}
LOADING = "vkscope.runtime.engines.native.llvm_process"
ENDLESS = """#version 460
layout(local_size_x = 64) in;
layout(binding = 1) buffer Result { uint words[]; };
void main() { for (uint i = 0u; words[0] == 0u; i++) words[1] = i; }
"""
SQUARES = """#version 460
layout(local_size_x = 64) in;
layout(binding = 0) buffer Result { uint words[]; };
void main() { words[gl_GlobalInvocationID.x] = gl_GlobalInvocationID.x * gl_GlobalInvocationID.x; }
"""


def translated(code):
    pipeline = shaders.create(code)
    return kernel.translate(pipeline.stage.program(), pipeline.stage.lowered.local_size, 32).text


def test_atomics_lose_nothing_between_threads():
    code = shaders.glsl("""
        #extension GL_EXT_shader_atomic_float : require
        layout(local_size_x = 64) in;
        layout(binding = 0) buffer Counts { uint next; float sum; uint bins[4]; uint taken[]; };
        void main() {
            atomicAdd(taken[atomicAdd(next, 1u)], 1u);
            atomicAdd(bins[gl_LocalInvocationIndex % 4u], 1u);
            atomicAdd(sum, 1.0);
        }""")
    count = 64 * 8192
    words = shaders.words(6 + count)
    shaders.dispatch(code, words, settings=NATIVE, groups=8192)
    assert words[0] == words[1:2].view(np.float32)[0] == count
    assert (words[2:6] == count // 4).all() and (words[6:] == 1).all()


@shaders.every_way
def test_an_invocation_may_wait_for_a_later_one_of_its_workgroup(settings):
    code = shaders.glsl("""
        layout(local_size_x = 70) in;
        layout(binding = 0) buffer Result { uint words[]; };
        shared uint turn, order[70];
        void main() {
            uint i = gl_LocalInvocationIndex;
            for (bool done = false; !done;)
                if (atomicAdd(turn, 0u) == 69u - i) {
                    order[i] = atomicAdd(turn, 1u);
                    done = true;
                }
            barrier();
            words[i] = order[69u - i];
        }""")
    shaders.dispatch(code, words := shaders.words(70), settings=settings)
    assert words.tolist() == list(range(70))


def test_private_arrays_larger_than_any_stack_survive_a_barrier():
    code = shaders.glsl("""
        layout(local_size_x = 64) in;
        layout(binding = 0) buffer Result { uint words[]; };
        void main() {
            uint own[200000], i = gl_LocalInvocationIndex;
            own[i * 3000u] = i + 1u;
            barrier();
            words[i] = own[words[i] + i * 3000u];
        }""")
    shaders.dispatch(code, words := shaders.words(64), settings=NATIVE)
    assert words.tolist() == list(range(1, 65))


def test_no_name_or_source_reaches_the_llvm_text():
    source = SQUARES.replace("words", "marked_name").replace("Result", "MarkedBlock")
    code = shaders.glsl(source, "-g")
    assert b"marked_name" in code and "marked" not in translated(code).lower()


@pytest.mark.parametrize(
    ("triple", "cpu"), [("aarch64-linux-gnu", "generic"), ("x86_64-linux-gnu", "ivybridge")]
)
def test_the_least_cpus_need_no_run_time_routine_but_the_c_librarys(triple, cpu):
    text = translated(
        shaders.glsl("""
        #extension GL_EXT_shader_explicit_arithmetic_types : require
        #extension GL_KHR_shader_subgroup_ballot : require
        layout(local_size_x = 8) in;
        layout(binding = 0) buffer Data { double d[8]; float16_t h[8]; uint64_t u[8]; uint n; };
        void main() {
            uint i = gl_LocalInvocationIndex;
            h[i] = float16_t(roundEven(d[i])) * h[i] + float16_t(exp(float(u[i] / u[7u - i])));
            atomicMax(n, subgroupBallot(h[i] > 0.0hf).x + uint(floor(h[i])));
        }""")
    )
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    machine = llvm.Target.from_triple(triple).create_target_machine(cpu)
    lines = [line.split() for line in machine.emit_assembly(llvm.parse_assembly(text)).splitlines()]
    called = {words[1] for words in lines if words and words[0] in ("bl", "callq")}
    assert (
        called and {each for each in called if not each.startswith(("part", "*", "mem"))} == set()
    )


@pytest.mark.parametrize("is_hidden", [False, True])
def test_aarch64_gets_no_instruction_that_would_quieten_a_nan(monkeypatch, is_hidden):
    monkeypatch.setattr("vkscope.runtime.engines.native.code.HIDES_SELECTS", is_hidden)
    text = translated(
        shaders.glsl("""
        layout(local_size_x = 8) in;
        layout(binding = 0) buffer Data { vec4 v[]; };
        void main() {
            vec4 a = v[gl_LocalInvocationIndex];
            a = vec4(max(a.x, 0), clamp(a.y, -1, 2), a.z > 1 ? a.z : 1, a.w < 1 ? 1 : a.w);
            v[gl_LocalInvocationIndex] = a;
        }""")
    )
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    machine = llvm.Target.from_triple("aarch64-linux-gnu").create_target_machine()
    assembly = machine.emit_assembly(llvm.parse_assembly(text))
    assert bool(re.search(r"\sf(max|min)", assembly)) is not is_hidden


def test_ctrl_c_ends_a_c_host_in_a_kernel():
    command = harness.dispatch_command(
        harness.compile_glsl(ENDLESS, target="vulkan1.1"), "/dev/null"
    )
    child = harness.start("env", "--default-signal=INT", *command, **VERBOSE)
    assert "runs natively" in child.stderr.readline()
    child.send_signal(signal.SIGINT)
    assert harness.finish(child, check=False).returncode == -signal.SIGINT


def leave_in_flight(moment, way):
    """Leaves with a dispatch on its way, from a thread that never returns."""
    import ctypes
    import threading

    from vkscope.cts_subset.harness import Device, Instance, run

    arguments = Device(Instance()), ENDLESS, np.zeros(4), np.zeros(4)
    threading.Thread(target=run, args=arguments, kwargs={"groups": 8}, daemon=True).start()
    while not (choice.census["native"] or (moment == "compiling" and LOADING in sys.modules)):
        time.sleep(0.001)
    if moment == "running":
        if not (child := os.fork()):
            ctypes.CDLL(None).exit(7)
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7
    if way == "exit":
        ctypes.CDLL(None).exit(0)


@pytest.mark.parametrize(
    ("moment", "way"),
    [
        ("running", "return"),
        ("compiling", "return"),
        ("compiling", "exit"),
    ],
)
def test_a_host_forks_and_leaves_with_work_in_flight(moment, way):
    done = harness.run_python(
        leave_in_flight, moment, way, check=False, VKSCOPE_ENGINE="native", VKSCOPE_CACHE="off"
    )
    assert done.returncode == 0, done.stderr


def interrupt_then_fork():
    """Without the loader, as `vkscope.Kernel` runs, the dispatch is on the host's main thread."""
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    endless = shaders.create(shaders.glsl(ENDLESS), NATIVE)
    descriptors = {(0, 1): [shaders.Range(np.zeros(8, np.uint8))]}

    def interrupt_once_running():
        if choice.census["native"] and not signal.getitimer(signal.ITIMER_REAL)[0]:
            signal.setitimer(signal.ITIMER_REAL, 0.05)

    with pytest.raises(KeyboardInterrupt):
        endless.dispatch(
            Launch((8, 1, 1), descriptors=descriptors, checkpoint=interrupt_once_running)
        )
    signal.setitimer(signal.ITIMER_REAL, 0)
    if not (child := os.fork()):
        shaders.dispatch(
            shaders.glsl(SQUARES), words := shaders.words(128), settings=NATIVE, groups=2
        )
        os._exit(int(words[3]))
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 9


def test_the_main_thread_can_be_interrupted_and_a_forked_child_can_compile():
    assert harness.run_python(interrupt_then_fork).stderr == ""


def take_turns(*manifests):
    from vkscope.cts_subset.harness import Device, Instance, run

    alive = []
    for manifest in manifests * 2:
        os.environ["VK_DRIVER_FILES"] = manifest
        alive.append(Device(Instance()))
        (words,) = run(alive[-1], SQUARES, shaders.words(128), groups=2)
        assert (words == np.arange(128) ** 2).all()
    assert choice.census["native"] == 2


def test_lavapipes_llvm_and_ours_share_a_process():
    manifests = harness.lavapipe_manifest(), harness.vkscope_manifest()
    assert (
        harness.run_python(take_turns, *map(str, manifests), VKSCOPE_ENGINE="native").stderr == ""
    )

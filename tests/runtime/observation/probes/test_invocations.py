"""The per-invocation callbacks, stepping, and the values of results."""

import json
import sys
import threading
from collections import Counter

import numpy as np
import pytest

import vkscope
from tests import harness
from tests.runtime import shaders
from tests.runtime.observation.tools import WORDS, both_ways, compiled, find, kernel, plugin, words
from vkscope import State
from vkscope.runtime.observation.plugins.interface import FROM_SHADERS

# OpAccessChain, OpLoad, OpControlBarrier, OpAtomicIAdd, OpStore and OpReturn, in two invocations.
STRAIGHT = """
    %old = OpLoad %uint %word
    OpControlBarrier %two %two %zero
    %sum = OpAtomicIAdd %uint %word %one %zero %one
    OpStore %word %two
"""
CALLS = f"""{WORDS}
uint inner(uint v) {{ return v * 3; }}
uint outer(uint v) {{ return inner(v) + 1; }}
void main() {{ if (id == 1) words[id] = outer(5); else words[id] = 7; barrier(); }}
"""


def step_to(invocation, instruction):
    while invocation.current_instruction is not instruction:
        assert invocation.state is not State.FINISHED
        invocation.step()


def test_events_come_in_the_documented_order():
    seen = []

    def note(name):
        def callback(*arguments):
            who = [x.local_index for x in arguments if isinstance(x, vkscope.Invocation)]
            what = [x.opname for x in arguments if isinstance(x, vkscope.Instruction)]
            seen.append(" ".join(map(str, (*(what or [name]), *who))))

        return callback

    names = (*FROM_SHADERS, "command_begin", "command_complete", "host_memory_store")
    code = shaders.module(STRAIGHT, "%two = OpConstant %uint 2", size=2)
    vkscope.Kernel(code, plugins=[plugin(**{x: note(x) for x in names})]).dispatch(words(0))

    def both(*events):
        return [f"{event} {index}" for event in events for index in (0, 1)]

    assert seen == [
        *("host_memory_store", "command_begin", "instrument", "dispatch_begin", "batch_begin"),
        "workgroup_begin",
        *both("invocation_begin", "OpAccessChain", "memory_load", "OpLoad", "OpControlBarrier"),
        "workgroup_barrier",
        *both("atomic_access", "OpAtomicIAdd", "memory_store", "OpStore", "OpReturn"),
        *both("invocation_complete"),
        *("workgroup_complete", "batch_complete", "dispatch_complete", "command_complete"),
    ]


@both_ways
def test_memory_events_say_what_was_touched_even_by_a_dead_load(optimize):
    seen = []

    def note(memory, address, size, *details):
        *details, invocation = details
        if invocation.local_index == 1 and not str(place := memory.locate(address)).startswith(
            "gl"
        ):
            seen.append((memory.scope, str(place), size, *details))

    source = """
        struct Item { float weight; uvec2 pair; };
        layout(binding = 0) buffer Items { uint count; Item items[]; };
        shared uint tile[4];
        void main() {
            uint dead = items[id].pair.y;
            tile[id] = 258;
            atomicMax(count, 1);
            items[id + 100].weight = 1;
        }"""
    run = kernel(source, optimize=optimize, memory_load=note, memory_store=note, atomic_access=note)
    run.dispatch(np.arange(18, dtype=np.uint32).view("u1"))
    assert seen == [
        ("device", "Items.items[1].pair.y", 4),
        ("invocation", "dead", 4, bytes([9, 0, 0, 0])),  # items start at word 2, and have four
        ("workgroup", "tile[1]", 4, bytes([2, 1, 0, 0])),
        ("device", "Items.count", 4, "OpAtomicUMax", "Device", 0),
    ]


def test_a_place_names_the_buffer_the_binding_and_the_element():
    places = []
    source = (
        "layout(set = 1, binding = 3) buffer B { uint w[]; } b[2]; void main() { b[1].w[2] = 1; }"
    )
    run = kernel(source, 1, memory_store=lambda m, at, *_: places.append(m.locate(at)))
    run.dispatch(b=[words(0), words(0, 0, 0)])
    (place,) = places
    assert (str(place), place.buffer, place.buffer_offset) == ("b[1].w[2]", 'buffer "b[1]"', 8)
    assert (place.variable.binding, place.element, place.variable_offset) == ((1, 3), 1, 8)


@both_ways
def test_a_step_is_one_instruction_and_states_follow(optimize):
    code = shaders.module(STRAIGHT, "%two = OpConstant %uint 2", size=2)
    with vkscope.Kernel(code, optimize=optimize).start(word := words(40)) as run:
        first, second = run.workgroup.invocations
        trail = []
        while second.current_instruction:
            name = second.current_instruction.opname
            second.step()
            trail.append((name, second.state, int(word[0])))
        second.step()
        assert (first.state, first.current_block) == (State.FINISHED, None)
    assert trail == [
        ("OpAccessChain", State.READY, 40),
        ("OpLoad", State.READY, 40),
        ("OpControlBarrier", State.BARRIER, 40),
        ("OpAtomicIAdd", State.READY, 42),
        ("OpStore", State.READY, 2),
        ("OpReturn", State.FINISHED, 2),
    ]


@both_ways
def test_the_call_stack_and_the_block_follow_an_invocation_into_a_branch(optimize):
    stepped = kernel(CALLS, optimize=optimize)
    (multiply,), (add,) = find(stepped.shader, "OpIMul"), find(stepped.shader, "OpIAdd")
    with stepped.start(out := words(0, 0, 0, 0)) as run:
        chosen = run.workgroup.invocations[1]
        step_to(chosen, multiply)
        assert [call.callee.name for call in chosen.call_stack] == ["outer", "inner"]
        assert chosen.current_block is multiply.block
        assert chosen.get_object(multiply.function.parameters[0]).load() == 5
        assert run.workgroup.invocations[0].call_stack == ()
        with pytest.raises(KeyError):
            chosen.get_object(multiply.result_id)
        step_to(chosen, add)
        assert [call.callee.name for call in chosen.call_stack] == ["outer"]
        assert [chosen.get_object(each) for each in add.sources] == [15, 1]
    assert out.tolist() == [7, 16, 7, 7]


@both_ways
def test_current_instruction_always_names_the_next_to_execute(optimize):
    source = f"""{WORDS}
        bool odd(uint v) {{ if (v % 2 == 1) return true; return false; }}
        void main() {{
            for (uint n = 0; n < id; n++) {{
                switch (int(n) - 1) {{
                    case -1: continue;
                    case 0: words[id] += 1;
                    default: words[id] += 10;
                }}
                if (n > 0 && odd(id + n)) break;
            }}
            if (id == 0) return;
            words[id] += subgroupAdd(100);
        }}"""
    expected, executed = {}, Counter()

    def note(invocation, instruction=None):
        assert expected.get(invocation) is instruction
        expected[invocation] = invocation.current_instruction
        executed[instruction and instruction.opname] += 1

    run = kernel(source, optimize=optimize, invocation_begin=note, instruction_executed=note)
    run.dispatch(out := words(0, 0, 0, 0))
    assert out.tolist() == [0, 300, 311, 321]
    assert (executed["OpSwitch"], executed["OpFunctionCall"], executed["OpReturn"]) == (6, 3, 4)
    assert set(expected.values()) == {None}


def test_stepping_inside_a_callback_loses_and_repeats_no_event():
    def events(steps):
        seen = []

        def begin(workgroup):
            for _ in range(steps):
                workgroup.invocations[1].step()

        note = {
            "instruction_executed": lambda who, what: seen.append((who.global_id, what.position))
        }
        kernel(CALLS, workgroup_begin=begin, **note).dispatch(out := words(*[0] * 8), groups=2)
        assert out.tolist() == [7, 16, *[7] * 6]
        return seen

    assert events(0) == events(9) == events(1000)


def test_a_plugin_that_steps_does_not_reorder_another_plugins_events():
    seen = []
    stepper = plugin(workgroup_begin=lambda workgroup: workgroup.finish())
    names = ("workgroup_begin", "workgroup_complete")
    watcher = plugin(**{name: lambda _, name=name: seen.append(name) for name in names})
    vkscope.Kernel(compiled(CALLS), plugins=[stepper, watcher]).dispatch(words(0, 0, 0, 0))
    assert seen == list(names)


def test_workgroups_come_in_order_and_an_exception_abandons_the_rest():
    source = f"layout(local_size_y = 2) in; {WORDS} void main() {{ atomicAdd(words[0], 1); }}"
    count, ids = words(0), []
    with pytest.raises(ZeroDivisionError), kernel(source, 2).start(count, groups=(2, 2)) as run:
        for workgroup in run:
            last = workgroup.invocations[3]
            ids.append((workgroup.id, last.local_id, last.global_id))
            if len(ids) == 3:
                raise ZeroDivisionError
    assert ids == [
        ((0, 0, 0), (1, 1, 0), (1, 1, 0)),
        ((1, 0, 0), (1, 1, 0), (3, 1, 0)),
        ((0, 1, 0), (1, 1, 0), (1, 3, 0)),
    ]
    assert (count[0], run.workgroup) == (8, None)


@both_ways
def test_every_kind_of_result_is_a_typed_value(optimize):
    source = """
        struct Pair { int number; bool flag; vec2 point; };
        layout(buffer_reference) buffer Far { uint value; };
        layout(push_constant) uniform Push { Far far; };
        layout(binding = 0, r32f) uniform image2D picture;
        void main() {
            bool b = id == 2;
            int8_t small = int8_t(-int(id));
            uint64_t large = uint64_t(id) << 40;
            float16_t half_ = float16_t(id);
            double wide = id / 8.0lf;
            ivec3 vector = ivec3(id, -1, 7);
            mat2x3 matrix = mat2x3(1, 2, 3, 4, 5, id);
            uint list[2] = uint[](id, 9);
            Pair pair = Pair(-int(id), b, vec2(0.5, id));
            uint reached = far.value + uint(imageLoad(picture, ivec2(0)).x);
        }"""
    stepped = kernel(source, optimize=optimize)
    shader = stepped.shader
    with stepped.start(np.ones((1, 1), "f4"), push={"far": words(77)}) as run:
        invocation = run.workgroup.invocations[2]
        step_to(invocation, shader.functions[0].instructions[-1])
        everything = {
            x: invocation.get_object(x.result_id) for x in shader.instructions if x.result_id
        }
        values = {}
        for store in find(shader, "OpStore"):
            pointer, value = map(invocation.get_object, store.sources)
            assert pointer.load().tobytes() == value.tobytes()
            values[pointer.symbol.name] = value
        pointers = [x for x in everything.values() if isinstance(x, vkscope.Pointer)]
        assert [x.load() for x in pointers if x.symbol is None and x.type.kind == "scalar"] == [77]
        assert [x.memory.name for x in pointers if x.type.kind == "image"] == ["picture"]
    pair = values.pop("pair")
    assert (pair["number"], pair["flag"], pair["point"].tolist()) == (-2, True, [0.5, 2])
    assert {name: (value.dtype.name, value.tolist()) for name, value in values.items()} == {
        "b": ("bool", True),
        "small": ("int8", -2),
        "large": ("uint64", 2 << 40),
        "half_": ("float16", 2),
        "wide": ("float64", 0.25),
        "vector": ("int32", [2, -1, 7]),
        "matrix": ("float32", [[1, 2, 3], [4, 5, 2]]),
        "list": ("uint32", [2, 9]),
        "reached": ("uint32", 78),
    }


def meetings(is_thread_safe, patience):
    """How many of two kernels, on two threads, met the other inside one plugin's callback."""
    meeting, met = threading.Barrier(2), []

    def wait(dispatch):
        try:
            met.append(meeting.wait(patience))
        except threading.BrokenBarrierError:
            return

    tool = plugin(dispatch_begin=wait, is_thread_safe=lambda: is_thread_safe)
    kernels = [vkscope.Kernel(compiled(CALLS), plugins=[tool]) for _ in range(2)]
    threads = [threading.Thread(target=each.dispatch, args=[words(0)]) for each in kernels]
    for act in (threading.Thread.start, threading.Thread.join):
        list(map(act, threads))
    return len(met)


def test_only_a_thread_safe_plugin_is_called_on_two_threads_at_once():
    assert (meetings(True, harness.TIMEOUT), meetings(False, 0.2)) == (2, 0)


TILES = """
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Source { uint source[]; };
layout(binding = 1) buffer Result { uint result[]; };
shared uint tile[64];
void main() {
    uint i = gl_GlobalInvocationID.x, local = gl_LocalInvocationID.x, sum = 0;
    for (uint pass = 0; pass < 4; pass++) {
        tile[local] = source[pass * 128 + i];
        barrier();
        sum += tile[63 - local];
        barrier();
    }
    result[i] = sum;
}
"""


@pytest.mark.parametrize("optimize", ["--optimize", "--no-optimize"])
def test_a_c_applications_device_events_are_counted(tmp_path, optimize):
    shader = harness.compile_glsl(TILES, target="vulkan1.1")
    command = harness.dispatch_command(shader, tmp_path / "out", groups=(2, 1))
    counter = harness.ROOT / "tests" / "vkscope" / "events_plugin.py"
    done = harness.run(
        sys.executable, "-m", "vkscope", "run", optimize, "--plugin", counter, *command
    )
    seen = json.loads(done.stderr.splitlines()[-1].removeprefix("events "))
    expected = {
        "workgroup_begin": 2,
        "workgroup_complete": 2,
        "workgroup_barrier": 16,
        "invocation_begin": 128,
        "invocation_complete": 128,
        "OpControlBarrier": 1024,
        "load_workgroup": 512,
        "store_workgroup": 512,
        "load_device": 512,
        "store_device": 128,
    }
    assert {name: seen[name] for name in expected} == expected
    mirrored = np.arange(128).reshape(2, 64)[:, ::-1].ravel()
    assert np.array_equal(np.fromfile(tmp_path / "out", np.uint32)[:128], 4 * mirrored + 768)


def test_an_inserted_call_cannot_step():
    begun = []

    def instrument(shader):
        shader.instructions[0].insert_before(lambda: begun[0].step())

    with pytest.raises(RuntimeError, match="an instruction is under way"):
        kernel(CALLS, instrument=instrument, invocation_begin=begun.append).dispatch(words(0))

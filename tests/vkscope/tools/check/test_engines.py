"""A report is the same on both engines and in every run, and the race stamps are exact."""

import itertools
import random
import re
from pathlib import Path

import numpy as np
import pytest

import vkscope
from tests.vkscope.tools.check import scenes, test_shaders
from vkscope.cts_subset import harness as vulkan
from vkscope.runtime.base.watchdog import Watchdog
from vkscope.runtime.engines import choice

WIDTH, GROUPS = 48, 40
HEAD = f"""#version 460
#extension GL_KHR_shader_subgroup_basic : require
layout(local_size_x = {WIDTH}) in;
layout(binding = 0) readonly buffer Source {{ uint source[]; }};
layout(binding = 1) coherent buffer Result {{ uint result[]; }};
shared uint tile[{WIDTH}];
void main() {{
uint me = gl_GlobalInvocationID.x, local = gl_LocalInvocationID.x, x = source[me];
tile[local] = x;
barrier();""".splitlines()
# {k} is a small number and {n} a line's own.
HARMLESS = [
    "x = x * {k} + source[(me + {k}) % source.length()];",
    "x += tile[(local + {k}) % tile.length()]; barrier(); tile[local] = x; barrier();",
    "for (uint i = 0; i < local % {k}; i++) x ^= x >> i + 1;",
    "uint a{n}[4]; for (uint i = 0; i < 4; i++) a{n}[i] = x + i; x += a{n}[x % 4];",
    "if (local % {k} == 0) x = x / (local + 1);",
    "result[me] = x; x += result[me];",
]
MISTAKES = {
    "x += source[me + {k}];": "out-of-bounds",
    "for (uint i = 0; i < {k}; i++) x += tile[local + i + 1];": "out-of-bounds",
    "uint u; if (local % {k} > 0) u = 1; if (u > x) x++;": "uninitialized",
    "x += 100 / (me % {k});": "undefined-result",
    "result[me] = 1 << local + {k};": "undefined-result",
    "tile[local] = x; x += tile[(local + {k}) % tile.length()]; barrier();": "data-race",
    "if (local == {k}) result[me % 3 + {k}] += x;": "data-race",
    "if (me == 0) result[result.length() - {k}] = 1;": "data-race",
    "if (local > {k}) barrier();": "barrier-divergence",
    "for (uint i = 0; i < 2; i++) if (i == local / 32) barrier();": "barrier-divergence",
}


def report(code, engine, monkeypatch, groups=GROUPS, words=WIDTH * GROUPS):
    monkeypatch.setenv("VKSCOPE_ENGINE", engine)
    checker, compiled = vkscope.Checker(), choice.census["native"]
    arrays = np.arange(words, dtype=np.uint32), np.zeros(words, np.uint32)
    vkscope.Kernel(code, plugins=[checker]).dispatch(*arrays, groups=groups)
    assert (choice.census["native"] > compiled) == (engine == "native")
    texts = [re.sub(r"(dispatch|pipeline) \d+", "", str(each)) for each in checker.findings]
    return checker.findings, texts, arrays[1]


@pytest.mark.parametrize("seed, mistake", list(enumerate(MISTAKES)))
def test_a_planted_mistake_gets_one_report(monkeypatch, seed, mistake):
    choose = random.Random(seed)
    body = choose.choices(HARMLESS, k=4)
    body.insert(place := choose.randrange(len(body)), mistake)
    lines = [each.format(k=choose.randrange(2, 9), n=n) for n, each in enumerate(body)]
    code = vulkan.compile_glsl("\n".join([*HEAD, *lines, "result[me] = x; }"]), "vulkan1.2", "-g")
    findings, texts, result = report(code, "interpreter", monkeypatch)
    assert {each.kind for each in findings} == {MISTAKES[mistake]}
    assert len(HEAD) + place + 1 in {site.line for each in findings for site in each.locations}
    for _ in range(2):
        _, native_texts, native_result = report(code, "native", monkeypatch)
        assert native_texts == texts
        assert (native_result == result).all()


def test_the_stored_mistakes_get_one_report(monkeypatch):
    for path in sorted(Path(__file__).with_name("bugs").glob("*.bug.comp")):
        groups = int(re.search(r"groups: (\d+)", path.read_text())[1])
        code = test_shaders.compiled(path.read_text())
        reports = [
            report(code, each, monkeypatch, groups, 1000)[1] for each in ("interpreter", "native")
        ]
        assert reports[0] == reports[1] != [], path.name


def test_native_code_follows_images_addresses_and_unwritten_memory():
    names = (
        *("store_past_an_image", "unwritten_texel", "wild_address", "past_a_descriptor_array"),
        *("undefined_value_copied_through_a_buffer", "aliased_bindings"),
    )
    results = scenes.play(test_shaders.__file__, names=names, VKSCOPE_ENGINE="native")
    for name in names:
        scenes.judge(test_shaders.SCENES[name], *results[name])


def test_watching_dispatches_leaves_a_shader_native(monkeypatch):
    class Watching(vkscope.Plugin):
        def dispatch_complete(self, dispatch):
            seen.append(result.tolist())

    monkeypatch.setenv("VKSCOPE_ENGINE", "native")
    source = "#version 460\nlayout(binding = 0) buffer B { uint x; }; void main() { x = 7; }"
    result, seen, compiled = np.zeros(1, np.uint32), [], choice.census["native"]
    vkscope.Kernel(vulkan.compile_glsl(source), plugins=[Watching()]).dispatch(result)
    assert (seen, choice.census["native"]) == ([[7]], compiled + 1)


@pytest.mark.parametrize("groups", [1500, 3000])  # few enough for the interpreter to repeat, or not
def test_a_race_between_threads_is_found_and_its_dispatch_takes_effect_once(monkeypatch, groups):
    body = f"result[me] += 1; if (me == 0) x = result[{groups * WIDTH - 1}]; }}"
    code = vulkan.compile_glsl("\n".join([*HEAD, body]), "vulkan1.2", "-g")
    runs = [report(code, "native", monkeypatch, groups, groups * WIDTH) for _ in range(3)]
    for findings, texts, result in runs:
        assert ([(each.kind, each.count) for each in findings], texts) == (
            [("data-race", 1)],
            runs[0][1],
        )
        assert (result == 1).all()


def test_a_race_before_a_long_loop_is_not_interpreted_to_the_end(monkeypatch):
    turns, turn = [], Watchdog.turn
    monkeypatch.setattr(Watchdog, "turn", lambda *each: turns.append(turn(*each)))
    body = """tile[0] = x; result[me] += 1;
    for (uint i = 0; i < 1000000; i++) x = x * 3 + 1;
    if (x == 12345) result[me] = 7; }"""
    code = vulkan.compile_glsl("\n".join([*HEAD, body]), "vulkan1.2", "-g")
    findings, _, result = report(code, "native", monkeypatch, groups=2, words=2 * WIDTH)
    assert [each.kind for each in findings] == ["data-race"]
    assert (result == 1).all()
    assert 0 < len(turns) < 100_000


@pytest.mark.parametrize("counter", ["tile[0]", "result[0]"])
def test_a_race_that_only_the_native_order_shows_is_reported(monkeypatch, counter):
    # In lockstep, every invocation takes its first ticket before any takes its second.
    body = f"""uint first = atomicAdd({counter}, 1);
    if (atomicAdd({counter}, 1) - first != {WIDTH}) other = me; }}"""
    head = [*HEAD[:5], "layout(binding = 0) buffer Other { uint other; };", *HEAD[5:]]
    code = vulkan.compile_glsl("\n".join([*head, body]).replace("x = source[me]", "x = 0"))
    findings, _, _ = report(code, "native", monkeypatch, groups=1)
    assert [(each.kind, "other" in each.message) for each in findings] == [("data-race", True)]


# Each step's access and barrier come from a table, so one shader runs any number of programs.
PUPPET = """#version 460
#extension GL_KHR_shader_subgroup_basic : require
layout(local_size_x = 16) in;
layout(binding = 0) readonly buffer Actions { uint actions[]; };
layout(binding = 1) readonly buffer Barriers { uint barriers[]; };
MEMORY
void main() {
    for (uint step = 0; step < barriers.length(); step++) {
        uint action = actions[step * 48 + gl_GlobalInvocationID.x], cell = action / 4;
        if (action % 4 == 1) { uint x = cells[cell]; }
        if (action % 4 == 2) cells[cell] = 1;
        if (action % 4 == 3) atomicAdd(cells[cell], 1);
        if (barriers[step] == 1) { SUBGROUP_BARRIER; }
        if (barriers[step] == 2) { FENCE; barrier(); }
    }
}"""
READ, WRITE, ATOMIC = 1, 2, 3
MEMORIES = {
    "shared": ("shared uint cells[2];", "subgroupBarrier()", ""),
    "buffer": ("layout(binding = 2) coherent buffer C { uint cells[]; };", "", "memoryBarrier()"),
}


def has_race(accesses, barriers, is_shared):
    """By the definition: every pair of accesses, and the barriers between them."""
    for (step, one, first), (later, other, second) in itertools.combinations(sorted(accesses), 2):
        roles, between = {first % 4, second % 4}, barriers[step:later]
        if one == other or first // 4 != second // 4 or roles in ({READ}, {ATOMIC}):
            continue
        if one // 16 != other // 16:
            if not is_shared:
                return True
        elif not (2 in between or (is_shared and 1 in between and one // 8 == other // 8)):
            return True
    return False


@pytest.mark.parametrize("engine", ["interpreter", "native"])
@pytest.mark.parametrize("memory", MEMORIES)
def test_the_stamps_show_a_race_if_and_only_if_there_is_one(monkeypatch, memory, engine):
    class Races(vkscope.Detector, vkscope.Plugin):
        checks = vkscope.Check.RACES

        def instrument(self, shader):
            shader.detect(self)

        def fault(self, fault):
            faults.append(type(fault))

    monkeypatch.setenv("VKSCOPE_ENGINE", engine)
    source = PUPPET
    for name, text in zip(("MEMORY", "SUBGROUP_BARRIER", "FENCE"), MEMORIES[memory], strict=True):
        source = source.replace(name, text)
    code, choose, verdicts = vulkan.compile_glsl(source, "vulkan1.2"), random.Random(5), []
    kernel = vkscope.Kernel(code, plugins=[Races()], subgroup_size=8)
    for _ in range(120):
        actions, faults = np.zeros((4, 48), np.uint32), []
        barriers = choose.choices([0, 1, 2], k=4)
        for _ in range(choose.randrange(3, 7)):
            step, who = choose.randrange(4), choose.choice([0, 1, 1, 7, 7, 8, 15, 47])
            role = choose.choice([READ, READ, ATOMIC, WRITE] if step == 3 else [READ] * 6 + [WRITE])
            actions[step, who] = role + 4 * (choose.random() < 0.2)
        accesses = [(step, who, int(actions[step, who])) for step, who in np.argwhere(actions)]
        cells = [np.zeros(2, np.uint32)] if memory == "buffer" else []
        kernel.dispatch(actions, np.uint32(barriers), *cells, groups=3)
        verdicts.append(has_race(accesses, barriers, memory == "shared"))
        assert set(faults) == ({vkscope.Race} if verdicts[-1] else set()), (accesses, barriers)
    assert 20 < sum(verdicts) < 100

import re
import subprocess
from pathlib import Path

import pytest

from tests import harness

SOURCE = Path(__file__).with_name("debugged.comp")


def test_a_condition_picks_among_lanes_that_arrive_together(debug):
    _, stop, value, again = debug("break 19 if k == 2", "run", "print gl_GlobalInvocationID", "c")
    assert stop[1:] == [
        "Breakpoint 1, invocation (3,0,0) and 3 more",
        "main () at debugged.comp:19",
        "19 sum += twice(i);",
    ]
    assert (value, again) == (["gl_GlobalInvocationID = {3, 0, 0}"], [])


def test_a_breakpoint_finds_one_invocation_among_many_batches(debug):
    answers = debug("b debugged.comp:21 invocation 140002", "r", "p sum", groups=20000)
    assert answers[1][1] == "Breakpoint 1, invocation (140002,0,0)"
    assert answers[2] == ["sum = 402"]


def test_a_line_without_code_gives_way_and_another_file_never_stops(debug):
    *_, stop, end = debug("b other.comp:14", "b 20", "run", "continue")
    assert (stop[1].partition(",")[0], stop[2], end) == (
        "Breakpoint 2",
        "main () at debugged.comp:21",
        [],
    )


def test_a_dispatch_breakpoint_stops_once_in_that_dispatch(debug):
    _, _, stop, _, every, _, _, table = debug(
        "break dispatch",
        "run",
        "continue",
        "",
        "i b",
        "delete",
        "break dispatch 1",
        "i b",
        dispatches=3,
    )
    assert stop[1] == "Breakpoint 1, invocation (0,0,0) and 15 more"
    assert every[1] == "1 breakpoint keep y 3 shader entry dispatch"
    assert table[1:] == ["2 breakpoint keep y 0 shader entry dispatch 1"]


def test_breakpoints_can_be_ignored_disabled_and_temporary(debug):
    answers = debug(
        "b twice", "ignore 1 1", "tb 21", "r", "p v", "disable 1", "c", "info break", "enable", "c"
    )
    assert answers[4] == ["v = 101"]
    assert answers[6][0].startswith("Temporary breakpoint 2, invocation (2,0,0)")
    assert answers[7][1:] == ["1 breakpoint keep n 2 twice"]


def test_step_enters_a_call_and_next_and_finish_leave_it(debug):
    _, _, step, trace, finish, *nexts = debug(
        "tb 19 invocation 2", "r", "s", "bt", "finish", "next", "", "", "", ""
    )
    assert step == ["twice () at debugged.comp:8", "8 uint r = v * 2;"]
    assert trace[:2] == ["#0 twice () at debugged.comp:8", "#1 main () at debugged.comp:19"]
    assert finish[-1] == "Value returned is 200"
    assert [each[0].split()[0] for each in nexts] == ["17", "18", "19", "17", "21"]


def test_another_invocation_waits_with_its_own_values_and_can_be_stepped(debug):
    *_, states, sums, switch, step = debug(
        "tb 18 invocation 3 if k == 2", "r", "info invocations", "p/w sum", "invocation 1", "n"
    )
    assert states[:2] == [
        "invocation (0,0,0) to (2,0,0): waiting in main () at debugged.comp:17",
        "* invocation (3,0,0): active in main () at debugged.comp:18",
    ]
    assert sums[:3] == [
        "invocation (0,0,0): 0",
        "invocation (1,0,0): 200",
        "* invocation (2,0,0) to (3,0,0): 402",
    ]
    assert (switch[0], step) == ("[invocation (1,0,0), waiting]", ["21 dst[i] = sum + p.b;"])


def test_watchpoints_report_who_changed_buffers_shared_memory_and_locals(debug):
    *_, shared, first, second, device, _ = debug(
        "watch dst[6]",
        "tb 13 invocation 10",
        "r",
        "watch tile[5]",
        "watch sum",
        "c",
        "c",
        "c",
        "c",
        "d",
    )
    assert shared[1:5] == [
        "Watchpoint 3: tile[5], invocation (13,0,0)",
        "Old value = 0",
        "New value = 14",
        "Written at debugged.comp:14",
    ]
    assert first[1:4] == [
        "Watchpoint 4: sum, invocation (10,0,0)",
        "Old value = 0",
        "New value = 200",
    ]
    assert second[1:3] == ["Old value = 200", "New value = 402"]
    assert device[1:4] == [
        "Watchpoint 1: dst[6], invocation (6,0,0)",
        "Old value = 0",
        "New value = 395",
    ]


def test_a_watchpoint_on_a_local_ends_with_its_workgroup(debug):
    *_, end, table = debug("tb 21", "r", "watch sum", "c", "i b")
    assert end == ["Watchpoint 2 deleted, since sum is gone, invocation (0,0,0)"]
    assert table == ["No breakpoints or watchpoints."]


@pytest.mark.parametrize("flags", ["-g", "-gVS"])
def test_the_innermost_variable_of_a_name_is_the_one_in_scope(debug, flags):
    answers = debug(
        "tb 8 invocation 9",
        "tb 21 invocation 9",
        "r",
        "info args",
        "up",
        "p i",
        "c",
        "p i",
        flags=flags,
    )
    assert [answers[n] for n in (3, 5, 7)] == [["v = 100"], ["i = 100"], ["i = 9"]]


def test_debug_values_name_what_an_optimiser_left_of_variables(debug, tmp_path):
    plain, optimised = harness.compile_glsl(SOURCE, "-gVS", target="vulkan1.1"), tmp_path / "o.spv"
    subprocess.run(
        ["spirv-opt", "--eliminate-local-multi-store", plain, "-o", optimised], check=True
    )
    *_, total, place = debug("tb 21 invocation 7", "r", "p sum", "p &sum", shader=optimised)
    assert (total, place) == (["sum = 606"], ["& needs something in memory."])


def test_a_value_that_an_optimiser_dropped_is_not_made_up(debug, tmp_path):
    plain, optimised = harness.compile_glsl(SOURCE, "-gVS", target="vulkan1.1"), tmp_path / "o.spv"
    subprocess.run(["spirv-opt", "-O", plain, "-o", optimised], check=True)
    *_, (answer,) = debug("tb 21 invocation 7", "r", "p p.a.y", shader=optimised, bindings=[1])
    assert re.fullmatch("p.a.y = 7.0|No symbol .*|.* optimised out.", answer)


def test_without_source_it_speaks_of_ids_and_disassembly(debug):
    shader = harness.assemble(Path(__file__).parents[2] / "cli/profiled.spvasm")
    stripped = shader.with_suffix(".stripped.spv")
    subprocess.run(["spirv-opt", "--strip-debug", shader, "-o", stripped], check=True)
    _, stop, step, _, pointer, _, stored, listing = debug(
        "b %17 if %17 == 6",
        "r",
        "step",
        "ni 3",
        "p %21",
        "si",
        "p *%21",
        "list",
        shader=stripped,
        groups=16,
        bindings=[1],
    )
    assert stop[2:] == ["%17 = 6", "%1 () at block %16", "=> %18 = OpULessThan bool %17 40"]
    assert step == ["=> OpSelectionMerge %19 None"]
    assert (pointer, stored) == (["%21 = 0"], ["*%21 = 6"])
    assert "=> OpBranch %19" in listing


def test_list_goes_on_from_where_it_ended(debug):
    *_, first, second, back, named = debug("tb 8", "r", "l", "", "list -", "list 21,22")
    assert [each[0].split()[0] for each in (first, second, back)] == ["3", "13", "3"]
    assert "=> 8 uint r = v * 2;" in first
    assert named == ["21 dst[i] = sum + p.b;", "22 }"]


def test_mistakes_get_one_line_and_the_session_goes_on(debug):
    mistakes = {
        "print 1": 'The program is not being run. Use "run" or "start".',
        "frobnicate": 'Undefined command: "frobnicate". Try "help".',
        "de": 'Ambiguous command "de": delete, detach.',
        "delete 9": "No breakpoint number 9.",
        "break 3 if k ==": 'Expected a value at the end in "k ==".',
        "break invocation 1,2,3,4": '"1,2,3,4" has too many coordinates for one invocation.',
        "run fast": '"run" takes no argument.',
    }
    *answers, _, stop = debug(*mistakes, "break 14 if nothing", "run")
    assert answers == [[each] for each in mistakes.values()]
    assert stop[2].endswith('condition nothing: No symbol "nothing" in current context.')

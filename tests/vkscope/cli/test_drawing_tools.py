"""The profiler and the debugger, on a draw."""

import json

from tests import harness


def draw_half():
    """Covers 64 by 64 pixels, and discards all but the 20 columns on the left."""
    from tests.icd.drawing.canvas import COVER, Canvas, fragment
    from vkscope.cts_subset.harness import Device, Instance

    shader = fragment(
        "cut(); float sum = gl_FragCoord.x + gl_FragCoord.y; result = color * sum;",
        "void cut() { if (gl_FragCoord.x > 20) discard; }",
    )
    with Instance() as instance, Device(instance) as device:
        Canvas(device).draw(COVER, None, shader)


def test_a_fragment_that_is_discarded_in_a_call_counts_no_further(cli, tmp_path):
    cli("profile", "--json", "counts.json", *harness.python_command(draw_half))
    profile = json.loads((tmp_path / "counts.json").read_text())
    assert (profile["coverage"]["draws"], profile["coverage"]["dispatches"]) == (1, 0)
    fragment, vertex = profile["kernels"]
    assert [(x["stage"], x["invocations"]) for x in (fragment, vertex)] == [
        ("fragment", 64 * 64),
        ("vertex", 3),
    ]
    executed = {each["opcode"]: each["counts"]["executed"] for each in fragment["opcodes"]}
    found = [executed[name] for name in ("OpFunctionCall", "OpKill", "OpFAdd")]
    assert found == [64 * 64, 44 * 64, 20 * 64]


def test_the_debugger_stops_at_a_vertex_and_at_a_pixel(cli, tmp_path):
    script = "break vertex 1; break pixel 5,9; run; print position; continue; print gl_FragCoord.xy"
    script += "; watch result; continue; print sum"
    (tmp_path / "script").write_text(script.replace("; ", "\n"))
    lines = cli("debug", "-x", "script", *harness.python_command(draw_half)).stderr.splitlines()
    assert {
        "Breakpoint 1, vertex 1 of instance 0",
        "position = {3.0, -1.0, 0.5, 1.0}",
        "Breakpoint 2, pixel (5,9)",
        "gl_FragCoord.xy = {5.5, 9.5}",
        "New value = {15.0, 15.0, 15.0, 15.0}",
        "sum = 15.0",
    } - set(lines) == set()

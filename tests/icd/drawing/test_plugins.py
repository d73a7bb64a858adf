"""Plugins see, and can change, both stages of a draw."""

import json
from pathlib import Path

from tests import harness
from tests.icd.drawing.canvas import COVER, Canvas, fragment
from vkscope.cts_subset.harness import Device, Instance

SHADER = fragment(
    "leave(); result = abs(color + dFdx(color));",
    "void leave() { if (gl_FragCoord.x < 1) discard; }",
)


def draw_three_pixels():
    with Instance() as instance, Device(instance) as device:
        print(Canvas(device).draw(COVER, None, SHADER, scissor=(0, 0, 3, 1)).read()[0, :4].tolist())


def test_a_plugin_follows_vertices_and_fragments_and_changes_a_pixel():
    plugin = Path(__file__).with_name("stages_plugin.py")
    done = harness.run_python(draw_three_pixels, VKSCOPE_PLUGINS=plugin)
    seen, pixels = map(json.loads, done.stdout.splitlines())
    assert done.stderr == ""
    assert pixels == [[0] * 4, [255, 0, 0, 255], [255] * 4, [0] * 4]
    assert seen == {
        "dispatches": [["vkCmdDraw", f"{x} shader of pipeline 1"] for x in ("vertex", "fragment")],
        "complete": [
            *(f"vertex {n} of instance 0" for n in range(3)),
            "pixel (1,0)",
            "pixel (2,0)",
        ],
        "discarded": ["pixel (0,0)", "pixel (0,1)"],
        "helpers": ["pixel (1,1)", "pixel (3,0)", "pixel (2,1)", "pixel (3,1)"],
    }

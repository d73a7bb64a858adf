"""Data races among the fragments or the vertices of one draw."""

import numpy as np

from tests.icd.drawing.canvas import COVER, SIZE, Canvas, fragment
from tests.vkscope.tools.check import scenes
from vkscope.cts_subset.harness import Buffer

WORDS = """layout(binding = 0) buffer Words { uint words[]; };
#define X uint(gl_FragCoord.x)
#define Y uint(gl_FragCoord.y)
"""
VERTEX = """\
layout(location = 0) in vec4 position;
layout(location = 0) out vec4 color;
layout(binding = 0) buffer Words { uint words[]; };
void main() { gl_Position = color = position; %s }"""


def draw(right, wrong, *, in_vertices=False, **state):
    @scenes.scene(
        "data-race", "words", "fragmentStoresAndAtomics", "vertexPipelineStoresAndAtomics"
    )
    def run(device, bug):
        body, words = wrong if bug else right, Buffer(device, np.zeros(SIZE**2, np.uint32))
        shaders = {"vertex": VERTEX % body} if in_vertices else {"shader": fragment(body, WORDS)}
        Canvas(device).draw(COVER, bindings={0: words.descriptor()}, **shaders, **state)

    return run


counter = draw("atomicAdd(words[0], 1); words[1] = 1;", "words[0]++;")
row_for_a_pixel = draw(f"words[Y * {SIZE} + X] += X;", "words[Y] = X;")
helpers_do_not_count = draw(
    "if (Y == 0) result = dFdx(vec4(words[X / 2]++));",
    "if (Y < 2) result = dFdx(vec4(words[0]++));",
    scissor=(0, 0, 1, 2),
)
vertices = draw("words[gl_VertexIndex] = 1;", "words[0] = gl_VertexIndex + 1;", in_vertices=True)

SCENES, results, test_a_mistake_and_its_twin = scenes.tests(globals())


def test_a_report_names_the_pixel(results):
    first, *_ = results["counter"][1]
    assert first["locations"][0]["actor"].startswith("pixel (")
    assert "barrier" not in first["advice"]

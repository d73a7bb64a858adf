"""Vertex and fragment shaders that loop, which are compiled."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests import harness
from tests.icd.drawing.canvas import COVER, SIZE, Canvas, fragment
from vkscope.cts_subset.harness import Buffer, Device, Image, Instance, vk

ROWS, COLUMNS = np.mgrid[:SIZE, :SIZE]
TEXELS = np.arange(SIZE * SIZE, dtype=np.uint32).reshape(SIZE, SIZE)
RESOURCES = """
    layout(binding = 0) buffer Words { uint words[]; };
    layout(binding = 1, r32ui) uniform uimage2D source;
    layout(binding = 2, r32ui) uniform uimage2D copy;
"""
COPYING_VERTEX = f"""{RESOURCES}
    layout(location = 0) in vec4 position;
    layout(location = 0) out vec4 color;
    void main() {{
        for (int y = gl_VertexIndex; y < {SIZE}; y += 3)
            for (int x = 0; x < {SIZE}; x++)
                imageStore(copy, ivec2(x, y), imageLoad(source, ivec2(x, y)));
        atomicAdd(words[0], 1u);
        gl_Position = position;
        color = vec4(0.25);
    }}
"""
SUMMING = """
    ivec2 pixel = ivec2(gl_FragCoord.xy);
    if (pixel.x == 7 || gl_FrontFacing) discard;
    uint sum = 0u;
    for (int x = 0; x <= pixel.x; x++) sum += imageLoad(source, ivec2(x, pixel.y)).x;
    atomicAdd(words[1], 1u);
    result = vec4(float(sum) + color.x);
"""
DEMOTING = """
    if (gl_FragCoord.x < 8) demote;
    result = vec4(0);
    for (int x = 0; x < int(gl_FragCoord.x); x++) result += helperInvocationEXT() ? 0 : 1;
"""
FEATURES = "fragmentStoresAndAtomics", "vertexPipelineStoresAndAtomics"


def draw_with_loops(compiled):
    from vkscope.runtime.engines.choice import census

    with Instance() as instance, Device(instance, *FEATURES) as device:
        words = Buffer(device, np.zeros(2, np.uint32))
        usage = vk.VK_IMAGE_USAGE_STORAGE_BIT
        source, copy = (Image(device, "R32_UINT", (SIZE, SIZE), usage) for _ in range(2))
        source.write(TEXELS)
        canvas = Canvas(device, "R32_SFLOAT").draw(
            COVER,
            shader=fragment(SUMMING, RESOURCES),
            vertex=COPYING_VERTEX,
            bindings={0: words.descriptor(), 1: source.descriptor(), 2: copy.descriptor()},
        )
        sums = np.where(COLUMNS == 7, 0, TEXELS.cumsum(axis=1) + 0.25)
        assert_array_equal(canvas.read(np.float32, 1), sums)
        assert_array_equal(copy.read(np.uint32, 1), TEXELS)
        assert list(words.read()) == [3, SIZE * (SIZE - 1)]
        assert census["native"] == compiled


@pytest.mark.parametrize(("engine", "compiled"), [("native", 2), ("interpreter", 0)])
def test_each_invocation_runs_once_with_its_own_inputs(engine, compiled):
    assert harness.run_python(draw_with_loops, compiled, VKSCOPE_ENGINE=engine).stderr == ""


@harness.hosted("shaderDemoteToHelperInvocation", VKSCOPE_ENGINE="native")
def test_a_shader_whose_inputs_change_as_it_runs_is_interpreted(device):
    from vkscope.runtime.engines.choice import census

    shader = fragment(DEMOTING, "#extension GL_EXT_demote_to_helper_invocation : require")
    drawn = Canvas(device, "R32_SFLOAT").draw(COVER, shader=shader).read(np.float32, 1)
    assert_array_equal(drawn, np.where(COLUMNS < 8, 0, COLUMNS))
    assert not census["native"]


def draw_without_end():
    shader = fragment("float x = 0; while (x < color.x) x *= 2; result = vec4(x);")
    with Instance() as instance, Device(instance) as device, pytest.raises(vk.VkErrorDeviceLost):
        Canvas(device).draw(COVER, shader=shader)


def test_the_timeout_stops_a_compiled_shader_and_counts_in_vertices():
    said = harness.run_python(draw_without_end, VKSCOPE_ENGINE="native", VKSCOPE_TIMEOUT=0.2).stderr
    assert "with 0 of 3 vertices done; it was looping at" in said

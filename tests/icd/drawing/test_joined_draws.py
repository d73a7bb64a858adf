"""Draws that continue one another run as one, and nothing shows it."""

import numpy as np
from numpy.testing import assert_array_equal

from tests import harness
from tests.icd.drawing.canvas import SIZE, Canvas, at_pixels
from vkscope.cts_subset.harness import Buffer, ffi, vk
from vkscope.cts_subset.harness.graphics import bind_indices

ADD = {"blendEnable": True, "dstColorBlendFactor": "one"}
# Triangle n covers pixel n of the first row, and no other.
TRIANGLES = at_pixels([(n + x, y) for n in range(SIZE) for x, y in ((0, 0), (1.25, 0), (0, 1.25))])


def first_row(device, record, value="1", **state):
    vertex = f"""
        layout(push_constant) uniform Pushed {{ float pushed; }};
        layout(location = 0) in vec4 position;
        layout(location = 0) out vec4 color;
        void main() {{ gl_Position = position; color = vec4({value}); }}
    """
    canvas = Canvas(device, "R32_SFLOAT")
    pipeline = canvas.pipeline(TRIANGLES, vertex=vertex, push_size=4, **ADD, **state)
    with device.execute() as commands, canvas.framebuffer.render(commands):
        pipeline.bind(commands)
        record(commands, pipeline)
    return canvas.read(np.float32, 1)[0]


def draws(*calls):
    return lambda commands, _: [vk.vkCmdDraw(commands, *call) for call in calls]


@harness.hosted()
def test_a_list_that_is_drawn_piece_by_piece_is_rasterised_once(device):
    from vkscope.runtime.graphics.drawing import Drawing

    counts, draw = [], Drawing.draw
    Drawing.draw = lambda drawing, call: counts.append(call.count) or draw(drawing, call)
    assert_array_equal(first_row(device, draws(*[(3, 1, 3 * n, 0) for n in range(SIZE)])), 1)
    indices = Buffer(device, np.arange(3 * SIZE, dtype=np.uint16))

    def indexed(commands, _):
        bind_indices(commands, indices, 2)
        for first, offset in ((0, 0), (3, 0), (6, 3)):
            vk.vkCmdDrawIndexed(commands, 3, 1, first, offset, 0)

    assert list(first_row(device, indexed)[:5]) == [1, 1, 0, 1, 0]
    assert counts == [3 * SIZE, 6, 3]


@harness.hosted("shaderDrawParameters")
def test_each_draw_keeps_what_is_its_own(device):
    def row(*arguments, **state):
        return list(first_row(device, *arguments, **state)[:3])

    def pushing(commands, pipeline):
        for n in range(2):
            value = ffi.from_buffer(np.float32([5 + n]))
            vk.vkCmdPushConstants(commands, pipeline.layout, vk.VK_SHADER_STAGE_ALL, 0, 4, value)
            vk.vkCmdDraw(commands, 3, 1, 3 * n, 0)

    def cutting(commands, _):
        for n in range(2):
            area = vk.VkRect2D(offset=(n, 0), extent=(1, 1))
            vk.vkCmdSetScissor(commands, 0, 1, area)
            vk.vkCmdDraw(commands, 3, 1, 3 * n, 0)

    consecutive = draws((3, 1, 0, 0), (3, 1, 3, 0))
    assert row(pushing, "pushed") == [5, 6, 0]
    assert row(cutting, dynamic=["scissor"]) == [1, 1, 0]
    assert row(consecutive, "1 + gl_BaseVertex") == [1, 4, 0]
    assert row(consecutive, topology="triangle_strip") == [1, 1, 0]
    assert row(draws((3, 1, 0, 1), (3, 1, 3, 2)), "gl_InstanceIndex") == [1, 2, 0]
    assert row(draws((3, 1, 0, 0), (3, 2, 3, 0))) == [1, 2, 0]
    assert row(draws((3, 1, 0, 0), (3, 1, 6, 0))) == [1, 0, 1]
    assert row(draws((4, 1, 0, 0), (2, 1, 4, 0))) == [1, 0, 0]

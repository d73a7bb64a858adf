"""What the specification decides exactly, where lavapipe is free to differ or once did."""

from fractions import Fraction
from itertools import pairwise, product

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from tests import harness
from tests.icd.drawing.canvas import COVER, SIZE, VERTEX, Canvas, at_pixels, fragment
from tests.icd.refusals import refused
from vkscope.cts_subset.harness import Attribute, Buffer, Framebuffer, Image, Subpass, ffi, vk
from vkscope.cts_subset.harness.graphics import bind_indices

ADD = {"blendEnable": True, "dstColorBlendFactor": "one"}
WORDS = "layout(binding = 0) buffer Words { uint words[]; };"
ROWS, COLUMNS = np.mgrid[:SIZE, :SIZE]


def counts(device, points, **state):
    """How many primitives cover each pixel."""
    canvas = Canvas(device, "R32_SFLOAT").draw(at_pixels(points), **ADD, **state)
    return canvas.read(np.float32, 1)


@harness.hosted()
def test_triangles_that_share_edges_cover_each_pixel_once(device):
    """The corners lie on pixel centres and edges, where the top-left rule has to decide."""
    grid = np.stack(np.meshgrid(*[np.arange(-8, 80, 8.0)] * 2), axis=-1)
    grid += np.random.default_rng(1).integers(-3, 4, grid.shape) / 2
    a, b, c, d = grid[:-1, :-1], grid[:-1, 1:], grid[1:, :-1], grid[1:, 1:]
    assert (counts(device, np.stack([a, b, c, b, c, d], axis=2).reshape(-1, 2)) == 1).all()
    square = [(0.5, 0.5), (2.5, 0.5), (0.5, 2.5), (2.5, 2.5)]
    assert_array_equal(
        counts(device, square, topology="triangle_strip"), (ROWS < 2) & (COLUMNS < 2)
    )


def exits_diamond(start, end, centre):
    """The diamond-exit rule, in exact numbers, with the specification's perturbation."""
    tiny = Fraction(1, 10**6)
    (x0, y0), (x1, y1) = (
        (Fraction(x) - tiny - Fraction(centre[0]), Fraction(y) - tiny**2 - Fraction(centre[1]))
        for x, y in (start, end)
    )
    kinks = [a / (a - b) for a, b in ((x0, x1), (y0, y1)) if a * b < 0]
    distances = [abs(x0 + t * (x1 - x0)) + abs(y0 + t * (y1 - y0)) for t in (0, *kinks, 1)]
    return min(distances) < 0.5 <= distances[-1]


@harness.hosted()
def test_lines_follow_the_diamond_exit_rule(device):
    points = (np.random.default_rng(2).integers(32, 288, (16, 2)) * 2 + 1) / 32
    points[1::2] += 1 / 64
    expected = np.zeros((SIZE, SIZE))
    for (start, end), y, x in product(pairwise(points), range(20), range(20)):
        expected[y, x] += exits_diamond(start, end, (x + 0.5, y + 0.5))
    assert_array_equal(counts(device, points, topology="line_strip"), expected)


@harness.hosted("wideLines", "fillModeNonSolid")
def test_wide_lines_and_polygon_modes(device):
    wide = counts(device, [(4.5, 10.5), (20.5, 10.5)], topology="line_list", lineWidth=3)
    assert_array_equal(wide, (abs(ROWS - 10) <= 1) & (COLUMNS >= 4) & (COLUMNS < 20))
    corners = [(4.5, 4.5), (20.5, 4.5), (4.5, 20.5)]
    outline = counts(device, [*corners, corners[0]], topology="line_strip")
    assert_array_equal(counts(device, corners, polygonMode="line"), outline)
    assert not counts(device, corners, polygonMode="line", cullMode=2).any()
    assert counts(device, corners, polygonMode="point")[[4, 4, 20], [4, 20, 4]].all()


@harness.hosted("sampleRateShading")
def test_inputs_are_interpolated_where_the_shader_asks(device):
    """The colour is the position in the framebuffer, so it says where it was interpolated."""
    corners = [(0, 0), (128, 0), (0, 128)]
    places = {
        ("", "interpolateAtSample(color, 2)"): (0.125, 0.625),
        ("", "interpolateAtOffset(color, vec2(0.25, -0.375))"): (0.75, 0.125),
        ("sample", "color * (gl_SampleID == 1 ? 4 : 0)"): (0.875, 0.375),
        ("sample", "gl_FragCoord * (gl_SamplePosition.y > 0.8 ? 4 : 0)"): (0.625, 0.875),
    }
    for (qualifier, expression), place in places.items():
        canvas = Canvas(device, "R32G32_SFLOAT", samples=4)
        shader = fragment(f"result = {expression};", qualifier=qualifier)
        canvas.draw(at_pixels(corners), np.tile(corners, 2), shader)
        assert_allclose(canvas.read(np.float32, 2), np.dstack([COLUMNS, ROWS]) + place, atol=1e-4)
    # Of column 8, only the sample at x = 0.125 is covered.
    corners = [(8.25, -64), (8.25, 128), (-128, 32)]
    canvas = Canvas(device, "R32G32_SFLOAT", samples=4)
    canvas.draw(
        at_pixels(corners), np.tile(corners, 2), fragment("result = color;", "", "centroid")
    )
    assert_allclose(canvas.read(np.float32, 2)[5, 7:9], [(7.5, 5.5), (8.125 / 4, 5.625 / 4)], 1e-5)


@harness.hosted("fragmentStoresAndAtomics", "shaderDemoteToHelperInvocation")
def test_helpers_give_derivatives_and_have_no_side_effects(device):
    body = """
        if (gl_FragCoord.x < 1) demote;
        atomicAdd(words[0], 1);
        words[1 + int(gl_FragCoord.y)] = 7;
        result = vec4(dFdx(gl_FragCoord.x * 3));
    """
    shader = fragment(body, f"#extension GL_EXT_demote_to_helper_invocation : require\n{WORDS}")
    words = Buffer(device, np.zeros(5, np.uint32))
    canvas = Canvas(device, "R32_SFLOAT")
    canvas.draw(COVER, None, shader, scissor=(0, 0, 3, 3), bindings={0: words.descriptor()})
    assert words.read().tolist() == [6, 7, 7, 7, 0]
    assert_array_equal(canvas.read(np.float32, 1), 3 * ((ROWS < 3) & np.isin(COLUMNS, (1, 2))))


@harness.hosted("fragmentStoresAndAtomics", "depthBounds")
def test_a_shader_with_side_effects_is_tested_early_only_if_it_asks(device):
    for mode, invocations in (("", SIZE**2), ("layout(early_fragment_tests) in;", 0)):
        words = Buffer(device, np.zeros(1, np.uint32))
        shader = fragment("atomicAdd(words[0], 1); result = color;", mode + WORDS)
        bounds = {"depthBoundsTestEnable": True, "minDepthBounds": 0.8, "maxDepthBounds": 0.9}
        canvas = Canvas(device, depth="D24_UNORM_S8_UINT")
        canvas.draw(COVER, None, shader, bindings={0: words.descriptor()}, **bounds)
        assert (words.read()[0], canvas.read().any()) == (invocations, False)


@harness.hosted("occlusionQueryPrecise")
def test_an_occlusion_query_counts_the_samples_that_pass(device):
    pool = device.create("QueryPool", queryType=vk.VK_QUERY_TYPE_OCCLUSION, queryCount=1)
    with device.execute() as commands:
        vk.vkCmdResetQueryPool(commands, pool, 0, 1)

    def record(commands):
        vk.vkCmdDraw(commands, 3, 1, 0, 0)
        vk.vkCmdBeginQuery(commands, pool, 0, vk.VK_QUERY_CONTROL_PRECISE_BIT)
        vk.vkCmdDraw(commands, 3, 2, 0, 0)
        vk.vkCmdEndQuery(commands, pool, 0)

    shader = fragment("if (gl_FragCoord.x > 10) discard; result = vec4(0.5);")
    Canvas(device, samples=4).draw(COVER, None, shader, record=record, alphaToCoverageEnable=True)
    count = ffi.new("uint32_t *")
    vk.vkGetQueryPoolResults(device.handle, pool, 0, 1, 4, count, 4, 0)
    assert count[0] == 2 * 10 * SIZE * 2


@harness.hosted(
    *("vertexPipelineStoresAndAtomics", "shaderDrawParameters", "drawIndirectCount"),
    *("multiDrawIndirect", "drawIndirectFirstInstance", "indexTypeUint8", "robustBufferAccess2"),
)
def test_indirect_draws_fetch_by_vertex_and_by_instance(device):
    vertex = f"""{WORDS}
        layout(location = 0) in ivec4 each;
        layout(location = 1) in vec4 shared_by_instance;
        void main() {{
            int[] row = {{gl_VertexIndex, gl_InstanceIndex, gl_BaseVertex, gl_BaseInstance,
                gl_DrawID, each.x, each.w, int(round(shared_by_instance.r * 255))}};
            uint start = 1 + atomicAdd(words[0], 8);
            for (int i = 0; i < 8; i++) words[start + i] = row[i];
        }}"""
    words, indices = Buffer(device, np.zeros(64, np.int32)), Buffer(device, np.uint8([0, 2, 200]))
    calls = Buffer(device, np.int32([[1, 2, 1, -1, 1, 0], [1, 1, 2, 0, 0, 0], [3, 1, 0, 0, 0, 0]]))
    count = Buffer(device, np.uint32([2]))
    attributes = {
        0: Attribute(Buffer(device, np.int16([0, 5, 0, 0, -7, 0])), "R16_SINT", 6, 2),
        1: Attribute(Buffer(device, np.uint8(range(12))), "B8G8R8A8_UNORM", 4, per_instance=True),
    }

    def record(commands):
        bind_indices(commands, indices, 1)
        vk.vkCmdDrawIndexedIndirectCount(commands, calls.handle, 0, count.handle, 0, 3, 24)

    state = {"attributes": attributes, "bindings": {0: words.descriptor()}, "record": record}
    Canvas(device).draw(
        COVER, None, None, vertex, topology="point_list", rasterizerDiscardEnable=True, **state
    )
    assert words.read()[0] == 24
    assert sorted(words.read()[1:25].reshape(3, 8).tolist()) == [
        [1, 1, -1, 1, 0, -7, 1, 6],
        [1, 2, -1, 1, 0, -7, 1, 10],
        [200, 0, 0, 0, 1, 0, 1, 2],  # past the end of its buffer
    ]


@harness.hosted()
def test_indices_beyond_their_buffer_are_zero(device):
    indices = Buffer(device, np.uint32([1, 2]))

    def record(commands):
        bind_indices(commands, indices, 4)
        vk.vkCmdDrawIndexed(commands, 3, 1, 0, 0, 0)
        vk.vkCmdDrawIndexed(commands, 3, 1, 7, 0, 0)

    assert Canvas(device).draw(COVER, record=record).read().all()


@harness.hosted()
def test_blend_factors_are_clamped_for_a_signed_normalised_attachment(device):
    canvas = Canvas(device, "R8G8B8A8_SNORM", clear=(40 / 127,) * 4)
    factors = {"srcColorBlendFactor": "zero", "dstColorBlendFactor": "one_minus_src_color"}
    canvas.draw(COVER, -np.ones_like(COVER), blendEnable=True, **factors)
    assert (canvas.read(np.int8)[..., :3] == 40).all()


@harness.hosted("multiview")
def test_each_view_has_its_own_layer_of_an_input_attachment(device):
    usage = vk.VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT | vk.VK_IMAGE_USAGE_INPUT_ATTACHMENT_BIT
    images = [Image(device, "R32_SFLOAT", (SIZE, SIZE), usage, layers=3) for _ in range(2)]
    images[1].write(np.full((3, SIZE, SIZE), -1, np.float32))
    subpasses = Subpass([0], view_mask=5), Subpass([1], inputs=[0], view_mask=5)
    canvas = Canvas(device)
    canvas.framebuffer = Framebuffer(images, *subpasses)
    views = "#extension GL_EXT_multiview : require\n"
    vertex = views + VERTEX.replace("= given;", "= vec4(100 * gl_ViewIndex);")
    first = canvas.pipeline(COVER, None, fragment("result = color + gl_FragCoord;"), vertex)
    declared = "layout(binding = 0, input_attachment_index = 0) uniform subpassInput first;"
    reading = fragment("result = subpassLoad(first) * (2 + gl_ViewIndex);", views + declared)
    bindings = {0: images[0].descriptor("input")}
    second = canvas.pipeline(COVER, None, reading, bindings=bindings, subpass=1)
    with device.execute() as commands, canvas.framebuffer.render(commands):
        for pipeline in (first, second):
            if pipeline is second:
                vk.vkCmdNextSubpass(commands, 0)
            pipeline.bind(commands)
            vk.vkCmdDraw(commands, 3, 1, 0, 0)
    expected = [(COLUMNS + 0.5) * 2, np.full_like(COLUMNS, -1), (COLUMNS + 200.5) * 4]
    assert_array_equal(images[1].read(np.float32), expected)


@harness.hosted()
def test_positions_that_are_not_numbers_draw_nothing_and_huge_ones_are_clipped(device):
    odd = np.float32([np.nan, np.inf, -np.inf, 0, 1e-40, 3e38, -3e38, 1, -1])
    positions = np.random.default_rng(3).choice(odd, (600, 4))
    for topology in ("point_list", "line_list", "triangle_list"):
        Canvas(device).draw(positions, topology=topology)
    assert not Canvas(device).draw(COVER * np.float32([[1], [1], [np.nan]])).read().any()
    huge = np.float32([[-1, -1, 0, 1], [1, -1, 0, 1], [0, 1, 0, 1]]) * [1e6, 1e6, 1, 1]
    assert Canvas(device).draw(huge).read().all()


@harness.hosted()
def test_mistakes_are_refused_in_one_line(device):
    canvas = Canvas(device)
    with refused("ADJACENCY is not supported", result="VkErrorFeatureNotPresent"):
        canvas.pipeline(COVER, topology="line_list_with_adjacency")
    with refused("location 40 is beyond the limit of 32"):
        canvas.pipeline(COVER, vertex=VERTEX.replace("0) out", "40) out"))
    plain, dynamic = canvas.pipeline(COVER), canvas.pipeline(COVER, dynamic=["viewport"])
    for phrase, pipeline in {"outside a render pass": plain, "no viewport is set": dynamic}.items():
        with refused(phrase), device.record() as commands:
            pipeline.bind(commands)
            vk.vkCmdDraw(commands, 3, 1, 0, 0)
    with refused("no index buffer is bound"), device.record() as commands:
        plain.bind(commands)
        vk.vkCmdDrawIndexed(commands, 3, 1, 0, 0, 0)

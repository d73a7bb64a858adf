"""Undefined values and NaNs that leave a vertex or a fragment shader."""

from tests.icd.drawing.canvas import COVER, Canvas, fragment
from tests.vkscope.tools.check import scenes

VERTEX = """\
layout(location = 0) in vec4 position;
layout(location = 0) out vec4 color;
void main() { gl_Position = color = position; %s }"""
OUTPUT = "reaches the shader's output"


def draw(kind, message, right, wrong, *requirements, in_vertices=False, **state):
    @scenes.scene(kind, message, *requirements)
    def run(device, bug):
        body = wrong if bug else right
        shaders = {"vertex": VERTEX % body} if in_vertices else {"shader": fragment(body)}
        Canvas(device).draw(COVER, **shaders, **state)

    return run


unset_sum = draw(
    "uninitialized",
    f"from sum {OUTPUT}",
    "float sum = 0; sum += color.r; result = vec4(sum);",
    "float sum; sum += color.r; result = vec4(sum);",
)
unwanted_components_are_free = draw(
    "uninitialized",
    f"from alpha {OUTPUT}",
    "float alpha; result.r = 1; result.a = alpha;",
    "float alpha; result.r = 1; result.a = 1 - alpha;",
)
overwritten_before_the_end = draw(
    "undefined-result",
    f"pow .* {OUTPUT}",
    "result = vec4(pow(-color.r, 2)); result = color;",
    "result = color; result.g = pow(-color.r, 2);",
)
discarded_fragments_do_not_count = draw(
    "undefined-result",
    f"square root .* {OUTPUT}",
    "result = vec4(sqrt(gl_FragCoord.x - 9)); if (gl_FragCoord.x < 9) discard;",
    "result = vec4(sqrt(gl_FragCoord.x - 9)); if (gl_FragCoord.x < 8) discard;",
)
helpers_do_not_count = draw(
    "undefined-result",
    f"square root .* {OUTPUT}",
    "result = dFdx(color) + sqrt(1 - gl_FragCoord.x);",
    "result = dFdx(color) + sqrt(-gl_FragCoord.x);",
    scissor=(0, 0, 1, 1),
)
position_but_not_a_varying = draw(
    "uninitialized",
    f"from scale {OUTPUT}",
    "float scale; color *= scale;",
    "float scale; gl_Position.xy *= scale;",
    in_vertices=True,
)
nan_in_a_colour = draw(
    "not-finite",
    "a NaN that OpFDiv",
    "float x = gl_FragCoord.x - 1.5; result = dFdx(color) + x / x;",
    "float x = gl_FragCoord.x - 0.5; result = dFdx(color) + x / x;",
    scissor=(0, 0, 1, 1),
)
nan_in_a_varying = draw(
    "not-finite",
    "a NaN that .*Normalize",
    "color.xy = normalize(vec2(gl_VertexIndex + 1));",
    "color.xy = normalize(vec2(gl_VertexIndex));",
    in_vertices=True,
)

SCENES, results, test_a_mistake_and_its_twin = scenes.tests(globals(), {"not_finite": True})


def test_the_store_to_the_output_is_blamed(results):
    (finding,) = results["overwritten_before_the_end"][1]
    assert finding["locations"][0]["role"] == "use"
    assert "OpStore" in finding["locations"][0]["text"]

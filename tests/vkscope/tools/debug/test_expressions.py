import numpy as np
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests import harness

# At the last line of debugged.comp, in invocation 10.
VALUES = {
    "p": "{a = {0.1, 10.0}, b = -7}",
    "p.a.yx * 2 + 1": "{21.0, 1.2}",
    "p.a.x == 0.1": "true",
    "p.b / 2": "-3",
    "p.b + i": "3",
    "i - 11": "4294967295",
    "1 + 2 * 3 << 1 | 1": "15",
    "i %4": "2",
    "010 + 0x10u + 0": "24",
    "tile": "{9, 10, 11, 12, 13, 14, 15, 16}",
    "tile[src[i] - 8]": "11",
    "src[i]@3": "{10, 11, 12}",
    "dst": "{0 <repeats 16 times>}",
    "Source.src[3]": "3",
    "&dst[3] - &dst[1]": "8",
    "gl_LocalInvocationID == uvec3(2, 0, 0)": "true",
    "gl_WorkGroupID.x * gl_WorkGroupSize.x": "8",
    "i > 100 && src[i + 100] > 0": "false",
    "any(isnan(p.a / 0.0 * 0.0))": "true",
    "max(float(i) / 4, 1.5)": "2.5",
    "floatBitsToUint(1.0) == 0x3F800000u": "true",
}
ERRORS = {
    "src[16]": "Index 16 is out of bounds: the length is 16.",
    "tile[-1]": "Index -1 is out of bounds: the length is 8.",
    "src[15]@2": "Byte 67 is outside Source, which has 64.",
    "p.c": 'There is no member "c", only a, b.',
    "p + 1": "That is not a number or a vector: pick a member or an element.",
    "i / 0": "Division by zero.",
    "p.a << 1": 'The operands in "p.a << 1" do not fit their operation.',
    "i = 3": 'Expected an operator at "=" in "i = 3".',
    "r": 'No symbol "r" in current context.',
    "%9999": "%9999 has no value here.",
}
STOP = "tbreak 21 invocation 10", "run"


def test_expressions_follow_glsl(debug):
    answers = debug(*STOP, *(f"print {each}" for each in VALUES))[2:]
    assert answers == [[f"{expression} = {value}"] for expression, value in VALUES.items()]


def test_a_bad_expression_says_what_is_wrong(debug):
    answers = debug(*STOP, *(f"print {each}" for each in ERRORS))[2:]
    assert answers == [[each] for each in ERRORS.values()]


def test_formats_show_a_scalars_bits(debug):
    answers = debug(*STOP, "p/x p", "p/t i", "p/d i - 11", "whatis p.a")[2:]
    assert [line.partition(" = ")[2] for (line,) in answers] == [
        "{a = {0x3dcccccd, 0x41200000}, b = 0xfffffff9}",
        "1010",
        "-1",
        "float32x2 (private)",
    ]


ADDRESSES = """#version 460
    #extension GL_EXT_buffer_reference : require
    layout(local_size_x = 4) in;
    layout(buffer_reference) buffer Row { uint first; uint rest[]; };
    layout(push_constant) uniform Push { Row even, odd, stray; };
    void main() {
        Row row = gl_LocalInvocationID.x % 2 == 0 ? even : odd;
        atomicAdd(odd.rest[1], row.first);
    }"""


def test_device_addresses_are_followed(debug):
    push = {"even": np.uint32([1, 2, 3]), "odd": np.uint32([10, 20, 30, 40]), "stray": 0x1000}
    looks = "*row", "even.rest[1]", "odd.rest[0]@2", "even.rest[2]", "stray.first"
    commands = "break 8 if row.first == 10", "run", *(f"print {each}" for each in looks)
    shader = harness.compile_glsl(ADDRESSES, "-g")
    answers = debug(
        *commands, "watch odd.rest[1]", "continue", shader=shader, groups=1, bindings=(), push=push
    )
    assert "Breakpoint 1, invocation (1,0,0) and 1 more" in answers[1]
    assert answers[2:7] == [
        ["*row = {first = 10, rest = {20, 30, 40}}"],
        ["even.rest[1] = 3"],
        ["odd.rest[0]@2 = {20, 30}"],
        ["Index 2 is out of bounds: the length is 2."],
        ["Cannot access memory at address 0x1000."],
    ]
    assert "New value = 52" in answers[8]


def extended(inner):
    forms = "{}[{}]|({}+{})|{}@{}|({}/{})|({}&&{})|({}=={})|min({},{})|vec2({},{})|{}>>{}"
    forms += "|{}.x|{}.a|{}.xy|-{}|&{}|~{}|length({})|any({})|uint({})"
    return st.builds(str.format, st.sampled_from(forms.split("|")), inner, inner)


LEAVES = st.sampled_from(
    ["p", "i", "tile", "dst", "Source", "0", "2", "1.5", "true", "%1", "9" * 25]
)


@settings(max_examples=10, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.recursive(LEAVES, extended, max_leaves=4), min_size=30, max_size=30))
def test_any_expression_gets_one_line(debug, expressions):
    answers = debug(*STOP, *(f"print {each}" for each in expressions))[2:]
    assert [len(each) for each in answers] == [1] * len(expressions)

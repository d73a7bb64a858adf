"""GLSL.std.450 at the edges of its operands."""

import numpy as np
from numpy.testing import assert_array_max_ulp

from tests.runtime import shaders

LENGTHS = """#version 460
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
layout(binding = 0) buffer Given { f16vec4 given[]; };
layout(binding = 1) buffer Lengths { f16vec2 lengths[]; };
layout(binding = 2) buffer Directions { f16vec4 directions[]; };
void main() {
    uint i = gl_GlobalInvocationID.x;
    lengths[i] = f16vec2(length(given[i]), distance(given[i], given[i].yzwx));
    directions[i] = normalize(given[i]);
}
"""


@shaders.every_way
def test_lengths_of_halves_are_accurate_at_every_magnitude(settings):
    scales = 2.0 ** np.arange(-13, 14)[:, None]
    given = np.float16(np.random.default_rng(1).uniform(-1, 1, (len(scales), 4)) * scales)
    lengths, directions = np.zeros((len(given), 2), np.float16), np.zeros_like(given)
    arrays = (each.reshape(-1) for each in (given, lengths, directions))
    shaders.dispatch(shaders.glsl(LENGTHS), *arrays, settings=settings, groups=len(given))
    exact = np.float64(given)
    expected = np.linalg.norm([exact, exact - np.roll(exact, -1, axis=1)], axis=-1).T
    assert_array_max_ulp(lengths, np.float16(expected))
    assert_array_max_ulp(directions, np.float16(exact / expected[:, :1]))


SIGNS = """#version 460
layout(binding = 0) buffer Values { float values[]; };
void main() { values[gl_GlobalInvocationID.x] = sign(values[gl_GlobalInvocationID.x]); }
"""


@shaders.every_way
def test_the_sign_of_every_float_is_a_sign(settings):
    values = np.float32([np.nan, -np.nan, 0.0, -0.0, np.inf, -np.inf, 1e-45, -2.5])
    shaders.dispatch(shaders.glsl(SIGNS), values, settings=settings, groups=len(values))
    assert values.tobytes() == np.float32([0.0, 0.0, 0.0, -0.0, 1, -1, 1, -1]).tobytes()

"""A damaged module is refused in one line at creation, or else runs without harm.

MUTATIONS=100000 in the environment tries more of them.
"""

import os
import random

import numpy as np
import pytest

from tests import harness
from tests.runtime import shaders
from tests.runtime.engines.generated import generate
from vkscope.cts_subset.harness.shaders import optimize
from vkscope.runtime.base.errors import DeviceLostError, DriverError
from vkscope.runtime.base.settings import Settings
from vkscope.runtime.compiler.ir.verifier import verify
from vkscope.runtime.compiler.spirv.grammar import OPCODES
from vkscope.runtime.compiler.spirv.instruction import HEADER_WORDS
from vkscope.runtime.engines.launch import Launch

MUTATIONS = int(os.environ.get("MUTATIONS", "70"))
GUARD = 0xA5A5A5A5

VARIED = """
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_debug_printf : require
#extension GL_EXT_nonuniform_qualifier : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_KHR_shader_subgroup_clustered : require
#extension GL_KHR_shader_subgroup_shuffle : require
#extension GL_KHR_shader_subgroup_ballot : require
layout(local_size_x = 8) in;
layout(constant_id = 0) const uint N = 3u;
layout(buffer_reference) buffer Far { uint word; };
struct Item { vec3 place; uint8_t kind; double wide[2]; };
layout(binding = 0) buffer A { Far far; layout(row_major) mat2x3 m; Item items[]; } a;
layout(binding = 1) buffer B { uint words[]; } b[2];
layout(binding = 2, r32ui) uniform uimage2D image;
layout(binding = 3) uniform sampler2D picture;
layout(push_constant) uniform P { f16vec2 halves; int shift; };
shared uint tile[N * 2u];
void main() {
    uint i = gl_LocalInvocationIndex;
    Item item = a.items[i];
    item.place = normalize(a.m * vec2(halves)) + textureLod(picture, item.place.xy, 0.0).xyz;
    item.wide[i & 1u] = ldexp(item.wide[1], shift) + double(a.items.length());
    a.items[i + 1u] = item;
    uint old = atomicCompSwap(tile[i], a.far.word, subgroupClusteredAdd(i, 2));
    old += subgroupShuffle(old, 1u) + subgroupBallot(i > N).x + packHalf2x16(item.place.yz);
    b[nonuniformEXT(i & 1u)].words[i] = bitfieldExtract(old, shift, 3);
    imageStore(image, imageSize(image), uvec4(imageAtomicAdd(image, ivec2(i), old)));
    if (i == 7u) debugPrintfEXT("%u %v3f", old, item.place);
}
"""

MODULES = {
    "varied": lambda: shaders.glsl(VARIED),
    "reduce": lambda: shaders.glsl(harness.KERNELS / "reduce.comp", "-g"),
    "branching": lambda: optimize(shaders.glsl(generate(304).source), "-O"),
}
every_module = pytest.mark.parametrize("name", MODULES)


def mutated(code, seeded):
    words = np.frombuffer(code, np.uint32).copy()
    opcodes = list(OPCODES)[:350]  # the core ones
    for _ in range(seeded.choice([1, 1, 1, 2, 4])):
        at = seeded.randrange(HEADER_WORDS, len(words))
        word = int(words[at])
        choices = [
            word ^ 1 << seeded.randrange(32),
            word + seeded.choice([-2, -1, 1, 2]),
            seeded.randrange(int(words[3])),  # some other id
            seeded.randrange(int(words[3])),
            int(seeded.choice(words)),
            word & ~0xFFFF | seeded.choice(opcodes),
            seeded.choice([0, 1, 2**31 - 1, 2**31, 2**32 - 1]),
        ]
        words[at] = seeded.choice(choices) % 2**32
    return words.tobytes()


def is_refused(code, settings):
    try:
        pipeline = shaders.create(code, settings)
    except DriverError as error:
        assert str(error)
        return True
    verify(pipeline.stage.program())
    memory = shaders.words(3 * 256, GUARD)
    memory[256:512] = np.arange(256)
    bound = [shaders.Range(memory[256:512].view(np.uint8))] * 2
    launch = Launch((3, 1, 1), descriptors={(0, 0): bound, (0, 1): bound}, push_constants=bytes(8))
    try:
        pipeline.dispatch(launch)
    except DeviceLostError as error:
        assert "timeout" in str(error)
    assert (memory[:256] == GUARD).all() and (memory[512:] == GUARD).all()
    return False


@every_module
def test_every_truncation_is_refused(name):
    code = MODULES[name]()
    assert not is_refused(code, Settings())
    for length in [1, 2, 3, len(code) - 1, *range(0, len(code), 4)]:
        with pytest.raises(DriverError, match="malformed SPIR-V"):
            shaders.create(code[:length])


@every_module
@shaders.every_engine
def test_a_mutated_module_is_refused_or_runs_within_its_buffers(name, engine):
    code, refused = MODULES[name](), 0
    for seed in range(MUTATIONS):
        settings = Settings(engine=shaders.Engine(engine), optimize=seed % 3 > 0, timeout=0.02)
        try:
            refused += is_refused(mutated(code, random.Random(seed)), settings)
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise
    assert 0 < refused < MUTATIONS

"""Generated index arithmetic: whatever is guessed or proved of it, the interpreter's bytes move.

Buffers end at a page that faults, and the unknowns in the indices are tame in some dispatches and
wild in others, so each guess both holds and fails. INDEX_SEEDS=0:300 runs other seeds.
"""

import ctypes
import mmap
import os
import random
from types import SimpleNamespace

import numpy as np
import pytest

from tests.runtime import shaders
from vkscope.runtime.base.pages import checked, libc
from vkscope.runtime.base.rounding import round_up
from vkscope.runtime.base.settings import Engine, Settings
from vkscope.runtime.engines.launch import Launch

SEEDS = range(*map(int, os.environ.get("INDEX_SEEDS", "0:6").split(":")))
STATEMENTS, NEIGHBOURS, DISPATCHES, PROT_NONE = 4, 3, 24, 0
TYPES = ["uint", "uint8_t", "uint16_t", "u8vec3", "u16vec2", "uvec3", "uvec4", "uint64_t"]
TAME, WILD = [0, 1, 1, 2, 8, 16, 32, 64], [3, 5, 31, 61, 200, -1, -7, -32, 2**30 - 4, 2**31 - 4]
SOURCE = """
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_EXT_scalar_block_layout : require
layout(local_size_x = {width}) in;
layout(binding = 0) buffer Unknowns {{ uint u[4]; }};
layout(binding = 1, scalar) buffer Source {{ {type} source[]; }};
layout(binding = 2, scalar) buffer Loaded {{ {type} loaded[]; }};
layout(binding = 3, scalar) buffer Stored {{ {type} stored[]; }};
shared {type} tile[70];
void main() {{
    uint i = gl_LocalInvocationIndex, at = i * {results}u, x;
    {type} own[5];
    for (uint n = 0u; n < 5u; n++) own[n] = {type}(i + n);
    {body}
}}
"""


def index(choose, depth):
    if not depth:
        return choose(["i", "i", "(i + u[0])", "(i * 8u + u[1] * 32u)", "(i + n)", "u[3]"])
    x, unknown = index(choose, depth - 1), f"u[{choose(range(4))}]"
    small = f"{choose([1, 2, 3, 4, 7, 8, 17, 40])}u"
    return choose(
        [
            f"({x} {choose('+-*')} {small})",
            f"({x} {choose('+-*|')} {unknown})",
            f"({choose([small, unknown])} - {x})",
            f"({x} {choose(['>>', '>>', '<<'])} {choose([1, 2, 3, 5, 31])}u)",
            f"uint(int({x}) >> 2)",
            f"({x} & {choose([1, 3, 7, 12, 31, 63, 0xFFFF, 0xFFFFFFF8])}u)",
            f"({x} {choose('/%')} {choose([small, f'max({unknown}, 1u)'])})",
            f"{choose(['min', 'max'])}({x}, {choose([small, unknown])})",
            f"uint(clamp(int({x}), 0, int({unknown} & 255u)))",
            f"({x} {choose(['<', '<=', '>'])} {unknown} ? {x} : {choose([small, '~0u'])})",
            f"(int({x}) >= 0 && u[2] < 9u ? ~0u : {x})",
            f"((i >> {choose([0, 2, 3])}u) * {unknown} + {x})",
        ]
    )


def statement(choose, scalar):
    """What is stored depends on the index alone, so lanes that collide agree."""
    steps = [choose(["0u", "1u", "2u", "3u", "17u", "~0u"]) for _ in range(NEIGHBOURS)]
    array = choose(["source", "source", "source", "tile", "own"])
    loads = "".join(f"loaded[at + {n}u] = t{n};" for n in range(NEIGHBOURS))
    reads = "".join(f"{scalar} t{n} = {array}[x + {step}];" for n, step in enumerate(steps))
    target = choose(["stored", "tile"])
    stores = "".join(f"{target}[x + {step}] = {scalar}(x + {step} + 1u);" for step in steps)
    condition = choose(["true", "true", "i < u[2]", "i % 3u != 1u"])
    return f"""
        for (uint n = 0u; n < {choose(["1u", "2u", "(u[1] & 1u) + (i >> 4 & 1u)"])}; n++) {{
            x = {index(choose, choose([1, 2, 2, 3]))};
            if ({condition}) {{ {reads} {loads} }}
        }}
        at += {NEIGHBOURS}u;
        barrier();
        {{ uint n = 1u; x = {index(choose, choose([1, 2, 3]))}; }}
        if ({condition}) {{ {stores} }}
        barrier();
    """


def before_a_fault(content):
    size = round_up(content.size, mmap.PAGESIZE)
    whole = np.frombuffer(mmap.mmap(-1, size + mmap.PAGESIZE), np.uint8)
    checked(libc.mprotect(ctypes.c_void_p(whole.ctypes.data + size), mmap.PAGESIZE, PROT_NONE))
    array = whole[size - content.size : size]
    array[:] = content
    return array


@pytest.mark.parametrize("seed", SEEDS)
def test_generated_accesses_match_the_interpreter(seed):
    choose, scalar = random.Random(seed).choice, TYPES[seed % len(TYPES)]
    width, results = choose([8, 24, 32, 32, 37]), STATEMENTS * NEIGHBOURS + 2
    body = "".join(statement(choose, scalar) for _ in range(STATEMENTS))
    body += "loaded[at] = tile[i]; loaded[at + 1u] = tile[69u - i];"
    code = shaders.glsl(SOURCE.format(width=width, type=scalar, results=results, body=body))
    reference = shaders.create(code, Settings(engine=Engine.INTERPRETER, optimize=False))
    native = shaders.create(code, Settings(engine=Engine.NATIVE, verify_ir=True))
    for number in range(DISPATCHES):
        unknowns = [choose(TAME + WILD if number % 2 else TAME) % 2**32 for _ in range(4)]
        source = np.random.default_rng(number).integers(1, 256, choose([8, 200, 4000]), np.uint8)
        outcomes = []
        for pipeline in (reference, native):
            loaded = np.zeros(width * results * 16, np.uint8)
            stored = before_a_fault(np.zeros_like(source))
            arrays = np.array(unknowns, np.uint32).view(np.uint8), before_a_fault(source)
            bound = {(0, n): [shaders.Range(x)] for n, x in enumerate([*arrays, loaded, stored])}
            pipeline.dispatch(Launch((1, 1, 1), descriptors=bound))
            outcomes.append(np.concatenate([loaded, stored]))
        np.testing.assert_array_equal(*outcomes, err_msg=f"with {unknowns}: {body}")


@pytest.mark.parametrize("spread", [0, 1], ids=["one window", "several"])
def test_lanes_with_their_own_descriptors_and_addresses_match_the_interpreter(spread):
    code = shaders.glsl("""
        #extension GL_EXT_nonuniform_qualifier : require
        #extension GL_EXT_buffer_reference : require
        #extension GL_EXT_shader_explicit_arithmetic_types : require
        layout(local_size_x = 40) in;
        layout(buffer_reference) buffer Pairs { uvec2 pairs[]; };
        layout(binding = 0) buffer Places { uvec2 places[]; };
        layout(binding = 1) buffer Many { uvec2 pairs[]; } many[2];
        void main() {
            uvec2 place = places[gl_LocalInvocationIndex];
            Pairs addressed = Pairs(uint64_t(place.x + 1u) << 32);
            many[nonuniformEXT(place.x)].pairs[place.y] += addressed.pairs[place.y];
            addressed.pairs[place.y] = place;
        }""")
    # The last gang but one reaches past the end, and the last pair lies across it.
    order = np.concatenate([np.arange(16)[::-1], np.arange(16, 40) * 7 % 24 + 16])
    places = np.stack([order % 2 * spread, order], axis=1).astype(np.uint32).view(np.uint8)
    outcomes = []
    for engine in shaders.ENGINES:
        ranges = [shaders.Range(before_a_fault(np.arange(n, n + 244) % 256)) for n in range(4)]

        def resolve(address, ranges=ranges):
            inside = address % 2**32 < 244
            return (address >> 32 << 32, ranges[1 + (address >> 32)]) if inside else None

        bound = {(0, 0): [shaders.Range(places.reshape(-1))], (0, 1): ranges[:2]}
        launch = Launch((1, 1, 1), descriptors=bound, addresses=SimpleNamespace(resolve=resolve))
        shaders.create(code, Settings(engine=engine)).dispatch(launch)
        outcomes.append([each.data for each in ranges])
    assert outcomes[0][2][:8].tolist() == [0] * 8
    np.testing.assert_array_equal(*outcomes)

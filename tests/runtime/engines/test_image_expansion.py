"""Expanded image instructions give the bits that the rules give on arrays, on both engines.

The rules themselves are held to lavapipe and to the specification elsewhere. Each test binds an
array of unlike descriptors and indexes it non-uniformly, with hostile operands among the usual.
"""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from tests.runtime import shaders
from tests.runtime.resources.images.fixtures import GUARD, bound_image, view_of
from vkscope.runtime.base.settings import Engine, Settings
from vkscope.runtime.base.watchdog import Watchdog
from vkscope.runtime.compiler.ir.polling import find_contention
from vkscope.runtime.device.device import Device
from vkscope.runtime.engines.image_expansion import expand_images
from vkscope.runtime.engines.launch import Launch
from vkscope.runtime.pipelines import variants
from vkscope.runtime.resources.descriptors.descriptor import UNWRITTEN, ImageDescriptor
from vkscope.runtime.resources.descriptors.image_tables import images_as_buffers
from vkscope.runtime.resources.images.formats import FORMATS, Feature
from vkscope.runtime.resources.images.sampler import (
    AddressMode,
    Compare,
    Filter,
    Reduction,
    Sampler,
    SamplerState,
)
from vkscope.runtime.resources.images.view import Swizzle, ViewType

LANES = 2048
NEAREST, LINEAR = Filter
NATIVE = shaders.WAYS["native-optimised"]
DEVICE = Device(Settings())
RANDOM = np.random.default_rng(13)
HOSTILE = np.float32([np.nan, np.inf, -np.inf, 3e38, -3e38, 0, -0.0, 1, 0.5, 2**31, -1e-30])


def shader(declarations, body):
    """`p` and `q` are floats, `i` is integers, and `k` is an element, perhaps past the end."""
    return shaders.glsl(f"""#version 460
        #extension GL_EXT_nonuniform_qualifier : require
        #extension GL_EXT_shader_image_load_formatted : require
        #extension GL_EXT_samplerless_texture_functions : require
        #extension GL_EXT_shader_explicit_arithmetic_types : require
        #extension GL_EXT_shader_image_int64 : require
        layout(local_size_x = 32) in;
        struct Lane {{ vec4 p, q; ivec4 i; }};
        layout(binding = 0) buffer Results {{ vec4 results[]; }};
        layout(binding = 1) readonly buffer Lanes {{ Lane lanes[]; }};
        {declarations}
        void main() {{
            uint n = gl_GlobalInvocationID.x;
            vec4 p = lanes[n].p, q = lanes[n].q;
            ivec4 i = lanes[n].i;
            nonuniformEXT int k = i.w;
            {body}
        }}""")  # fmt: skip


def lanes(elements):
    floats = RANDOM.uniform(-1.5, 2.5, (LANES, 8)).astype(np.float32)
    floats = np.where(
        RANDOM.random(floats.shape) < 0.1, RANDOM.choice(HOSTILE, floats.shape), floats
    )
    integers = RANDOM.choice([*range(-1, 4), 1, 2, 7, -(2**31), 2**31 - 1], (LANES, 4))
    integers[:, 3] = RANDOM.integers(-1, elements + 1, LANES)
    return np.hstack([floats.view(np.int32), integers.astype(np.int32)])


def descriptor(name, extent=(7, 5, 1), type=ViewType.D2, sampler=None, swizzle=None, **options):
    image = bound_image(name, extent, device=DEVICE, **options)
    image.range.data[:] = RANDOM.integers(256, size=image.size)
    view = view_of(image, type, **({"swizzle": swizzle} if swizzle else {}))
    return ImageDescriptor(view, sampler and Sampler(sampler))


def unexpanded(stage, launch):
    return stage.variant((), stage.program), launch


def sparing(stage, launch):
    bindings, descriptors = images_as_buffers(launch.descriptors)
    passes = {"images": partial(expand_images, bindings=bindings, only_needed_texels=True)}
    variant = stage.variant("sparing", lambda: stage.prepare(stage.lowered.program, passes))
    return variant, replace(launch, descriptors=descriptors)


def outcome(code, operands, arrays, select, settings):
    """The results, and all of the images' memory, which is then put back."""
    memories = [x.view.range.memory.data for array in arrays for x in array if x.view]
    before, results = [each.copy() for each in memories], shaders.words(4 * LANES)
    buffers = [[shaders.Range(each.reshape(-1).view(np.uint8))] for each in (results, operands)]
    descriptors = {(0, binding): array for binding, array in enumerate([*buffers, *arrays])}
    pipeline = shaders.create(code, settings)
    variant, launch = select(pipeline.stage, Launch((LANES // 32, 1, 1), descriptors=descriptors))
    with Watchdog(pipeline, 60, launch.checkpoint) as watchdog:
        variant.run(launch, watchdog)
    assert variant.engine is settings.engine
    after = np.concatenate(memories)
    for memory, content in zip(memories, before, strict=True):
        assert not (memory[:GUARD].any() or memory[-GUARD:].any())
        memory[:] = content
    return results.reshape(-1, 4), after


def assert_all_agree(code, *arrays, operands=None):
    operands = lanes(len(arrays[0])) if operands is None else operands
    plain = shaders.WAYS["interpreter-plain"]
    expected = outcome(code, operands, arrays, unexpanded, plain)
    assert expected[0].any()
    for select, settings in ((variants.select, NATIVE), (sparing, plain)):
        actual = outcome(code, operands, arrays, select, settings)
        for ours, reference in zip(actual, expected, strict=True):
            np.testing.assert_array_equal(ours, reference, f"{settings.engine}")


def one_of_each_layout(formats):
    by_layout = {
        (x.numeric, x.exponent, x.fields[-1].bits, x.natural_word): x.name for x in formats
    }
    return list(by_layout.values())


PLAIN = [each for each in FORMATS.values() if each.fields and not each.is_planar]


def test_fetches_of_every_layout():
    array = [descriptor(name) for name in one_of_each_layout(PLAIN)]
    code = shader(
        "layout(binding = 2) uniform texture2D t[];", "results[n] = texelFetch(t[k], i.xy & 3, 0);"
    )
    assert_all_agree(code, [*array, UNWRITTEN])


@pytest.mark.parametrize("name", ["R8_UINT", "R16_UINT", "R8G8B8A8_UINT"])
def test_texels_near_one_another_up_to_the_end_of_the_image(name):
    """Each 16 lanes walk along a row at some pace, forwards or back, and some of them sit out."""
    operands, runs = lanes(1), LANES // 16
    paces = RANDOM.choice([0, 0.3, 1, 1.34, 2, 2.1, 2.3, 4], runs) * RANDOM.choice([-1, 1], runs)
    columns = RANDOM.integers(0, 96, runs)[:, None] + np.outer(paces, np.arange(16))
    operands[:, 8], operands[:, 9] = columns.ravel(), RANDOM.integers(0, 2, runs).repeat(16)
    code = shader(
        "layout(binding = 2) uniform utexture2D t;",
        "if (n < 1024 || i.z != 2) results[n] = vec4(texelFetch(t, i.xy, 0));",
    )
    assert_all_agree(code, [descriptor(name, (96, 2, 1))], operands=operands)


def test_writes_of_every_layout():
    names = one_of_each_layout(x for x in PLAIN if Feature.STORAGE_IMAGE in x.image_features)
    code = shader(
        "layout(binding = 2) uniform image2D t[];",
        "imageStore(t[k], ivec2(n % 64, n / 64) - 1, p); results[n].xy = imageSize(t[k]);",
    )
    assert_all_agree(code, [descriptor(name, (61, 29, 1)) for name in names])


def test_fetches_and_queries_of_levels_layers_and_samples():
    swizzle = Swizzle.B, Swizzle.ONE, Swizzle.R, Swizzle.A
    array = [
        descriptor("R8G8B8A8_UNORM", type=ViewType.D2_ARRAY, layers=3, levels=3, swizzle=swizzle),
        descriptor("R32_SFLOAT", type=ViewType.D2_ARRAY, layers=2),
        descriptor("R16_UNORM", (4, 4, 4), ViewType.D3, dimensions=3, levels=2),
    ]
    multisampled = [descriptor("R8_UNORM", type=ViewType.D2_ARRAY, layers=2, samples=4)]
    code = shader(
        """layout(binding = 2) uniform texture2DArray t[];
        layout(binding = 3) uniform texture2DMSArray m;""",
        """results[n] = texelFetch(t[k], i.xyz, int(n % 4)) + texelFetch(m, i.xyz, int(n % 5))
            + vec4(textureSize(t[k], i.x), textureQueryLevels(t[k]) + textureSamples(m));""",
    )
    assert_all_agree(code, array, multisampled)


def test_every_address_mode_and_filter():
    modes, names = list(AddressMode), ["R8_UNORM", "R32_SFLOAT", "R8G8_SNORM", "R16G16_SFLOAT"]
    array = [
        descriptor(
            names[number % 4],
            sampler=SamplerState(
                filter,
                filter,
                address_modes=(mode, modes[number - 2], mode),
                border=(-0.0, 2, 0, 1),
            ),
        )
        for number, mode in enumerate(modes)
        for filter in Filter
    ]
    code = shader(
        "layout(binding = 2) uniform sampler2D t[];",
        "results[n] = textureLodOffset(t[k], p.xy, 0, ivec2(-8, 7));",
    )
    assert_all_agree(code, array)


def test_levels_of_detail_with_separate_samplers():
    states = [
        SamplerState(NEAREST, LINEAR, LINEAR, lod_bias=0.25, max_lod=1.5),
        SamplerState(LINEAR, LINEAR, NEAREST, reduction=Reduction.MAX, max_anisotropy=3),
    ]
    code = shader(
        "layout(binding = 2) uniform texture2D t; layout(binding = 3) uniform sampler s[];",
        "results[n] = textureGrad(sampler2D(t, s[k]), p.xy, q.xy / 2, q.zw / 4);",
    )
    samplers = [ImageDescriptor(sampler=Sampler(state)) for state in states]
    image = descriptor("R8_SRGB", (9, 7, 1), levels=3)
    assert_all_agree(code, [image], samplers, operands=lanes(len(samplers)))


def test_cubes_comparisons_and_gathers():
    sampler = SamplerState(LINEAR, LINEAR, compare=Compare.LESS)
    cube = descriptor("D16_UNORM", (2, 2, 1), ViewType.CUBE_ARRAY, sampler, layers=12)
    code = shader(
        "layout(binding = 2) uniform samplerCubeArrayShadow t;",
        "results[n] = textureGather(t, p - 0.5, q.x);",
    )
    assert_all_agree(code, [cube])


def test_atomics():
    code = shader(
        "layout(binding = 2, r32i) uniform iimage2D t[];",
        """imageAtomicMax(t[k], ivec2(i.x, 0), int(n) * i.z);
        imageAtomicAdd(t[k], ivec2(i.y, 1), i.x);
        results[n].x = imageAtomicExchange(t[k], ivec2(n, 2), i.y);""",
    )
    assert_all_agree(code, [descriptor("R32_SINT", (width, 3, 1)) for width in (2000, 3)])


def test_empty_elements_among_alike_ones():
    code = shader(
        "layout(binding = 2) uniform texture2D t[];",
        """results[n] = texelFetch(t[k], i.xy, 0)
            + 4 * vec4(textureSize(t[k], 0), textureQueryLevels(t[k]), 0);""",
    )
    assert_all_agree(code, [descriptor("R8_UNORM"), UNWRITTEN, descriptor("R8_UNORM", (2, 9, 1))])


def test_a_lock_free_update_of_a_texel_is_still_seen_to_retry():
    code = shader(
        "layout(binding = 2, r32ui) uniform uimage2D t[];",
        """uint old;
        do old = imageLoad(t[k], i.xy).x;
        while (imageAtomicCompSwap(t[k], i.xy, old, old * 3u) != old);""",
    )
    stage = shaders.create(code).stage
    bindings, _ = images_as_buffers({(0, 2): [descriptor("R32_UINT") for _ in range(2)]})
    passes = {"images": partial(expand_images, bindings=bindings)}
    found = find_contention(stage.prepare(stage.lowered.program, passes))
    assert (len(found.polling), len(found.retrying)) == (0, 1)


def test_samplers_that_never_repeat_do_not_make_variants_without_end():
    code = shader(
        "layout(binding = 2) uniform sampler2D t;", "results[n] = textureLod(t, p.xy, 0);"
    )
    stage, view = shaders.create(code).stage, descriptor("R8_UNORM").view
    for bias in range(300):
        bound = ImageDescriptor(view, Sampler(SamplerState(lod_bias=bias / 100)))
        variants.select(stage, Launch((1, 1, 1), descriptors={(0, 2): [bound]}))
    assert 100 < len(stage.variants) < 200


def test_64_bit_texels():
    code = shader(
        "layout(binding = 2, r64ui) uniform u64image2D t;",
        """uint64_t old = imageAtomicAdd(t, ivec2(n, 0), uint64_t(i.x) << 20);
        imageStore(t, ivec2(n, 1), imageLoad(t, ivec2(i.y, 2)) + old);
        results[n].xy = vec2(unpack32(old));""",
    )
    assert_all_agree(code, [descriptor("R64_UINT", (2000, 3, 1))])


def test_compressed_formats_expand_for_the_interpreter_alone():
    sampler = SamplerState(LINEAR, LINEAR)
    arrays = [
        [
            descriptor(name, (9, 6, 1), sampler=sampler)
            for name in ("BC1_RGB_SRGB_BLOCK", "BC7_UNORM_BLOCK")
        ]
    ]
    code = shader(
        "layout(binding = 2) uniform sampler2D t[];",
        "results[n] = textureLod(t[k], p.xy, 0) + texelFetch(t[k], i.xy, 0);",
    )
    operands, settings = lanes(2), Settings(engine=Engine.INTERPRETER, verify_ir=True)
    expected, actual = (outcome(code, operands, arrays, x, settings) for x in (unexpanded, sparing))
    np.testing.assert_array_equal(actual[0], expected[0])


@pytest.mark.parametrize(
    ("other", "is_shared"),
    [
        (partial(descriptor, "R8_UNORM", (640, 3, 1)), True),
        (partial(descriptor, "R8_SNORM"), False),
        (partial(descriptor, "R8_UNORM", sampler=SamplerState(LINEAR)), False),
    ],
)
def test_code_depends_on_formats_and_samplers_but_not_on_sizes(other, is_shared):
    first, second = (images_as_buffers({(0, 0): [x]})[0] for x in (descriptor("R8_UNORM"), other()))
    assert (first == second) is is_shared

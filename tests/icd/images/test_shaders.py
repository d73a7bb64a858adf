"""Every image instruction, format and sampler state gives what it gives on lavapipe."""

import numpy as np
import pytest

from tests.icd.images.scenes import (
    STORAGE,
    Scene,
    assert_same_as_lavapipe,
    filled,
    noise,
)
from vkscope.cts_subset.harness import Buffer, Image, Sampler, run, vk

LANES = 192
# GLSL's name, the extent, the layers, and how many coordinates a texel has and a sample has.
KINDS = {
    "1D": ("1D", (13,), 1, 1, 1),
    "1D_ARRAY": ("1DArray", (13,), 3, 2, 2),
    "2D": ("2D", (13, 6), 1, 2, 2),
    "2D_ARRAY": ("2DArray", (13, 6), 3, 3, 3),
    "3D": ("3D", (7, 6, 5), 1, 3, 3),
    "CUBE": ("Cube", (6, 6), 6, 3, 3),
    "CUBE_ARRAY": ("CubeArray", (6, 6), 12, 3, 4),
}


def evaluate(device, declaration, descriptors, expressions, p, q=None, prefix="", before=""):
    """Each expression, for each row of `p` and `q`. `i` is `p` as integers, and `n` the row."""
    q = np.zeros_like(p) if q is None else q
    stores = (f"results[{k} * {len(p)} + n] = {each};" for k, each in enumerate(expressions))
    shader = f"""#version 460
        #extension GL_EXT_shader_atomic_float : enable
        #extension GL_EXT_samplerless_texture_functions : enable
        layout(local_size_x = 16) in;
        layout(binding = 0) buffer Results {{ {prefix}vec4 results[]; }};
        layout(binding = 1) buffer Operands {{ vec4 operands[][2]; }};
        {declaration}
        void main() {{
            int n = int(gl_GlobalInvocationID.x);
            vec4 p = operands[n][0], q = operands[n][1];
            ivec4 i = ivec4(p);
            {before}
            {" ".join(stores)}
        }}"""
    dtype = {"": np.float32, "i": np.int32, "u": np.uint32}[prefix]
    results = np.zeros((max(len(expressions), 1), len(p), 4), dtype)
    operands = np.stack([p, q], 1).astype(np.float32)
    return list(run(device, shader, results, operands, *descriptors, groups=len(p) // 16)[0])


def prefix_of(name):
    return "u" if "_UINT" in name and not name.startswith("D") else "i" if "_SINT" in name else ""


def image_of(device, random, kind, name, **options):
    _, extent, layers, *_ = KINDS[kind]
    flags = vk.VK_IMAGE_CREATE_CUBE_COMPATIBLE_BIT * ("CUBE" in kind)
    return filled(device, random, name, extent, layers=layers, flags=flags, **options)


def sampler_of(device, filter, mode=0, **members):
    filters = dict.fromkeys(("magFilter", "minFilter", "mipmapMode"), filter)
    modes = {f"addressMode{axis}": (mode + step) % 5 for step, axis in enumerate("UVW")}
    return Sampler(device, **{"maxLod": 9, **filters, **modes, **members})


def points(random):
    return random.uniform(-2.2, 2.2, (LANES, 4))


def grid(width, height):
    x, y = np.meshgrid(range(width), range(height))
    return np.stack([x, y, 0 * x, 0 * x], -1).reshape(-1, 4)


def first(vector, count):
    return f"{vector}.{'xyzw'[:count]}"


def fetch_format(device, random, name):
    """The BPTC formats need a thousand random blocks for every mode to turn up."""
    prefix, side = prefix_of(name), 128 if name.startswith(("BC6", "BC7")) else 16
    descriptor = filled(device, random, name, (side, side)).descriptor("sampled")
    declaration = f"layout(binding = 2) uniform {prefix}texture2D t;"
    expression = "texelFetch(t, i.xy, 0)"
    return evaluate(device, declaration, [descriptor], [expression], grid(side, side), None, prefix)


def store_format(device, random, name):
    """What is written without a format, and then fetched."""
    prefix = prefix_of(name)
    image = Image(device, name, (8, 8), STORAGE | vk.VK_IMAGE_USAGE_SAMPLED_BIT)
    values = random.integers(0, 4, (64, 4)) * (-1 if prefix == "i" else 1)
    values = values if prefix else random.uniform(-1.2, 1.2, (64, 4))
    declaration = f"layout(binding = 2) writeonly uniform {prefix}image2D t;"
    store = f"imageStore(t, i.xy, {prefix}vec4(q));"
    evaluate(device, declaration, [image.descriptor()], [], grid(8, 8), values, before=store)
    declaration = f"layout(binding = 2) uniform {prefix}texture2D t;"
    descriptors, fetch = [image.descriptor("sampled")], ["texelFetch(t, i.xy, 0)"]
    return evaluate(device, declaration, descriptors, fetch, grid(8, 8), None, prefix)


def sample(device, random, kind, filter, mode):
    glsl, extent, _, _, count = KINDS[kind]
    image = image_of(device, random, kind, "R32G32B32A32_SFLOAT", levels=3)
    sampler = sampler_of(device, filter, mode, borderColor=mode // 2 * 2, mipLodBias=0.25)
    at, axes = first("p", count), len(extent)
    expressions = [f"textureLod(t, {at}, q.x)", f"texture(t, {at})"]
    if "CUBE" not in kind:
        offset = first("ivec4(3, -2, 1, 0)", axes)
        along = first(
            "vec4(q.y, 0, 0, 0)", axes
        )  # the one direction in which all agree on a length
        expressions += [f"textureLodOffset(t, {at}, q.x, {offset})"]
        expressions += [f"textureGrad(t, {at}, {along}, 0 * {along})"]
    if kind in ("1D", "2D", "3D"):
        expressions += [f"textureProjLod(t, {first('p', count + 1)} * 0.5 + 2, q.x)"]
    q = np.zeros((LANES, 4))
    q[:, 0] = random.uniform(-1, 3, LANES)
    q[:, 1] = 2.0 ** random.integers(-1, 4, LANES) / extent[0]
    declaration = f"layout(binding = 2) uniform sampler{glsl} t;"
    descriptor = image.descriptor(sampler, image.view(kind))
    return evaluate(device, declaration, [descriptor], expressions, points(random), q)


def separate_sampler_and_swizzle(device, random, unnormalized):
    image = filled(device, random, "R32G32_SFLOAT", (9, 7), levels=3)
    swizzle = vk.VkComponentMapping(*(getattr(vk, f"VK_COMPONENT_SWIZZLE_{c}") for c in "GARB"))
    span = vk.VkImageSubresourceRange(image.aspects, 1, 2 - unnormalized, 0, 1)
    view = image.view(components=swizzle, subresourceRange=span)
    members = {"magFilter": 1, "minFilter": unnormalized, "addressModeU": 2, "addressModeV": 3}
    sampler = Sampler(
        device, unnormalizedCoordinates=unnormalized, maxLod=2 - 2 * unnormalized, **members
    )
    declaration = "layout(binding = 2) uniform texture2D t; layout(binding = 3) uniform sampler s;"
    descriptors = [image.descriptor("sampled", view), sampler.descriptor()]
    expression = f"textureLod(sampler2D(t, s), p.xy, {'0' if unnormalized else 'p.z'})"
    return evaluate(device, declaration, descriptors, [expression], points(random) + 1)


def gather(device, random, kind, name):
    glsl, *_, count = KINDS[kind]
    image, at, prefix = image_of(device, random, kind, name), first("p", count), prefix_of(name)
    expressions = [f"textureGather(t, {at}, {component})" for component in (0, 1, 3)]
    if "CUBE" not in kind:
        offsets = "ivec2[](ivec2(1, 2), ivec2(-8, 7), ivec2(0), ivec2(3, -1))"
        expressions += [f"textureGatherOffset(t, {at}, ivec2(q.xy), 1)"]
        expressions += [f"textureGatherOffsets(t, {at}, {offsets})"]
    descriptor = image.descriptor(sampler_of(device, 0), image.view(kind))
    declaration = f"layout(binding = 2) uniform {prefix}sampler{glsl} t;"
    q = random.integers(-8, 8, (LANES, 4))
    return evaluate(device, declaration, [descriptor], expressions, points(random), q, prefix)


def compare(device, random, name, operation):
    image = filled(device, random, name, (9, 7), levels=2)
    sampler = sampler_of(device, 1, 2, compareEnable=True, compareOp=operation, borderColor=4)
    expressions = [
        "vec4(textureLod(t, vec3(p.xy, q.x), q.y), textureProjLod(t, vec4(p.xy, q.x, 2), 0), 1, 1)",
        "textureGather(t, p.xy, q.x)",
    ]
    declaration = "layout(binding = 2) uniform sampler2DShadow t;"
    q = random.random((LANES, 4))
    return evaluate(
        device, declaration, [image.descriptor(sampler)], expressions, points(random) / 2, q
    )


def fetch_and_query(device, random, kind):
    """Old lavapipe answers a size query for one level in each workgroup."""
    glsl, extent, layers, count, _ = KINDS[kind]
    image = image_of(device, random, kind, "R8G8B8A8_SINT", levels=3)
    sides = len(extent) + ("ARRAY" in kind)
    expressions = [f"ivec4(textureSize(t, n / 16 % 3){', 0' * (3 - sides)}, textureQueryLevels(t))"]
    if "CUBE" not in kind:
        expressions += [f"texelFetch(t, {first('i', count)}, n % 3)"]
    declaration = f"layout(binding = 2) uniform itexture{glsl} t;"
    descriptor = image.descriptor("sampled", image.view(kind))
    p = random.integers(-1, (*extent, layers + 1, 2, 2)[:4], (LANES, 4))
    return evaluate(device, declaration, [descriptor], expressions, p, None, "i")


def load_and_store(device, random, kind):
    """Each invocation has a texel of its own, and some of those lie outside the image."""
    glsl, extent, layers, count, _ = KINDS[kind]
    image = image_of(device, random, kind, "R16G16B16A16_UINT", usage=STORAGE)
    box = np.add((*extent, layers, 1)[:3], (32, 2, 2)) ** (np.arange(3) < count)
    p = np.zeros((min(LANES, box.prod() // 16 * 16), 4))
    p[:, :3] = np.transpose(np.unravel_index(random.permutation(box.prod())[: len(p)], box)) - 1
    at, sides = first("i", count), len(extent) + ("ARRAY" in kind)
    declaration = f"layout(binding = 2, rgba16ui) uniform uimage{glsl} t;"
    expressions = ["old", f"uvec4(imageSize(t){', 0' * (4 - sides)})"]
    before = f"uvec4 old = imageLoad(t, {at}); imageStore(t, {at}, old.yzwx / 2 + n);"
    descriptor = image.descriptor("storage", image.view(kind))
    results = evaluate(device, declaration, [descriptor], expressions, p, None, "u", before)
    return [*results, image.read(np.uint16, 4)]


def texel_buffers(device, random):
    buffer = Buffer(device, noise(random, 1024))
    declaration = """layout(binding = 2) uniform utextureBuffer t;
        layout(binding = 3, r32ui) uniform uimageBuffer u;"""
    descriptors = [
        buffer.texels("R8G8B8A8_UINT", "uniform", 64, 100),
        buffer.texels("R32_UINT", offset=512),
    ]
    expressions = [
        "texelFetch(t, n - 2)",
        "uvec4(textureSize(t), imageSize(u), imageLoad(u, n % 32).x, imageAtomicAdd(u, n + 99, n))",
    ]
    before = "if (n < 32) imageStore(u, n + 32, uvec4(n));"
    results = evaluate(
        device, declaration, descriptors, expressions, points(random), None, "u", before
    )
    results[1][29:, 3] = 0  # what an atomic out of range returns is not defined
    return [*results, buffer.read()]


def multisampled(device, random):
    image = Image(
        device, "R32_UINT", (4, 4), STORAGE | vk.VK_IMAGE_USAGE_SAMPLED_BIT, samples=4, layers=2
    )
    p = np.transpose(np.unravel_index(random.permutation(128), (4, 4, 2, 4)))
    storage = "layout(binding = 2, r32ui) uniform uimage2DMSArray t;"
    store = "imageStore(t, i.xyz, i.w, uvec4(n));"
    evaluate(device, storage, [image.descriptor()], [], p, before=store)
    expressions = ["imageLoad(t, i.yxz, 3 - i.w)", "uvec4(imageSize(t), imageSamples(t))"]
    results = evaluate(device, storage, [image.descriptor()], expressions, p, None, "u")
    sampled = "layout(binding = 2) uniform utexture2DMSArray t;"
    expressions = ["texelFetch(t, i.yxz, i.w)", "uvec4(textureSize(t), textureSamples(t))"]
    return results + evaluate(
        device, sampled, [image.descriptor("sampled")], expressions, p, None, "u"
    )


def atomics(device, random, name):
    """Operations that commute contend for texels; the others each have their own."""
    prefix = prefix_of(name)
    image = Image(device, name, (LANES, 8))
    image.write(random.integers(-99, 99, (8, LANES)).astype(np.int32 if prefix else np.float32))
    scalar = {"u": "uint", "i": "int", "": "float"}[prefix]
    shared = ["Add", "Min", "Max", "And", "Or", "Xor"][: 6 if prefix else 1]
    before = "".join(
        f"imageAtomic{operation}(t, ivec2(n % 50, {row}), {scalar}(i.x));"
        for row, operation in enumerate(shared)
    )
    expressions = [f"{prefix}vec4(imageAtomicExchange(t, ivec2(n, 6), {scalar}(i.y)))"]
    if prefix:
        expected = "imageLoad(t, ivec2(n, 7)).x + n % 2"
        expressions += [
            f"{prefix}vec4(imageAtomicCompSwap(t, ivec2(n, 7), {expected}, {scalar}(n)))"
        ]
    declaration = (
        f"layout(binding = 2, r32{prefix.replace('u', 'ui') or 'f'}) uniform {prefix}image2D t;"
    )
    p = random.integers(-999, 999, (LANES, 4))
    results = evaluate(
        device, declaration, [image.descriptor()], expressions, p, None, prefix, before
    )
    return [*results, image.read(np.uint32)]


def scenes(play, names, tolerance=0):
    return [Scene(play, (name,), tolerance) for name in names.split()]


SCENES = [
    *scenes(
        fetch_format,
        """R8_SINT B8G8R8A8_UINT A2B10G10R10_UINT_PACK32 R16G16_SINT R32G32B32_UINT S8_UINT
        R16G16B16A16_SFLOAT B10G11R11_UFLOAT_PACK32 E5B9G9R9_UFLOAT_PACK32 D32_SFLOAT_S8_UINT
        BC6H_UFLOAT_BLOCK BC6H_SFLOAT_BLOCK""",
    ),
    *scenes(
        fetch_format,
        """B4G4R4A4_UNORM_PACK16 A4B4G4R4_UNORM_PACK16 R5G6B5_UNORM_PACK16 A1R5G5B5_UNORM_PACK16
        R8G8_SNORM B8G8R8A8_UNORM A8B8G8R8_SNORM_PACK32 A2R10G10B10_UNORM_PACK32 R16_UNORM
        D16_UNORM D24_UNORM_S8_UINT BC7_UNORM_BLOCK""",
        1e-6,
    ),
    # Lavapipe approximates the sRGB curve, and interpolates BC1 to BC5 in eight bits.
    *scenes(fetch_format, "R8G8B8A8_SRGB BC7_SRGB_BLOCK", 2e-3),
    *scenes(
        fetch_format,
        """BC1_RGB_UNORM_BLOCK BC1_RGBA_UNORM_BLOCK BC2_UNORM_BLOCK BC3_UNORM_BLOCK BC4_UNORM_BLOCK
        BC5_SNORM_BLOCK""",
        0.016,
    ),
    *scenes(store_format, "R8G8_SINT A2B10G10R10_UINT_PACK32 R32G32B32A32_SFLOAT"),
    *scenes(store_format, "R8_UNORM R8G8B8A8_SNORM A2B10G10R10_UNORM_PACK32 R16G16_UNORM", 1e-6),
    *scenes(store_format, "R16G16_SFLOAT", 1e-3),  # either neighbour is a legal rounding
    *scenes(store_format, "B10G11R11_UFLOAT_PACK32", 1 / 32),
    *(
        Scene(sample, (kind, filter, (index + 2 * filter) % 5), 1e-4)
        for index, kind in enumerate(KINDS)
        for filter in (0, 1)
    ),
    *(Scene(separate_sampler_and_swizzle, (unnormalized,), 1e-5) for unnormalized in (0, 1)),
    Scene(gather, ("2D", "R8G8_UINT")),
    Scene(gather, ("2D_ARRAY", "R32G32B32A32_SFLOAT")),
    Scene(gather, ("CUBE_ARRAY", "R32G32_SFLOAT"), 1e-6),
    *(Scene(compare, (("D16_UNORM", "D32_SFLOAT")[op % 2], op), 1e-4) for op in range(8)),
    *scenes(fetch_and_query, " ".join(KINDS)),
    *scenes(load_and_store, " ".join(KINDS)),
    Scene(texel_buffers),
    Scene(multisampled),
    *scenes(atomics, "R32_UINT R32_SINT R32_SFLOAT"),
]


@pytest.mark.parametrize("scene", SCENES, ids=str)
def test_image_instructions_agree_with_lavapipe(scene):
    assert_same_as_lavapipe("tests.icd.images.test_shaders", scene)

"""Undefined results beyond arithmetic, and where NaNs come from, in the form of mistakes/."""

import numpy as np

from tests.vkscope.tools.check import scenes
from tests.vkscope.tools.check.mistakes.writing import POINTER, UNDEFINED, UNINITIALIZED, shader
from vkscope.cts_subset.harness import Buffer, Image

NOT_FINITE = "not-finite"
PARTS = """#extension GL_EXT_nonuniform_qualifier : require
layout(binding = 1) buffer Part { uint word; } parts[2];"""
PICTURES = """#extension GL_EXT_nonuniform_qualifier : require
layout(binding = 1, r32ui) uniform uimage2D pictures[2];"""
INDEXING = [
    f"shaderStorage{kind}Array{how}Indexing"
    for kind in ("Buffer", "Image")
    for how in ("Dynamic", "NonUniform")
]
QUADS = """layout(buffer_reference) buffer Quads { uvec4 at[]; };
layout(push_constant) uniform Push { Quads quads; };"""
FLOATS = "float zero = float(data[ME]), infinity = uintBitsToFloat(0x7f800000u);"


def address_plus(right, wrong):
    def push(device, bug):
        buffer = Buffer(device, np.zeros(1024, np.uint32))
        return np.uint64(buffer.address + (wrong if bug else right)).tobytes()

    return push


def two_buffers(device, bug):
    return [Buffer(device, np.zeros(1, np.uint32)).descriptor() for _ in range(2)]


def two_images(device, bug):
    made = Image(device, "R32_UINT", (1, 1))
    made.write(np.zeros((1, 1), np.uint32))
    return [made.descriptor()] * 2


def indexing(body, top=PARTS, extra=two_buffers):
    return shader(UNDEFINED, "without NonUniform", body, *INDEXING, top=top, extra=extra)


def by_address(message, body, top, push, kind=UNDEFINED):
    return shader(kind, message, body, "bufferDeviceAddress", top=top, push=push)


def of_constants(message, expression):
    """A specialisation constant keeps glslang from folding it."""
    return shader(UNDEFINED, message, f"data[ME] = uint({expression}); // <- here")


def not_finite(message, body, **options):
    return shader(NOT_FINITE, message, f"{FLOATS}\n{body}", **options)


misaligned_word = by_address(
    "not a multiple of 4", "words.at[ME] = 1; // <- here", POINTER, address_plus(4, 2)
)
misaligned_atomic = by_address(
    "not a multiple of 4", "atomicAdd(words.at[0], 1); // <- here", POINTER, address_plus(4, 1)
)
below_the_declared_alignment = by_address(
    "not a multiple of 16", "uvec4 all = quads.at[ME]; // <- here", QUADS, address_plus(16, 4)
)
wild_and_misaligned_is_only_wild = by_address(
    "address", "words.at[ME] = 1;", POINTER, address_plus(0, (1 << 50) + 1), "out-of-bounds"
)
buffer_by_invocation = indexing(
    """if (BUG) data[ME] = parts[LID & 1].word; // <- here
    else data[ME] = parts[nonuniformEXT(LID & 1)].word;"""
)
buffer_by_subgroup = indexing("data[ME] = parts[LID / (BUG ? 2 : 32) & 1].word; // <- here")
buffer_chosen_by_a_branch = indexing(
    """uint part = 0;
    if ((BUG ? LID : GROUP) == 1) part = 1;
    data[ME] = parts[part].word; // <- here"""
)
buffer_of_the_active_invocations = indexing(
    "if (BUG || LID % 2 == 1) data[ME] = parts[LID & 1].word; // <- here"
)
image_by_invocation = indexing(
    """if (BUG) data[ME] = imageLoad(pictures[LID & 1], ivec2(0)).x; // <- here
    else data[ME] = imageLoad(pictures[nonuniformEXT(LID & 1)], ivec2(0)).x;""",
    PICTURES,
    two_images,
)
constant_root = of_constants("square root", "sqrt(BUG ? -1.0 : 0.0)")
constant_power = of_constants("pow", "pow(0.0, BUG ? 0.0 : 1.0)")
constant_clamp = of_constants("clamp", "clamp(1.0, BUG ? 3.0 : 2.0, 2.0)")
constant_conversion = of_constants("conversion", "BUG ? -2.0 : 2.0")
constant_field = of_constants("bit field", "bitfieldInsert(0u, 1u, BUG ? 1 : 0, 32)")
falling_smoothstep = of_constants("smoothstep", "9 * smoothstep(BUG ? 1.0 : 0.0, 1.0, float(LID))")
large_exponent = of_constants("ldexp", "ldexp(float(data[ME]), BUG ? 129 : 128)")
empty_ballot = shader(
    UNDEFINED,
    "ballot",
    "data[ME] = subgroupBallotFindLSB(subgroupBallot(!BUG)); // <- here",
    top="#extension GL_KHR_shader_subgroup_ballot : require",
)
fields_of_an_unset_word = shader(
    UNINITIALIZED,
    "from high",
    """uint word, high;
    if (!BUG) high = 1;
    word = bitfieldInsert(word, LID, 0, 16);
    data[ME] = bitfieldInsert(word, high, 16, 16); // <- here""",
)
masks_of_an_unset_word = shader(
    UNINITIALIZED,
    "from other",
    """uint word, other;
    for (uint n = 0; n < 32; n += 8) word = word & ~(255u << n) | LID << n;
    if (BUG) word = other & 255u | word;
    data[ME] = word; // <- here""",
)
infinity_minus_itself = not_finite(
    "a NaN that OpFSub",
    """float top = BUG ? -infinity : zero;
    float gap = (zero - infinity) - top; // <- here
    data[ME] = floatBitsToUint(exp(gap) * 2.0); // <- here""",
)
overflow_unless_absorbed = not_finite(
    "an infinity that .*Exp",
    """float large = exp(zero + 100.0); // <- here
    data[ME] = floatBitsToUint(BUG ? large + 1.0 : 1.0 / (1.0 + large));""",
)
given_values_are_not_made = not_finite(
    "an infinity that OpFDiv",
    """float given = uintBitsToFloat(data[ME] | 0x7fc00000u) + 1.0;
    float made = 1.0 / zero; // <- here
    data[ME] = floatBitsToUint(LID == 0 && BUG ? made : LID < 9 ? given : infinity + zero);""",
)
through_shared_memory_and_a_shuffle = not_finite(
    "a NaN that OpFDiv",
    """tile[LID] = zero / (LID == 5 && BUG ? zero : 1.0); // <- here
    barrier();
    data[ME] = floatBitsToUint(subgroupShuffleXor(tile[63 - LID], 1)); // <- here""",
    top="shared float tile[64];",
)
packed_halves = not_finite(
    "an infinity that .*PackHalf",
    "data[ME] = packHalf2x16(vec2(1.0, zero + (BUG ? 7e4 : 6e4))); // <- here",
)
rounded_to_a_bfloat = not_finite(
    "a NaN that OpFDiv",
    """uint bits = floatBitsToUint(zero / (BUG ? zero : 1.0)); // <- here
    data[ME] = (bits + 0x7fffu + (bits >> 16 & 1u)) >> 16;""",
)
through_a_shared_sum = shader(
    NOT_FINITE,
    "a NaN that OpFDiv",
    f"""{FLOATS} if (LID == 0) total = 0;
    barrier();
    atomicAdd(total, zero / (LID == 5 && BUG ? zero : 1.0)); // <- here
    barrier();
    data[ME] = floatBitsToUint(total);""",
    "shaderSharedFloat32AtomicAdd",
    "VK_EXT_shader_atomic_float",
    top="#extension GL_EXT_shader_atomic_float : require\nshared float total;",
)
an_undefined_nan_is_one_kind = shader(
    UNDEFINED, "square root", f"{FLOATS} data[ME] = floatBitsToUint(sqrt(zero - float(BUG)));"
)
an_uninitialized_nan_is_one_kind = shader(
    UNINITIALIZED,
    "from sum",
    "float sum; if (!BUG) sum = 1; data[ME] = floatBitsToUint(sum / sum);",
)

SCENES, results, test_a_mistake_and_its_twin = scenes.tests(
    globals(), {"not_finite": True}, engines=True
)


def test_nans_are_only_followed_on_request():
    assert scenes.play(__file__, names=["packed_halves"]) == {"packed_halves": [[], []]}

"""Damage that the fuzzer does not cover in full, or that it has found a fault with."""

import pytest

from tests import harness
from tests.runtime.shaders import create, glsl, module
from vkscope.runtime.base.errors import InvalidShaderError


def test_every_truncation_is_refused():
    code = glsl(harness.KERNELS / "reduce.comp", "-g")
    create(code)
    for length in [1, 2, 3, len(code) - 1, *range(0, len(code), 4)]:
        with pytest.raises(InvalidShaderError, match="malformed SPIR-V"):
            create(code[:length])


def dead(instructions):
    return f"OpReturn %dead = OpLabel {instructions}"


# What the refusal says, the body and the declarations.
MALFORMED = {
    "pointee": ("is not a type", "", "%p = OpTypePointer Private %zero"),
    "vector": ("cannot be made of", "", "%v = OpTypeVector %block 2"),
    "matrix": ("cannot be made of", "", "%m = OpTypeMatrix %uint 2"),
    "chain": ("does not point at", "%p = OpAccessChain %to_block %buffer %zero", ""),
    "storage class": (
        "is Private, not StorageBuffer",
        "%p = OpAccessChain %own %buffer %zero",
        "%own = OpTypePointer Private %uint",
    ),
    "image": (
        "is not of its descriptor's type",
        "%x = OpLoad %uint %picture",
        """OpDecorate %picture DescriptorSet 0
        OpDecorate %picture Binding 1
        %image = OpTypeImage %uint 2D 0 0 0 2 R32ui
        %to_image = OpTypePointer UniformConstant %image
        %picture = OpVariable %to_image UniformConstant""",
    ),
    "dead load": ("is not a pointer", dead("%x = OpLoad %uint %one"), ""),
    "dead cycle": ("is not defined here", dead("%x = OpCopyObject %to_word %x"), ""),
    "dead branch": ("is not a block", dead("OpBranch %one %more = OpLabel"), ""),
    "dead member": ("is past", dead("%p = OpAccessChain %to_word %buffer %one"), ""),
    "visibility": ("is not a constant", "%x = OpLoad %uint %word MakePointerVisible %word", ""),
    "dead scope": (
        "is not a constant",
        dead("%x = OpLoad %uint %word OpMemoryBarrier %x %zero"),
        "",
    ),
}


@pytest.mark.parametrize(("reason", "body", "declarations"), MALFORMED.values(), ids=MALFORMED)
def test_what_tools_rely_on_is_checked_even_where_nothing_runs(reason, body, declarations):
    with pytest.raises(InvalidShaderError, match=f"malformed SPIR-V: .*{reason}"):
        create(module(body, declarations))

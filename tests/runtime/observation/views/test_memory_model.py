"""What accesses, atomics and barriers ask of the memory model."""

import pytest

import vkscope
from vkscope.cts_subset.harness import compile_glsl
from vkscope.runtime.compiler.ir.details import Semantics
from vkscope.runtime.observation.views.memory_model import Coherence, Scope, Synchronization

HEAD = "#version 450\n#extension GL_KHR_memory_scope_semantics : require\n"
PRIVATE = Coherence(Scope.INVOCATION, is_private=True)
IN_WORKGROUP = Coherence(Scope.WORKGROUP, is_private=False)
IN_DEVICE = Coherence(Scope.DEVICE, is_private=False)
COPIES = """
layout(binding = 0) buffer Data { uint plain; coherent uint seen; volatile uint polled; };
layout(binding = 1, r32ui) coherent uniform uimage2DMS picture;
shared uint tile;
void main() {
    tile = plain;
    seen = polled;
    imageStore(picture, ivec2(0), 1, uvec4(1));
}
"""


def coherence(code):
    return [each for x in vkscope.Kernel(code).shader.instructions for each in x.coherence]


@pytest.mark.parametrize("pragma", ["", "#pragma use_vulkan_memory_model\n"])
def test_decorations_and_operands_say_the_same(pragma):
    code = compile_glsl(HEAD + pragma + COPIES)
    assert vkscope.Kernel(code).shader.has_vulkan_memory_model == bool(pragma)
    assert coherence(code) == [PRIVATE, IN_WORKGROUP, IN_DEVICE, IN_DEVICE, IN_DEVICE]


@pytest.mark.parametrize(
    ("generator", "language", "plain"),
    [
        (8 << 16 | 11, "GLSL", PRIVATE),
        (14 << 16, "HLSL", IN_WORKGROUP),
        (23 << 16 | 1, "WGSL", IN_WORKGROUP),
        (28, "WGSL", IN_WORKGROUP),  # as naga writes it
        (40 << 16, "Slang", IN_WORKGROUP),
    ],
)
def test_other_languages_are_coherent_within_a_workgroup(generator, language, plain):
    code = bytearray(compile_glsl(HEAD + COPIES))
    code[8:12] = generator.to_bytes(4, "little")
    assert vkscope.Kernel(bytes(code)).shader.language == language
    assert coherence(bytes(code))[0] == plain


def test_barriers_and_atomics_have_scopes_and_semantics():
    source = """shared uint word;
    void main() {
        controlBarrier(gl_ScopeSubgroup, gl_ScopeWorkgroup, 0, 0);
        memoryBarrier(gl_ScopeQueueFamily, gl_StorageSemanticsImage, gl_SemanticsRelease);
        atomicCompSwap(word, 0, 1, gl_ScopeWorkgroup, gl_StorageSemanticsShared,
                       gl_SemanticsAcquire, 0, 0);
    }"""
    shader = vkscope.Kernel(HEAD + "#pragma use_vulkan_memory_model\n" + source).shader
    none, acquire = Semantics(0), Semantics.ACQUIRE | Semantics.WORKGROUP_MEMORY
    assert [x.synchronization for x in shader.instructions if x.synchronization] == [
        Synchronization(Scope.WORKGROUP, none, Scope.SUBGROUP),
        Synchronization(Scope.DEVICE, Semantics.RELEASE | Semantics.IMAGE_MEMORY),
        Synchronization(Scope.WORKGROUP, acquire, unequal_semantics=none),
    ]

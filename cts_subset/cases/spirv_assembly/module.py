"""Instructions that describe a module, and must not change what it computes."""

import numpy as np

from vkscope.cts_subset import expect
from vkscope.cts_subset.case import case
from vkscope.cts_subset.cases.operands import INVOCATIONS, noise
from vkscope.cts_subset.cases.shader import Shader
from vkscope.cts_subset.harness import Device

EACH = np.arange(INVOCATIONS, dtype=np.uint32)


@case(version={f"1_{minor}": f"spv1.{minor}" for minor in range(7)})
def debug_information(device: Device, version: str) -> None:
    shader, x = Shader(version), noise("u32")
    shader.add("""
        %file = OpString "größe/{名前}.comp"
        OpSource GLSL 450 %file "void main() {"
        OpSourceContinued "}"
        OpSourceExtension "GL_made_up"
        OpName %main "__import__('os')"
        OpName %index ""
        OpMemberName %Arrays 0 "x y"
        OpLine %file 4294967295 0
        OpNop
    """)
    if version != "spv1.0":
        shader.add('OpModuleProcessed "by hand"')
    shader.check("OpIAdd %index", x, gives=x + EACH)
    shader.add("OpNoLine")
    shader.run(device)


@case()
def decoration_groups(device: Device) -> None:
    shader, data = Shader(), np.arange(8, dtype=np.uint32)
    shader.add("""
        OpDecorate %resource DescriptorSet 0
        OpDecorate %resource Binding 1
        %resource = OpDecorationGroup
        OpDecorate %placed Offset 20
        %placed = OpDecorationGroup
        OpGroupDecorate %resource %data
        OpGroupMemberDecorate %placed %Data 0
        OpDecorate %Data BufferBlock
        %Data = OpTypeStruct %u32
        %data = OpVariable %Uniform_Data Uniform
        %member = OpAccessChain %Uniform_u32 %data %u32_0
    """)
    shader.check("OpLoad %member", gives=EACH * 0 + data[5])
    shader.run(device, data)


@case()
def decorations_by_id_and_string(device: Device) -> None:
    shader = Shader("spv1.4")
    shader.add("""
        OpDecorateString %arrays UserSemantic "DATA"
        OpMemberDecorateString %Arrays 0 UserSemantic "FIRST"
        %seven = OpIAdd %u32 %u32_3 %u32_4
        OpDecorateId %seven UniformId %u32_2
        %eight = OpIAdd %u32 %u32_2 %u32_6
        OpDecorate %eight NoUnsignedWrap
    """)
    shader.check("OpIMul %seven %eight", gives=EACH * 0 + 56)
    shader.run(device)


@case("VK_KHR_shader_non_semantic_info")
def unknown_non_semantic_instructions(device: Device) -> None:
    shader = Shader()
    shader.add("""
        OpExtension "SPV_KHR_non_semantic_info"
        %notes = OpExtInstImport "NonSemantic.Unheard.Of"
        %note = OpExtInst %void %notes 77 %index %main
    """)
    shader.check("OpCopyObject %index", gives=EACH)
    shader.run(device)


@case("shaderRelaxedExtendedInstruction", "VK_KHR_shader_non_semantic_info")
def non_semantic_forward_references(device: Device) -> None:
    shader = Shader()
    shader.add("""
        OpExtension "SPV_KHR_non_semantic_info"
        OpExtension "SPV_KHR_relaxed_extended_instruction"
        %notes = OpExtInstImport "NonSemantic.Unheard.Of"
        %first = OpExtInstWithForwardRefsKHR %void %notes 77 %second
        %second = OpExtInst %void %notes 78 %first
    """)
    shader.check("OpCopyObject %index", gives=EACH)
    shader.run(device)


@case()
def replicated_composites(device: Device) -> None:
    shader = Shader()
    shader.capability("ReplicatedCompositesEXT")
    shader.add("""
        %pair = OpConstantCompositeReplicateEXT %v2u32 %u32_5
        %pairs = OpSpecConstantCompositeReplicateEXT %a3v2u32 %pair
        %mine = OpCompositeConstructReplicateEXT %v4u32 %index
    """)
    shader.check("OpCompositeExtract %pairs 2 1", gives=EACH * 0 + 5)
    shader.check("OpCompositeExtract %mine 3", gives=EACH)
    shader.run(device)


@case()
def expectations_are_only_hints(device: Device) -> None:
    shader, x, flags = Shader(), noise("v2u32"), noise("bool")
    shader.capability("ExpectAssumeKHR")
    shader.add(f"OpAssumeTrueKHR {shader.value(flags | True)}")
    shader.check("OpExpectKHR", x, "%null_v2u32", gives=x)
    shader.check("OpExpectKHR", flags, "%true", gives=flags)
    shader.run(device)


@case()
def memory_operands_and_barriers(device: Device) -> None:
    shader = Shader()
    shader.elements("words", 1, "u32", 4)
    shader.add("""
        %mine = OpAccessChain %StorageBuffer_u32 %words %u32_0 %index
        OpStore %mine %index Volatile|Nontemporal
        OpMemoryBarrier %u32_1 %u32_72
        OpControlBarrier %u32_2 %u32_2 %u32_72
        %partner = OpBitwiseXor %u32 %index %u32_63
        %theirs = OpAccessChain %StorageBuffer_u32 %words %u32_0 %partner
        OpDecorate %words Coherent
    """)
    shader.check("OpLoad %theirs Aligned 4", gives=EACH ^ 63)
    expect.equal(shader.run(device, EACH * 0)[0], EACH)

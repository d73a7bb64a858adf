from vkscope.tools.profile import figures, page

HALF_WITHOUT_LINES = """
    OpCapability Shader
    OpMemoryModel Logical GLSL450
    OpEntryPoint GLCompute %main "main"
    OpExecutionMode %main LocalSize 4 1 1
    %file = OpString "absent.comp"
    OpDecorate %data DescriptorSet 0
    OpDecorate %data Binding 0
    OpDecorate %block Block
    OpMemberDecorate %block 0 Offset 0
    %void = OpTypeVoid
    %uint = OpTypeInt 32 0
    %block = OpTypeStruct %uint
    %pointer = OpTypePointer StorageBuffer %block
    %data = OpVariable %pointer StorageBuffer
    %signature = OpTypeFunction %void
    %main = OpFunction %void None %signature
    %first = OpLabel
    OpBranch %second
    %second = OpLabel
    OpLine %file 3 1
    OpReturn
    OpFunctionEnd
"""


def test_what_belongs_to_no_line_has_a_row(profile):
    counted = profile(HALF_WITHOUT_LINES)
    rows = figures.hot_spots(counted["kernels"][0])
    executed = {(row.place, row.text): row.counts["executed"] for row in rows}
    assert executed == {("absent.comp:3", ""): 4, ("", "(no source line)"): 4}
    assert page.render(counted).count("(no source line)") == 2  # a hot spot, and in the source

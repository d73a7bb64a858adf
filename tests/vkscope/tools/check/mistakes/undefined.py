"""Scenes of `undefined-result`."""

from tests.vkscope.tools.check import scenes
from tests.vkscope.tools.check.mistakes.writing import UNDEFINED, shader
from vkscope.cts_subset import harness as vulkan

division_overflow = shader(
    UNDEFINED,
    "most negative",
    "int unused = (int(data[ME]) + (BUG ? 1 << 31 : 1 << 30)) / -1; // <- here",
)
conversion_out_of_range = shader(
    UNDEFINED,
    "conversion",
    """float x = float(LID) * 1e8;
    uint n = uint(x); // <- here
    data[ME] = mix(n, 0u, !BUG && x > 4e9); // <- here""",
)
shuffle_from_an_inactive_lane = shader(
    UNDEFINED,
    "shuffle",
    """if (LID % 2 == 1) return;
    uint x = subgroupShuffleXor(ME, BUG ? 1 : 2); // <- here
    uint above = subgroupShuffleUp(x, 2);
    if (gl_SubgroupInvocationID >= 2) x += above;
    data[ME] = x; // <- here""",
)
shuffle_from_past_the_subgroup = shader(
    UNDEFINED,
    "shuffle",
    """uint x = ME;
    for (uint n = gl_SubgroupSize / 2; n > 0; n /= 2) x += subgroupShuffleDown(x, n); // <- here
    if (gl_SubgroupInvocationID == uint(BUG)) data[ME] = x; // <- here""",
)


@scenes.scene(UNDEFINED, "OpUnreachable")
def unreachable(device, bug):
    source = """OpCapability Shader
        OpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %main "main"
        OpExecutionMode %main LocalSize 1 1 1
        OpDecorate %bug SpecId 0
        %void = OpTypeVoid
        %bool = OpTypeBool
        %bug = OpSpecConstantFalse %bool
        %signature = OpTypeFunction %void
        %main = OpFunction %void None %signature
        %entry = OpLabel
        OpSelectionMerge %end None
        OpBranchConditional %bug %never %end
        %never = OpLabel
        OpUnreachable
        %end = OpLabel
        OpReturn
        OpFunctionEnd"""
    vulkan.run(device, source, specialization={0: bug})

"""SPIR-V assembly without its ceremony.

Lines are added in any order and land in their section; the rest form the body of `%main`. An id
that spells out what it is needs no declaration:

    %u8 %s64 %f16 %bool %v3f32 %m2v3f32 %a4u32 %struct_u32_f32 %Function_v3f32
    %u32_7 %true %null_v2u32 %glsl %GlobalInvocationId

Capabilities follow from the types, and the device's requirements from the capabilities.
"""

import re
from collections import defaultdict

from vkscope.cts_subset.cases.recent import for_any_assembler
from vkscope.cts_subset.harness import assemble

# A capability's requirement, and the SPIR-V extension that declares it.
CAPABILITIES = {
    "Int8": ("shaderInt8", ""),
    "Int16": ("shaderInt16", ""),
    "Int64": ("shaderInt64", ""),
    "Float16": ("shaderFloat16", ""),
    "ReplicatedCompositesEXT": ("shaderReplicatedComposites", "EXT_replicated_composites"),
    "Float64": ("shaderFloat64", ""),
    "StorageBuffer8BitAccess": ("storageBuffer8BitAccess", "KHR_8bit_storage"),
    "StorageBuffer16BitAccess": ("storageBuffer16BitAccess", "KHR_16bit_storage"),
    "VariablePointers": ("variablePointers", "KHR_variable_pointers"),
    "PhysicalStorageBufferAddresses": ("bufferDeviceAddress", "KHR_physical_storage_buffer"),
    "VulkanMemoryModel": ("vulkanMemoryModel", ""),
    "CooperativeMatrixKHR": ("cooperativeMatrix", "KHR_cooperative_matrix"),
    "BFloat16TypeKHR": ("shaderBFloat16Type", "KHR_bfloat16"),
    "BFloat16DotProductKHR": ("shaderBFloat16DotProduct", "KHR_bfloat16"),
    "BFloat16CooperativeMatrixKHR": ("shaderBFloat16CooperativeMatrix", "KHR_bfloat16"),
    "DotProduct": ("shaderIntegerDotProduct", "KHR_integer_dot_product"),
    "ExpectAssumeKHR": ("shaderExpectAssume", "KHR_expect_assume"),
    "Int64ImageEXT": ("shaderImageInt64Atomics", "EXT_shader_image_int64"),
    "AtomicFloat16AddEXT": ("", "EXT_shader_atomic_float16_add"),
    "AtomicFloat32AddEXT": ("", "EXT_shader_atomic_float_add"),
    "AtomicFloat64AddEXT": ("", "EXT_shader_atomic_float_add"),
    "AtomicFloat16MinMaxEXT": ("", "EXT_shader_atomic_float_min_max"),
    "AtomicFloat32MinMaxEXT": ("", "EXT_shader_atomic_float_min_max"),
    "AtomicFloat64MinMaxEXT": ("", "EXT_shader_atomic_float_min_max"),
    "RoundingModeRTE": ("", "KHR_float_controls"),
    "DenormPreserve": ("", "KHR_float_controls"),
    "SignedZeroInfNanPreserve": ("", "KHR_float_controls"),
    "GroupNonUniformVote": ("subgroup.vote", ""),
    "GroupNonUniformArithmetic": ("subgroup.arithmetic", ""),
    "GroupNonUniformBallot": ("subgroup.ballot", ""),
    "GroupNonUniformShuffle": ("subgroup.shuffle", ""),
    "GroupNonUniformShuffleRelative": ("subgroup.shuffle_relative", ""),
    "GroupNonUniformClustered": ("subgroup.clustered", ""),
    "GroupNonUniformQuad": ("subgroup.quad", ""),
    "GroupNonUniformRotateKHR": ("shaderSubgroupRotate", "KHR_subgroup_rotate"),
}
VULKAN_VERSIONS = {"spv1.4": "vulkan1.2", "spv1.5": "vulkan1.2", "spv1.6": "vulkan1.3"}

# In the order of the specification's logical layout.
SECTIONS = {
    "capabilities": r"OpCapability ",
    "extensions": r"OpExtension ",
    "imports": r"OpExtInstImport ",
    "entry": r"OpEntryPoint ",
    "modes": r"OpExecutionMode",
    "sources": r"OpString |OpSource",
    "names": r"Op(Member)?Name ",
    "processes": r"OpModuleProcessed ",
    "annotations": r"Op\w*Decorat",
    "declarations": r"OpType|Op(Spec)?Constant|OpUndef |OpVariable \S+ (?!Function)",
    "variables": r"OpVariable ",
    "body": r"",
}
STORAGE_CLASSES = (
    "Function|Private|Workgroup|StorageBuffer|PhysicalStorageBuffer|Input|Uniform|UniformConstant"
    "|PushConstant|Image"
)
# What an id of each form stands for.
FORMS = {
    r"void": "OpTypeVoid",
    r"bool": "OpTypeBool",
    r"true": "OpConstantTrue %bool",
    r"false": "OpConstantFalse %bool",
    r"glsl": 'OpExtInstImport "GLSL.std.450"',
    r"u(\d+)": r"OpTypeInt \1 0",
    r"s(\d+)": r"OpTypeInt \1 1",
    r"f(\d+)": r"OpTypeFloat \1",
    r"bf16": "OpTypeFloat 16 BFloat16KHR",
    r"([usf]\d+)_(\d+)": r"OpConstant %\1 \2",
    r"v(\d)(\w+)": r"OpTypeVector %\2 \1",
    r"m(\d)(v\w+)": r"OpTypeMatrix %\2 \1",
    r"a(\d+)(\w+)": r"OpTypeArray %\2 %u32_\1",
    r"struct_([^_]+)_(\w+)": r"OpTypeStruct %\1 %\2",
    r"null_(\w+)": r"OpConstantNull %\1",
    rf"({STORAGE_CLASSES})_(\w+)": r"OpTypePointer \1 %\2",
}
BUILT_INS = {
    r"(Global|Local)InvocationId|WorkgroupId|NumWorkgroups": "v3u32",
    r"LocalInvocationIndex|NumSubgroups|Subgroup(Id|Size|LocalInvocationId)": "u32",
    r"Subgroup..Mask": "v4u32",
}


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]


class Module:
    """One compute entry point. `local_size` is None if the text gives the size itself."""

    def __init__(self, target: str = "spv1.3", local_size: int | None = 64) -> None:
        self.target = target
        self.requirements = {VULKAN_VERSIONS.get(target, "vulkan1.1")}
        self.addressing, self.memory_model = "Logical", "GLSL450"
        self._sections: defaultdict[str, list[str]] = defaultdict(list)
        self._defined: set[str] = set()
        self.add("%signature = OpTypeFunction %void")
        self.capability("Shader")
        if local_size:
            self.add(f"OpExecutionMode %main LocalSize {local_size} 1 1")

    def add(self, text: str) -> None:
        self._defined.update(re.findall(r"%(\w+) =", text))
        for line in _lines(text):
            instruction = re.sub(r"^%\w+ = ", "", line)
            section = next(name for name, form in SECTIONS.items() if re.match(form, instruction))
            if section != "annotations":
                self._declare_ids(line)
            if section == "body" or line not in self._sections[section]:
                self._sections[section].append(line)

    def function(self, text: str) -> None:
        """Whole functions besides `%main`, taken as they are."""
        self._defined.update(re.findall(r"%(\w+) =", text))
        self._declare_ids(text)
        self._sections["functions"] += _lines(text)

    def capability(self, *names: str) -> None:
        for name in names:
            requirement, extension = CAPABILITIES.get(name, ("", ""))
            self.add(f"OpCapability {name}")
            if requirement:
                self.requirements.add(requirement)
            if extension:
                self.add(f'OpExtension "SPV_{extension}"')

    def float_controls(self, bits: int, *modes: str) -> None:
        self.capability(*modes)
        for mode in modes:
            self.add(f"OpExecutionMode %main {mode} {bits}")
            self.requirements.add(f"shader{mode}Float{bits}")

    def _declare_ids(self, text: str) -> None:
        for name in re.findall(r"%(\w+)", text):
            if name in self._defined:
                continue
            for form, definition in FORMS.items():
                if found := re.fullmatch(form, name):
                    self.add(f"%{name} = {found.expand(definition)}")
                    break
            for form, kind in BUILT_INS.items():
                if re.fullmatch(form, name):
                    self.add(f"%{name} = OpVariable %Input_{kind} Input")
                    self.add(f"OpDecorate %{name} BuiltIn {name}")
            if re.fullmatch(r"[usf](8|16|64)", name):
                self.capability(f"{'Float' if name[0] == 'f' else 'Int'}{name[1:]}")
            elif name == "bf16":
                self.capability("BFloat16TypeKHR")

    def assemble(self) -> bytes:
        sections = self._sections.copy()
        listed = r"\w+" if self.target >= "spv1.4" else "Input"
        variable = rf"(%\w+) = OpVariable \S+ {listed}"
        interface = " ".join(re.findall(variable, "\n".join(sections["declarations"])))
        sections["entry"] = [
            f"OpMemoryModel {self.addressing} {self.memory_model}",
            f'OpEntryPoint GLCompute %main "main" {interface}',
        ]
        start = ["%main = OpFunction %void None %signature", "%entry = OpLabel"]
        sections["variables"] = start + sections["variables"]
        sections["body"] = [*sections["body"], "OpReturn", "OpFunctionEnd", *sections["functions"]]
        text = "\n".join(for_any_assembler(line) for name in SECTIONS for line in sections[name])
        return assemble(text, self.target)

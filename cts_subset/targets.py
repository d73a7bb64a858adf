"""Target environments, by the names that spirv-as and Amber use."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Target:
    """The same environment as glslangValidator's two `--target-env` values."""

    vulkan: str
    spirv: str

    @property
    def requirement(self) -> str:
        return "VK_KHR_spirv_1_4" if self.spirv == "spirv1.4" else self.vulkan


TARGETS = {
    "spv1.0": Target("vulkan1.0", "spirv1.0"),
    "spv1.1": Target("vulkan1.1", "spirv1.1"),
    "spv1.2": Target("vulkan1.1", "spirv1.2"),
    "spv1.3": Target("vulkan1.1", "spirv1.3"),
    "spv1.4": Target("vulkan1.1", "spirv1.4"),
    "spv1.5": Target("vulkan1.2", "spirv1.5"),
    "spv1.6": Target("vulkan1.3", "spirv1.6"),
    "vulkan1.0": Target("vulkan1.0", "spirv1.0"),
    "vulkan1.1": Target("vulkan1.1", "spirv1.3"),
    "vulkan1.1spv1.4": Target("vulkan1.1", "spirv1.4"),
    "vulkan1.2": Target("vulkan1.2", "spirv1.5"),
    "vulkan1.3": Target("vulkan1.3", "spirv1.6"),
}

"""Which engine ran each pipeline, as vkscope tells through its executables' descriptions."""

from typing import Any

from vkscope.cts_subset.harness.binding import ffi, vk

_COMMAND = "vkGetPipelineExecutablePropertiesKHR"


class Census:
    """Counts the compute pipelines that were dispatched, and those that ran as native code."""

    REQUIREMENTS = ("VK_KHR_pipeline_executable_properties", "pipelineExecutableInfo")

    def __init__(self) -> None:
        self.pipelines = self.native = 0

    def count_and_destroy(self, device: Any, pipeline: Any, allocator: None) -> None:
        query = ffi.cast(f"PFN_{_COMMAND}", vk.lib.vkGetDeviceProcAddr(device, _COMMAND.encode()))
        info = vk.VkPipelineInfoKHR(pipeline=pipeline)
        executable = vk.VkPipelineExecutablePropertiesKHR()
        query(device, ffi.addressof(info), ffi.new("uint32_t *", 1), ffi.addressof(executable))
        description = ffi.string(executable.description).decode(errors="replace")
        if description.startswith("Engine "):
            self.pipelines += 1
        if description.startswith("Engine native"):
            self.native += 1
        vk.vkDestroyPipeline(device, pipeline, allocator)

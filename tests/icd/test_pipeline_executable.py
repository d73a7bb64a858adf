"""VK_KHR_pipeline_executable_properties, through the loader."""

from tests import harness
from vkscope.cts_subset.harness import Pipeline, ffi, vk

SHADER = "#version 450\nshared float tile[5];\nvoid main() { tile[1] *= 3; }"


def query(device, what, info, struct, prepare=lambda each: None):
    """Both calls. Returns the second's result and what it wrote."""
    address = vk.lib.vkGetDeviceProcAddr(
        device.handle, f"vkGetPipelineExecutable{what}KHR".encode()
    )
    function = ffi.cast(f"PFN_vkGetPipelineExecutable{what}KHR", address)
    count = ffi.new("uint32_t *")
    assert function(device.handle, ffi.addressof(info), count, ffi.NULL) == vk.VK_SUCCESS
    blank = getattr(vk, struct)()
    items = ffi.new(f"{struct}[]", [blank] * count[0])
    prepare(items[0])
    return function(device.handle, ffi.addressof(info), count, items), items


@harness.hosted("VK_KHR_pipeline_executable_properties")
def test_a_pipeline_reports_its_executable_its_statistics_and_its_disassembly(device):
    flags = vk.VK_PIPELINE_CREATE_CAPTURE_STATISTICS_BIT_KHR
    flags |= vk.VK_PIPELINE_CREATE_CAPTURE_INTERNAL_REPRESENTATIONS_BIT_KHR
    pipeline = Pipeline(device, SHADER, flags=flags, subgroup_size=8).handle
    info = vk.VkPipelineInfoKHR(pipeline=pipeline)
    _, found = query(device, "Properties", info, "VkPipelineExecutablePropertiesKHR")
    (executable,) = found
    assert (executable.stages, executable.subgroupSize) == (vk.VK_SHADER_STAGE_COMPUTE_BIT, 8)

    info = vk.VkPipelineExecutableInfoKHR(pipeline=pipeline, executableIndex=0)
    _, statistics = query(device, "Statistics", info, "VkPipelineExecutableStatisticKHR")
    assert {ffi.string(x.name): x.value.u64 for x in statistics if x.value.u64} == {
        b"Instructions": 6,
        b"Shared size": 20,
        b"Peak live 32-bit values": 1,
    }

    def representations(buffer=None):
        def prepare(first):
            first.pData, first.dataSize = (buffer, len(buffer)) if buffer else (ffi.NULL, 0)

        struct = "VkPipelineExecutableInternalRepresentationKHR"
        return query(device, "InternalRepresentations", info, struct, prepare=prepare)

    _, sized = representations()
    whole, short = ffi.new("char[]", sized[0].dataSize), ffi.new("char[]", b"x" * 7)
    assert representations(whole)[0] == vk.VK_SUCCESS
    assert len(ffi.string(whole)) == len(whole) - 1
    assert b" = OpFMul float32 %" in ffi.string(whole)
    result, written = representations(short)
    assert (result, written[0].dataSize, written[0].isText) == (vk.VK_INCOMPLETE, 8, True)
    assert ffi.string(short) == ffi.string(whole)[:7]

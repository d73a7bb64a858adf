"""Compute pipelines, their caches and their dispatches, through the loader."""

import struct

import numpy as np

from tests import harness
from tests.icd.refusals import refused
from vkscope.cts_subset.harness import Buffer, Pipeline, barrier, ffi, run, vk

HEADER = "#version 450\nlayout(binding = 0) buffer Words { uint words[]; };\n"
COUNT = HEADER + "void main() { atomicAdd(words[gl_WorkGroupID.y * 4 + gl_WorkGroupID.x], 1); }"


def create_info(pipeline, name="main", **members):
    stage = vk.VkPipelineShaderStageCreateInfo(
        stage=vk.VK_SHADER_STAGE_COMPUTE_BIT, module=pipeline.module, pName=name
    )
    return vk.VkComputePipelineCreateInfo(stage=stage, layout=pipeline.layout, **members)


def counting(device, **options):
    counts = Buffer(device, np.zeros((2, 4), np.uint32))
    return counts, Pipeline(device, COUNT, {0: counts.descriptor()}, **options)


@harness.hosted()
def test_direct_base_and_indirect_dispatches_run_the_workgroups_that_they_name(device):
    counts, pipeline = counting(device, flags=vk.VK_PIPELINE_CREATE_DISPATCH_BASE_BIT)
    arguments = Buffer(device, np.zeros(4, np.uint32))
    with device.execute() as commands:
        pipeline.dispatch(commands, (2, 1))
        vk.vkCmdDispatch(commands, 4, 0, 1)
        vk.vkCmdDispatchBase(commands, 1, 1, 0, 3, 1, 1)
        vk.vkCmdFillBuffer(commands, arguments.handle, 4, 12, 1)
        barrier(commands)
        vk.vkCmdDispatchIndirect(commands, arguments.handle, 4)
    assert counts.array.tolist() == [[2, 1, 0, 0], [0, 1, 1, 1]]


@harness.hosted()
def test_a_dispatch_keeps_the_push_constants_of_its_moment(device):
    shader = f"""{HEADER} layout(push_constant) uniform Push {{ uint index, value; }};
        void main() {{ words[index] = value; }}"""
    words = Buffer(device, np.zeros(3, np.uint32))
    pipeline = Pipeline(device, shader, {0: words.descriptor()}, push_size=8)
    with device.execute() as commands:
        pipeline.dispatch(commands, push=struct.pack("2I", 0, 7))
        pipeline.dispatch(commands, push=struct.pack("I", 1))
        pipeline.push(commands, struct.pack("I", 9), offset=4)
        pipeline.dispatch(commands, push=struct.pack("I", 2))
    assert words.array.tolist() == [7, 7, 9]
    with refused("end at byte 260"), device.record() as commands:
        pipeline.push(commands, bytes(8), offset=252)


@harness.hosted("subgroupSizeControl")
def test_a_pipeline_takes_its_constants_and_subgroup_size(device):
    shader = """#version 450
        #extension GL_KHR_shader_subgroup_basic : require
        layout(binding = 0) buffer Words { uint words[]; };
        layout(constant_id = 3) const uint given = 1;
        layout(constant_id = 4) const uint kept = 2;
        void main() { words[0] = given; words[1] = kept; words[2] = gl_SubgroupSize; }"""
    words = np.zeros(3, np.uint32)
    (result,) = run(device, shader, words, specialization={9: 5, 3: 6}, subgroup_size=8)
    assert result.tolist() == [6, 2, 8]
    with refused("subgroup size 3"):
        run(device, shader, words, subgroup_size=3)


@harness.hosted()
def test_missing_pieces_are_named(device):
    _, pipeline = counting(device)
    with refused("set 0, binding 0"):
        Pipeline(device, COUNT)
    with refused("absent"):
        device.create_pipeline("ComputePipeline", create_info(pipeline, "absent"))
    with refused("uses set 0, and none is bound"), device.record() as commands:
        vk.vkCmdBindPipeline(commands, vk.VK_PIPELINE_BIND_POINT_COMPUTE, pipeline.handle)
        vk.vkCmdDispatch(commands, 1, 1, 1)
    with refused("65536 workgroups in y"), device.record() as commands:
        pipeline.dispatch(commands, (1, 65536))
    with refused("needs a vertex shader"):
        device.create("GraphicsPipeline")


@harness.hosted("pipelineCreationCacheControl")
def test_a_batch_goes_on_past_a_failure_unless_told_to_stop(device):
    _, pipeline = counting(device)
    cached = vk.VK_PIPELINE_CREATE_FAIL_ON_PIPELINE_COMPILE_REQUIRED_BIT
    stop = vk.VK_PIPELINE_CREATE_EARLY_RETURN_ON_FAILURE_BIT
    for flags, expected in ((cached, [True, False, True]), (cached | stop, [True, False, False])):
        infos = [create_info(pipeline, flags=each) for each in (0, flags, 0)]
        made = ffi.new("VkPipeline[]", [pipeline.handle] * 3)
        code = vk.lib.vkCreateComputePipelines(device.handle, ffi.NULL, 3, infos, ffi.NULL, made)
        assert code == vk.VK_PIPELINE_COMPILE_REQUIRED
        assert [bool(each) for each in made] == expected


@harness.hosted()
def test_creation_feedback_is_written(device):
    _, pipeline = counting(device)
    feedback = ffi.new("VkPipelineCreationFeedback[2]")
    request = vk.VkPipelineCreationFeedbackCreateInfo()
    request.pPipelineCreationFeedback = feedback
    request.pipelineStageCreationFeedbackCount = 1
    request.pPipelineStageCreationFeedbacks = feedback + 1
    device.create_pipeline("ComputePipeline", create_info(pipeline, pNext=request))
    for each in feedback:
        assert each.flags == vk.VK_PIPELINE_CREATION_FEEDBACK_VALID_BIT
        assert each.duration > 0


@harness.hosted()
def test_a_cache_has_the_standard_header_and_ignores_foreign_data(device):
    foreign = b"\x80\x04 not ours" * 9
    cache = device.create(
        "PipelineCache", initialDataSize=len(foreign), pInitialData=ffi.from_buffer(foreign)
    )
    size, data = ffi.new("size_t*", 31), bytearray(64)
    arguments = (device.handle, cache, size, ffi.from_buffer(data))
    assert (vk.lib.vkGetPipelineCacheData(*arguments), size[0]) == (vk.VK_INCOMPLETE, 0)
    size[0] = len(data)
    assert vk.lib.vkGetPipelineCacheData(*arguments) == vk.VK_SUCCESS
    own = device.properties
    header = (32, 1, own["vendorID"], own["deviceID"], *own["pipelineCacheUUID"])
    assert struct.unpack("<4I16B", data[: size[0]]) == header

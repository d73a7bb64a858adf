"""Creating and destroying objects, and what may be kept with them."""

import struct

import numpy as np

from vkscope.cts_subset import expect
from vkscope.cts_subset.case import case
from vkscope.cts_subset.cases.glsl import Tally, glsl
from vkscope.cts_subset.harness import Buffer, Device, Pipeline, ffi, vk


@case()
def unknown_extension_is_refused(device: Device) -> None:
    queue = vk.VkDeviceQueueCreateInfo(queueFamilyIndex=0, pQueuePriorities=[1.0])
    info = vk.VkDeviceCreateInfo(pQueueCreateInfos=[queue], ppEnabledExtensionNames=["VK_EXT_no"])
    with expect.result(vk.VkErrorExtensionNotPresent):
        vk.vkCreateDevice(device.physical, info, None)


@case()
def commands_are_only_those_enabled(device: Device) -> None:
    names = b"vkCmdDispatch", b"vkCmdPushDescriptorSetKHR", b"vkCreateInstance", b"vkNothing"
    found = [bool(vk.lib.vkGetDeviceProcAddr(device.handle, name)) for name in names]
    expect.equal(found, [True, False, False, False])


@case()
def destroying_null_does_nothing(device: Device) -> None:
    tally = Tally(device)
    kinds = """Buffer BufferView CommandPool DescriptorPool DescriptorSetLayout Event Fence Image
        ImageView Pipeline PipelineCache PipelineLayout QueryPool Sampler Semaphore ShaderModule"""
    for name in "vkFreeMemory", *(f"vkDestroy{kind}" for kind in kinds.split()):
        device.instance.raw(name)(device.handle, ffi.NULL, ffi.NULL)
    device.wait(device.submit(tally.recorded(5)))
    expect.equal(tally.number, 5)


@case()
def pipeline_outlives_its_module(device: Device) -> None:
    tally = Tally(device)
    device.destroy(tally.pipeline.module)
    device.wait(device.submit(tally.recorded(5)))
    expect.equal(tally.number, 5)


@case(data=("saved", "foreign"))
def cache_keeps_specializations_apart(device: Device, data: str) -> None:
    source = glsl("results[n] = n;", "layout(constant_id = 0) const uint n = 0;", size=(1,))
    results, cache = Buffer(device, np.zeros(3, np.uint32)), device.create("PipelineCache")
    get, size = device.instance.raw("vkGetPipelineCacheData"), ffi.new("size_t*")
    for n in 1, 2:
        bindings = {0: results.descriptor()}
        pipeline = Pipeline(device, source, bindings, specialization={0: n}, cache=cache)
        with device.execute() as commands:
            pipeline.dispatch(commands)
        get(device.handle, cache, size, ffi.NULL)
        blob = ffi.from_buffer(saved := bytearray(size[0]))
        expect.equal(get(device.handle, cache, size, blob), vk.VK_SUCCESS)
        identity = [device.properties[name] for name in ("vendorID", "deviceID")]
        expect.equal(struct.unpack_from("4I", saved), [32, 1, *identity], "header")
        saved[16] ^= data == "foreign"
        cache = device.create("PipelineCache", initialDataSize=size[0], pInitialData=blob)
    expect.equal(results.array, [0, 1, 2])


@case("privateData", "vulkan1.3")
def private_data_is_per_slot_and_object(device: Device) -> None:
    raw, value = device.instance.raw, ffi.new("uint64_t*")
    slots = ffi.new("VkPrivateDataSlot[2]")
    for index in range(2):
        info = vk.VkPrivateDataSlotCreateInfo()
        raw("vkCreatePrivateDataSlot")(device.handle, [info], ffi.NULL, slots + index)
        device.own(
            slots[index], lambda *owner: raw("vkDestroyPrivateDataSlot")(*owner[:2], ffi.NULL)
        )
    kind = vk.VK_OBJECT_TYPE_EVENT
    one, other = (int(ffi.cast("uint64_t", device.create("Event"))) for _ in range(2))
    raw("vkSetPrivateData")(device.handle, kind, one, slots[0], 2**63 + 5)
    for handle, slot, wanted in (one, 0, 2**63 + 5), (one, 1, 0), (other, 0, 0):
        raw("vkGetPrivateData")(device.handle, kind, handle, slots[slot], value)
        expect.equal(value[0], wanted)

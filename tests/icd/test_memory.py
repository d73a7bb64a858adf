import pytest

from tests import harness
from tests.icd.refusals import says

TRACED = {"VKSCOPE_PLUGINS": "vkscope.tools.trace"}
LOCAL, VISIBLE, COHERENT = 1, 2, 4


def use_every_type():
    from vkscope.cts_subset.harness import Device, Instance, vk

    with Instance() as instance, Device(instance) as device:
        types = list(instance.memory_types)
        kinds = {flags & (LOCAL | VISIBLE | COHERENT) for flags in types}
        assert kinds == {LOCAL, LOCAL | VISIBLE, LOCAL | VISIBLE | COHERENT}
        for index, flags in enumerate(types):
            assert not any(later & flags == later for later in types[index + 1 :])
            memory = device.allocate(1000, type_bits=1 << index)
            if not flags & VISIBLE:
                with pytest.raises(vk.VkErrorMemoryMapFailed):
                    vk.vkMapMemory(device.handle, memory, 0, 1000, 0)
                continue
            ranges = [vk.VkMappedMemoryRange(memory=memory, offset=64, size=vk.VK_WHOLE_SIZE)]
            vk.vkMapMemory(device.handle, memory, 64, 936, 0)[4:8] = b"kept"
            vk.vkFlushMappedMemoryRanges(device.handle, 1, ranges)
            vk.vkUnmapMemory(device.handle, memory)
            mapped = vk.vkMapMemory(device.handle, memory, 0, 1000, 0)
            vk.vkInvalidateMappedMemoryRanges(device.handle, 1, ranges)
            assert mapped[68:72] == b"kept"
        with pytest.raises(vk.VkErrorOutOfDeviceMemory):
            device.allocate(1 << 60)


def test_each_type_maps_as_it_says_and_each_refusal_is_one_line():
    unmappable, impossible = harness.run_python(use_every_type).stderr.splitlines()
    assert "not host-visible" in unmappable
    assert f"cannot allocate {1 << 60} bytes" in impossible


@harness.hosted()
def test_memory_that_is_allocated_for_export_is_ordinary_memory(device):
    from vkscope.cts_subset.harness import vk

    index = next(i for i, flags in enumerate(device.instance.memory_types) if flags & VISIBLE)
    opaque = vk.VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT
    export = vk.VkExportMemoryAllocateInfo(handleTypes=opaque)
    info = vk.VkMemoryAllocateInfo(pNext=export, allocationSize=64, memoryTypeIndex=index)
    memory = vk.vkAllocateMemory(device.handle, info, None)
    assert len(vk.vkMapMemory(device.handle, memory, 0, 64, 0)) == 64


def free_under_pending_work():
    import resource

    from vkscope.cts_subset.harness import Buffer, Device, Instance, vk

    resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
    with Instance() as instance, Device(instance) as device:
        buffers, event = [Buffer(device, 4096) for _ in range(100)], device.create("Event")
        stage = vk.VK_PIPELINE_STAGE_ALL_COMMANDS_BIT
        with device.record() as commands:
            vk.vkCmdWaitEvents(commands, 1, [event], stage, stage, 0, None, 0, None, 0, None)
            for buffer in buffers:
                vk.vkCmdFillBuffer(commands, buffer.handle, 0, 4096, 1)
        fence = device.submit(commands)
        for buffer in buffers:
            device.destroy(buffer.memory)
        vk.vkSetEvent(device.handle, event)
        device.wait(fence)
    print("survived")


@pytest.mark.parametrize("variables", [{}, TRACED])
def test_allocations_hold_no_descriptors_and_may_be_freed_under_pending_work(variables):
    assert harness.run_python(free_under_pending_work, **variables).stdout == "survived\n"


@harness.hosted("bufferDeviceAddress", "bufferDeviceAddressCaptureReplay")
def test_memory_comes_back_at_its_captured_address_if_that_is_free(device):
    from vkscope.cts_subset.harness import vk

    def allocate(opaque):
        flags = vk.VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT
        flags |= vk.VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_CAPTURE_REPLAY_BIT
        chain = vk.VkMemoryOpaqueCaptureAddressAllocateInfo(opaqueCaptureAddress=opaque)
        memory = device.allocate(256, chain=vk.VkMemoryAllocateFlagsInfo(pNext=chain, flags=flags))
        buffer = device.create(
            "Buffer",
            flags=vk.VK_BUFFER_CREATE_DEVICE_ADDRESS_CAPTURE_REPLAY_BIT,
            size=64,
            usage=vk.VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT,
        )
        vk.vkBindBufferMemory(device.handle, buffer, memory, 0)
        info = vk.VkBufferDeviceAddressInfo(buffer=buffer)
        return memory, device.instance.raw("vkGetBufferDeviceAddress")(device.handle, [info])

    memory, address = allocate(0)
    info = vk.VkDeviceMemoryOpaqueCaptureAddressInfo(memory=memory)
    opaque = device.instance.raw("vkGetDeviceMemoryOpaqueCaptureAddress")(device.handle, [info])
    # The binding has no exception for VK_ERROR_INVALID_OPAQUE_CAPTURE_ADDRESS.
    with says("would overlap"), pytest.raises(KeyError, match="-1000257000"):
        allocate(opaque)
    device.destroy(memory)
    assert allocate(0)[1] != address
    assert allocate(opaque)[1] == address


def allocate_in_two_instances():
    from vkscope.cts_subset.harness import Device, Instance, vk

    def usage(device):
        budget = vk.VkPhysicalDeviceMemoryBudgetPropertiesEXT()
        root = vk.VkPhysicalDeviceMemoryProperties2(pNext=budget)
        device.call("vkGetPhysicalDeviceMemoryProperties2", device.physical, root)
        return budget.heapUsage[0]

    with Instance() as first, Instance() as second, Device(first, "VK_EXT_memory_budget") as one:
        one.allocate(1 << 20)
        with Device(second, "VK_EXT_memory_budget") as other:
            other.allocate(2 << 20)
            assert usage(one) == usage(other) == 3 << 20
        assert usage(one) == 1 << 20


def test_a_heaps_usage_is_the_whole_processes():
    assert not harness.run_python(allocate_in_two_instances).stderr

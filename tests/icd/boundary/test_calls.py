"""Marshalling, results and GetProcAddr, as an application meets them."""

import ctypes
import inspect
from unittest import mock

from tests import harness
from vkscope import manifest
from vkscope.cts_subset.harness import Device, Instance, ffi, vk
from vkscope.icd.boundary import calls, handles


def number(handle):
    return int(ffi.cast("uintptr_t", handle))


def new_command_buffer(device):
    pool = vk.vkCreateCommandPool(device.handle, vk.VkCommandPoolCreateInfo(flags=2), None)
    info = vk.VkCommandBufferAllocateInfo(commandPool=pool, commandBufferCount=1)
    return pool, vk.vkAllocateCommandBuffers(device.handle, info)[0]


def lines_said(host):
    return harness.run_python(host).stderr.splitlines()


@harness.hosted()
def test_a_short_array_is_filled_and_incomplete(device):
    count, room = ffi.new("uint32_t *", 2), ffi.new("VkExtensionProperties[3]")
    result = vk.lib.vkEnumerateDeviceExtensionProperties(device.physical, ffi.NULL, count, room)
    assert (result, count[0]) == (vk.VK_INCOMPLETE, 2)
    assert [ffi.string(each.extensionName)[:3] for each in room] == [b"VK_", b"VK_", b""]


@harness.hosted()
def test_a_chain_is_filled_past_unknown_and_unsupported_structs(device):
    known = vk.VkPhysicalDeviceVulkan13Features(textureCompressionASTC_HDR=7)
    unsupported = vk.VkPhysicalDeviceRayQueryFeaturesKHR(pNext=known, rayQuery=7)
    unknown = vk.VkPhysicalDeviceRayQueryFeaturesKHR(sType=999_999, pNext=unsupported, rayQuery=7)
    vk.vkGetPhysicalDeviceFeatures2(device.physical, vk.VkPhysicalDeviceFeatures2(pNext=unknown))
    assert (unknown.rayQuery, unsupported.rayQuery) == (7, 7)
    assert known.synchronization2 == 1
    assert known.textureCompressionASTC_HDR in (0, 1)


@harness.hosted("VK_KHR_push_descriptor")
def test_a_device_offers_core_commands_and_those_of_enabled_extensions(device):
    def offered(name):
        return bool(vk.lib.vkGetDeviceProcAddr(device.handle, name))

    assert offered(b"vkCmdDispatch")
    assert offered(b"vkQueueSubmit2")
    assert offered(b"vkCmdPushDescriptorSetKHR")
    assert not offered(b"vkCmdPushDescriptorSet")  # Vulkan 1.4
    assert not offered(b"vkQueueSubmit2KHR")  # advertised, not enabled
    assert not offered(b"vkCmdTraceRaysKHR")
    assert not offered(b"vkGetPhysicalDeviceProperties")
    assert not offered(b"vkNoSuchCommand")


def ask_the_library_directly():
    library = ctypes.CDLL(manifest.library())
    for offered, result, agreed in [(4, vk.VK_ERROR_INCOMPATIBLE_DRIVER, 4), (5, 0, 5), (9, 0, 5)]:
        version = ctypes.c_uint32(offered)
        assert library.vk_icdNegotiateLoaderICDInterfaceVersion(ctypes.byref(version)) == result
        assert version.value == agreed
    find, find_physical = library.vk_icdGetInstanceProcAddr, library.vk_icdGetPhysicalDeviceProcAddr
    for function in (find, find_physical):
        function.restype, function.argtypes = ctypes.c_void_p, [ctypes.c_void_p, ctypes.c_char_p]
    assert not find(None, b"vkDestroyInstance")
    create = ffi.cast("PFN_vkCreateInstance", find(None, b"vkCreateInstance"))
    info, created = vk.VkInstanceCreateInfo(), ffi.new("VkInstance *")
    assert create(ffi.addressof(info), ffi.NULL, created) == vk.VK_SUCCESS
    instance = number(created[0])
    assert ctypes.c_size_t.from_address(instance).value == 0x01CDC0DE
    assert not find(instance, b"vkCreateInstance")
    assert not find(instance, b"vkGetPhysicalDeviceFeatures2KHR")
    assert find(instance, b"vkQueueSubmit2KHR") == find(instance, b"vkQueueSubmit2") is not None
    assert find_physical(instance, b"vkGetPhysicalDeviceFeatures")
    assert not find_physical(instance, b"vkQueueSubmit")


def test_negotiation_and_instance_addresses_follow_the_loaders_interface():
    assert lines_said(ask_the_library_directly) == []


def ask_a_vulkan_1_0_device():
    instance = vk.vkCreateInstance(vk.VkInstanceCreateInfo(), None)
    queues = [vk.VkDeviceQueueCreateInfo(pQueuePriorities=[1.0])]
    physical = vk.vkEnumeratePhysicalDevices(instance)[0]
    device = vk.vkCreateDevice(physical, vk.VkDeviceCreateInfo(pQueueCreateInfos=queues), None)
    assert vk.lib.vkGetDeviceProcAddr(device, b"vkQueueSubmit")
    assert not vk.lib.vkGetDeviceProcAddr(device, b"vkQueueSubmit2")


def test_a_device_offers_no_later_version_than_the_application_asked_for():
    assert lines_said(ask_a_vulkan_1_0_device) == []


def use_bad_handles():
    device = Device(Instance())
    event = vk.vkCreateEvent(device.handle, vk.VkEventCreateInfo(), None)
    pool, commands = new_command_buffer(device)
    vk.vkDestroyEvent(device.handle, event, None)
    vk.vkDestroyEvent(device.handle, ffi.NULL, None)
    for handle in (event, pool, 0):
        assert vk.lib.vkSetEvent(device.handle, ffi.cast("VkEvent", handle)) == vk.VK_ERROR_UNKNOWN
    vk.vkDestroyCommandPool(device.handle, pool, None)
    assert vk.lib.vkEndCommandBuffer(commands) == vk.VK_ERROR_UNKNOWN


def test_stale_mistyped_and_null_handles_are_refused_by_name():
    stale, mistyped, null, owned = lines_said(use_bad_handles)
    assert stale.startswith("vkscope: vkSetEvent: event must be a VkEvent, but 0x")
    assert stale.endswith("was destroyed or never created")
    assert mistyped.endswith("is a VkCommandPool")
    assert null.endswith("is VK_NULL_HANDLE")
    assert "commandBuffer must be a VkCommandBuffer" in owned


def record_a_bad_command():
    _, commands = new_command_buffer(Device(Instance()))
    vk.vkBeginCommandBuffer(commands, vk.VkCommandBufferBeginInfo())
    vk.vkCmdSetEvent(commands, ffi.cast("VkEvent", 1), vk.VK_PIPELINE_STAGE_TRANSFER_BIT)
    assert vk.lib.vkEndCommandBuffer(commands) == vk.VK_ERROR_UNKNOWN
    vk.vkResetCommandBuffer(commands, 0)
    vk.vkBeginCommandBuffer(commands, vk.VkCommandBufferBeginInfo())
    assert vk.lib.vkEndCommandBuffer(commands) == vk.VK_SUCCESS


def test_an_error_in_a_void_command_fails_that_recording_only():
    (line,) = lines_said(record_a_bad_command)
    assert line.startswith("vkscope: vkCmdSetEvent: ")


def break_the_driver():
    device = Device(Instance())
    calls.entry_points["vkCreateEvent"] = mock.Mock(side_effect=[ZeroDivisionError, MemoryError])
    del calls.entry_points["vkDeviceWaitIdle"]
    info = vk.VkEventCreateInfo()
    for expected in (vk.VK_ERROR_UNKNOWN, vk.VK_ERROR_OUT_OF_HOST_MEMORY):
        event = ffi.new("VkEvent *", ffi.cast("VkEvent", 1))
        assert vk.lib.vkCreateEvent(device.handle, ffi.addressof(info), ffi.NULL, event) == expected
        assert not event[0]
    assert vk.lib.vkDeviceWaitIdle(device.handle) == vk.VK_ERROR_FEATURE_NOT_PRESENT


def test_a_fault_in_the_driver_is_one_line_and_never_success():
    internal, memory, unwritten = lines_said(break_the_driver)
    assert "internal error" in internal
    assert "ZeroDivisionError" in internal
    assert memory.endswith("out of host memory")
    assert unwritten == "vkscope: vkDeviceWaitIdle: this command is not supported"


def chain_a_struct_to_itself():
    link = vk.VkPhysicalDeviceVulkan13Features()
    link.pNext = ffi.addressof(link)
    vk.vkGetPhysicalDeviceFeatures2(Instance().physical, vk.VkPhysicalDeviceFeatures2(pNext=link))


def test_a_looping_chain_does_not_hang():
    (line,) = lines_said(chain_a_struct_to_itself)
    assert line.endswith("a pNext chain leads back to itself")


def test_every_entry_point_takes_what_the_registry_gives():
    calls.modules.import_all()
    assert "vkCmdDispatch" in calls.entry_points
    for command, function in calls.entry_points.items():
        inspect.signature(function).bind(*calls._inputs(command))


def leave_objects_to_their_owners():
    with Instance() as instance, Device(instance) as device:
        new_command_buffer(device)
    assert handles.entries == {}


def test_handles_end_with_their_owners():
    harness.run_python(leave_objects_to_their_owners)

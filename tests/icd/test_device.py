"""What the device reports, and what creating one checks."""

import re

from vulkan_object import get_vulkan_object

from tests import harness
from tests.icd.refusals import refused
from vkscope.cts_subset.harness import Buffer, Device, Instance, ffi, vk
from vkscope.runtime.base.settings import Settings
from vkscope.runtime.capabilities import description, features

# From the specification's "Feature Requirements", for Vulkan 1.0 to 1.3.
MANDATORY = """
    robustBufferAccess multiview subgroupBroadcastDynamicId imagelessFramebuffer
    uniformBufferStandardLayout shaderSubgroupExtendedTypes separateDepthStencilLayouts
    hostQueryReset timelineSemaphore shaderTerminateInvocation shaderDemoteToHelperInvocation
    privateData pipelineCreationCacheControl synchronization2 shaderZeroInitializeWorkgroupMemory
    robustImageAccess subgroupSizeControl computeFullSubgroups dynamicRendering
    shaderIntegerDotProduct maintenance4 vulkanMemoryModel vulkanMemoryModelDeviceScope
    inlineUniformBlock bufferDeviceAddress descriptorBindingInlineUniformBlockUpdateAfterBind
"""


def test_vulkaninfo_describes_the_device():
    done = harness.run("vulkaninfo")
    assert "vkscope:" not in done.stderr
    assert re.search(r"deviceName\s+= vkscope", done.stdout)
    assert re.search(r"apiVersion\s+= 1\.4\.", done.stdout)
    assert "PHYSICAL_DEVICE_TYPE_OTHER" in done.stdout


def test_the_conformance_version_is_the_least_that_does_not_hide_the_device():
    summary = harness.run("vulkaninfo", "--summary").stdout
    assert re.search(r"conformanceVersion\s+= 1\.0\.0\.0", summary)


def test_settings_choose_the_device_type_and_subgroup_size():
    done = harness.run("vulkaninfo", VKSCOPE_DEVICE_TYPE="discrete", VKSCOPE_SUBGROUP_SIZE=8)
    assert "PHYSICAL_DEVICE_TYPE_DISCRETE_GPU" in done.stdout
    assert set(re.findall(r"\bsubgroupSize\s+= (\d+)", done.stdout)) == {"8"}


def test_a_c_application_is_silent_under_the_validation_layer(tmp_path):
    shader = harness.compile_glsl(harness.KERNELS / "saxpy.comp", target="vulkan1.1")
    command = harness.dispatch_command(shader, tmp_path / "out", fill="float")
    done = harness.run(
        *command, VK_INSTANCE_LAYERS="VK_LAYER_KHRONOS_validation", VK_LOADER_DEBUG="layer"
    )
    assert "Insert instance layer" in done.stderr
    assert not re.search("Validation (Error|Warning)|VUID|vkscope:", done.stdout + done.stderr)


def test_the_record_agrees_with_the_registry():
    """A misspelt key would silently be reported as zero, and a lone extension is unusable."""
    registry = get_vulkan_object()
    offered = features.DEVICE_EXTENSIONS | features.INSTANCE_EXTENSIONS
    members = {
        member.name
        for name, struct in registry.structs.items()
        if name.startswith("VkPhysicalDevice")
        for member in struct.members
    }
    assert set(description.describe(Settings())) <= members
    for name, source in (registry.versions | registry.extensions).items():
        if name in offered or name in registry.versions:
            for required in source.featureRequirement:
                assert required.depends or features.FEATURES & {*required.field.split(",")}, name
    for name in offered:
        extension = registry.extensions[name]
        assert extension.instance == (name in features.INSTANCE_EXTENSIONS)
        needs = re.sub(
            r"[\w:]+",
            lambda word: str(word[0] in offered or bool(re.match("VK_VERSION_1_[0-4]", word[0]))),
            extension.depends or "VK_VERSION_1_0",
        )
        assert eval(needs.replace("+", " and ").replace(",", " or ")), name


@harness.hosted()
def test_mandatory_features_are_reported_and_every_reported_one_can_be_enabled(device):
    instance = device.instance
    assert set(MANDATORY.split()) <= instance.features
    Device(instance, *instance.features, *instance.extensions).close()


@harness.hosted()
def test_old_and_new_structures_give_the_same_answers(device):
    subgroups = device.instance.query("VkPhysicalDeviceSubgroupProperties")
    core = device.instance.query("VkPhysicalDeviceVulkan11Properties")
    assert subgroups["supportedOperations"] == core["subgroupSupportedOperations"] != 0
    assert subgroups["supportedStages"] == core["subgroupSupportedStages"] != 0
    first, second = device.instance.queue_families
    assert first.queueFlags & vk.VK_QUEUE_GRAPHICS_BIT
    assert first.queueFlags & second.queueFlags & vk.VK_QUEUE_COMPUTE_BIT


@harness.hosted()
def test_creating_a_device_names_what_is_missing(device):
    def create(family=0, queues=1, **members):
        queue = vk.VkDeviceQueueCreateInfo(queueFamilyIndex=family, pQueuePriorities=[1] * queues)
        info = vk.VkDeviceCreateInfo(pQueueCreateInfos=[queue], **members)
        vk.vkCreateDevice(device.physical, info, None)

    sparse = vk.VkPhysicalDeviceFeatures(sparseBinding=True, shaderInt64=True)
    with refused("feature: sparseBinding", result="VkErrorFeatureNotPresent"):
        create(pEnabledFeatures=[sparse])
    protected = vk.VkPhysicalDeviceVulkan11Features(protectedMemory=True)
    with refused("protectedMemory, sparseBinding", result="VkErrorFeatureNotPresent"):
        create(pNext=vk.VkPhysicalDeviceFeatures2(pNext=protected, features=sparse))
    with refused("no queue family 2", result="VkErrorInitializationFailed"):
        create(family=2)
    with refused("5 queues", result="VkErrorInitializationFailed"):
        create(queues=5)


@harness.hosted("privateData")
def test_private_data_belongs_to_one_slot_and_one_object(device):
    raw = device.instance.raw
    slots = ffi.new("VkPrivateDataSlot[2]")
    info = vk.VkPrivateDataSlotCreateInfo()
    for index in range(2):
        assert raw("vkCreatePrivateDataSlot")(device.handle, [info], ffi.NULL, slots + index) == 0
    first, second = (int(ffi.cast("uint64_t", Buffer(device, 4).handle)) for _ in range(2))

    def get(handle, slot):
        value = ffi.new("uint64_t*", 7)
        raw("vkGetPrivateData")(device.handle, vk.VK_OBJECT_TYPE_BUFFER, handle, slot, value)
        return value[0]

    raw("vkSetPrivateData")(device.handle, vk.VK_OBJECT_TYPE_BUFFER, first, slots[0], 2**63 + 5)
    assert [get(first, slots[0]), get(first, slots[1]), get(second, slots[0])] == [2**63 + 5, 0, 0]


def name_a_buffer():
    with Instance(["VK_EXT_debug_utils"]) as instance, Device(instance) as device:
        buffer = device.create("Buffer", size=16, usage=vk.VK_BUFFER_USAGE_TRANSFER_DST_BIT)
        name = vk.VkDebugUtilsObjectNameInfoEXT(
            objectType=vk.VK_OBJECT_TYPE_BUFFER,
            objectHandle=int(ffi.cast("uint64_t", buffer)),
            pObjectName="weights\x1b[2J",
        )
        assert instance.raw("vkSetDebugUtilsObjectNameEXT")(device.handle, [name]) == 0
        with device.execute() as commands:
            label = vk.VkDebugUtilsLabelEXT(pLabelName="layer 1")
            instance.raw("vkCmdBeginDebugUtilsLabelEXT")(commands, [label])
            instance.raw("vkCmdEndDebugUtilsLabelEXT")(commands)
        with refused(r'buffer "weights\x1b[2J" is not bound'), device.record() as commands:
            vk.vkCmdFillBuffer(commands, buffer, 0, 16, 0)


def test_messages_use_the_applications_names():
    assert harness.run_python(name_a_buffer).stderr == ""

"""What the device reports under a profile, and what is said of a bad one."""

import json
import re
import sys

import numpy as np
import pytest

from tests import harness
from tests.icd.refusals import refused
from vkscope.cts_subset.harness import Buffer, Device, Instance, Pipeline, run, vk
from vkscope.icd import constants
from vkscope.icd.profiles import imitation
from vkscope.runtime.base.errors import InitializationError
from vkscope.runtime.base.settings import Settings
from vkscope.runtime.capabilities import features


def document(version="1.1.0", **capabilities):
    entry = {"api-version": version, "capabilities": ["device"]}
    return {"profiles": {"VP_TEST": entry}, "capabilities": {"device": capabilities}}


def with_limits(**limits):
    return document(properties={"VkPhysicalDeviceProperties": {"limits": limits}})


def saved(folder, content, name="device.json"):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    return path


def described(source, **variables):
    named = {"VKSCOPE_DEVICE_PROFILE": str(source), **variables}
    return imitation.describe(Settings.from_environment(named))


PHONE = document(
    "1.1.128",
    extensions={"VK_KHR_8bit_storage": 1, "VK_KHR_ray_query": 1},
    features={"VkPhysicalDeviceFeatures": {"shaderInt16": True, "geometryShader": True}},
    properties={
        "VkPhysicalDeviceProperties": {
            "deviceName": "Pocket 9",
            "vendorID": "0x13B5",
            "deviceType": "VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU",
            "limits": {
                "maxComputeWorkGroupCount": [2**32 - 1] * 3,
                "maxPushConstantsSize": 4096,
                "minStorageBufferOffsetAlignment": "4",
            },
        },
        "VkPhysicalDeviceSubgroupProperties": {
            "subgroupSize": 16,
            "supportedOperations": ["VK_SUBGROUP_FEATURE_BASIC_BIT"],
        },
        "VkPhysicalDeviceMemoryProperties": {
            "memoryHeaps": [{"size": 2**28, "flags": ["VK_MEMORY_HEAP_DEVICE_LOCAL_BIT"]}],
            "memoryTypes": [{"propertyFlags": 7}, {"propertyFlags": 17}],
        },
    },
)


def exported(folder, **options):
    harness.run("vulkaninfo", "--json", "-o", folder / "out.json", **options)
    return json.loads((folder / "out.json").read_text())["capabilities"]["device"]


def test_vulkaninfo_shows_lavapipes_limits_under_its_profile(tmp_path):
    real = exported(tmp_path, driver=harness.lavapipe_manifest())
    profile = (tmp_path / "out.json").rename(tmp_path / "lavapipe.json")
    ours = exported(tmp_path, VKSCOPE_DEVICE_PROFILE=profile)
    wanted, got = (each["properties"]["VkPhysicalDeviceProperties"] for each in (real, ours))
    assert (got["deviceName"], got["vendorID"]) == (wanted["deviceName"], wanted["vendorID"])
    for name, value in wanted["limits"].items():
        if name.endswith("SampleCounts"):
            assert set(got["limits"][name]) <= set(value)
        elif name not in ("sparseAddressSpaceSize", "strictLines"):
            assert got["limits"][name] == value, name
    assert ours["extensions"].keys() == real["extensions"].keys() & features.DEVICE_EXTENSIONS
    assert ours["formats"].keys() <= real["formats"].keys()
    assert len(ours["queueFamiliesProperties"]) == len(real["queueFamiliesProperties"])


def use_the_phone():
    shader = """#version 460
        #extension GL_KHR_shader_subgroup_basic : require
        layout(binding = 0) buffer B { uvec4 seen; };
        void main() { if (gl_WorkGroupID.y == gl_WorkGroupID.z) seen = uvec4(gl_WorkGroupID, gl_SubgroupSize); }"""  # noqa: E501
    with Instance() as instance, Device(instance) as device:
        assert instance.properties["vendorID"] == 0x13B5
        assert instance.properties["deviceType"] == vk.VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU
        assert instance.extensions == {"VK_KHR_8bit_storage"}
        assert {"shaderInt16", "storageBuffer8BitAccess", "robustBufferAccess"} <= instance.features
        assert not {"shaderInt64", "geometryShader"} & instance.features
        assert instance.memory_types == [7]
        rare = vk.vkGetPhysicalDeviceFormatProperties(device.physical, vk.VK_FORMAT_R8_UNORM)
        assert rare.optimalTilingFeatures & vk.VK_FORMAT_FEATURE_SAMPLED_IMAGE_BIT
        assert not rare.optimalTilingFeatures & vk.VK_FORMAT_FEATURE_STORAGE_IMAGE_BIT

        buffer, last = Buffer(device, np.zeros(5, np.uint32)), 2**32 - 2
        flags = vk.VK_PIPELINE_CREATE_DISPATCH_BASE_BIT
        pipeline = Pipeline(device, shader, {0: buffer.descriptor(offset=4)}, flags=flags)
        with device.execute() as commands:
            pipeline.bind(commands)
            vk.vkCmdDispatchBase(commands, last, last - 2, last, 1, 3, 1)
        assert buffer.read().tolist() == [0, last, last, last, 16]

        with refused("vkscope's own", "maxPushConstantsSize allows it"):
            run(device, shader, np.zeros(4, np.uint32), push=bytes(512))
        wanted = [vk.VkPhysicalDeviceFeatures(shaderInt64=True)]
        queues = [vk.VkDeviceQueueCreateInfo(pQueuePriorities=[1])]
        info = vk.VkDeviceCreateInfo(pQueueCreateInfos=queues, pEnabledFeatures=wanted)
        with refused("Pocket 9 does not report shaderInt64", result="VkErrorFeatureNotPresent"):
            vk.vkCreateDevice(device.physical, info, None)


@pytest.mark.parametrize("engine", ["interpreter", "native"])
def test_a_profile_is_imitated_with_its_limits_above_ours(tmp_path, engine):
    variables = {"VKSCOPE_DEVICE_PROFILE": saved(tmp_path, PHONE), "VKSCOPE_ENGINE": engine}
    assert harness.run_python(use_the_phone, **variables).stderr == (
        "vkscope: imitating Pocket 9, but left out: 1 extension (VK_KHR_ray_query); "
        "1 feature (geometryShader); work beyond our own maxPushConstantsSize 256\n"
    )


def fill_a_heap():
    with Instance() as instance, Device(instance) as device:
        first = device.allocate(3 << 18, vk.VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT)
        with refused("262144 of the 1048576 of heap 0", result="VkErrorOutOfDeviceMemory"):
            device.allocate(2 << 18, vk.VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT)
        buffer = Buffer(device, 2 << 20)  # in the other heap
        device.destroy(first)
        device.allocate(4 << 18, vk.VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT)
        with device.execute() as commands:
            vk.vkCmdFillBuffer(commands, buffer.handle, 0, 4, 0)
        heaps = vk.vkGetPhysicalDeviceMemoryProperties(device.physical).memoryHeaps
        assert [heaps[0].size, heaps[1].size] == [1 << 20, 1 << 50]
        if "--too-large" in sys.argv:
            with refused("heap 0 has 1048576", result="VkErrorOutOfDeviceMemory"):
                device.allocate(5 << 18, vk.VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT)


def test_a_heap_runs_out_and_only_a_size_beyond_it_is_a_finding(tmp_path):
    memory = {
        "memoryHeaps": [{"size": 1 << 20, "flags": 1}, {"size": 1 << 50}],
        "memoryTypes": [{"propertyFlags": 1}, {"propertyFlags": 6, "heapIndex": 1}],
    }
    profile = saved(tmp_path, document(properties={"VkPhysicalDeviceMemoryProperties": memory}))
    command = sys.executable, "-m", "vkscope", "check", "--device-profile", profile, "--"
    harness.run(*command, *harness.python_command(fill_a_heap))
    done = harness.run(*command, *harness.python_command(fill_a_heap), "--too-large", check=False)
    assert "past a limit: cannot allocate 1310720 bytes: heap 0 has 1048576" in done.stderr


def test_what_only_describes_hardware_is_passed_on(tmp_path):
    core = "VkPhysicalDeviceShaderCorePropertiesAMD"
    profile = document(
        extensions={"VK_AMD_shader_core_properties": 2},
        properties={core: {"wavefrontsPerSimd": 20}},
        formats={
            "VK_FORMAT_A4R4G4B4_UNORM_PACK16_EXT": {
                "VkFormatProperties": {"linearTilingFeatures": 1}
            }
        },
    )
    program = f"""
        from vkscope.cts_subset.harness import Instance
        with Instance() as instance:
            print(*instance.extensions, instance.query({core!r})["wavefrontsPerSimd"])"""
    done = harness.run_python(program, VKSCOPE_DEVICE_PROFILE=saved(tmp_path, profile))
    assert done.stdout == "VK_AMD_shader_core_properties 20\n"
    assert done.stderr == ""  # The format's old name is known too.


def test_listing_devices_under_a_profile_needs_no_numpy():
    program = """
        import vkscope, vulkan as vk
        instance = vk.vkCreateInstance(vk.VkInstanceCreateInfo(), None)
        device, = vk.vkEnumeratePhysicalDevices(instance)
        limits = vk.vkGetPhysicalDeviceProperties(device).limits
        print(limits.maxComputeSharedMemorySize, "vkscope.icd.profiles" in sys.modules)
        assert "numpy" not in sys.modules"""
    assert harness.run_python(program, VKSCOPE_DEVICE_PROFILE="minimum").stdout == "16384 True\n"
    assert harness.run_python(program).stdout == "65536 False\n"


def test_minimum_is_what_the_specification_requires():
    record = described("Minimum").record
    assert record["maxComputeWorkGroupCount"] == (65535,) * 3
    assert record["maxComputeWorkGroupInvocations"] == record["maxPushConstantsSize"] == 128
    assert record["minStorageBufferOffsetAlignment"] == 256
    assert record["supportedOperations"] == constants.VK_SUBGROUP_FEATURE_BASIC_BIT
    assert record["synchronization2"]
    assert not record["shaderInt16"]


def test_an_export_of_gpuinfo_has_its_name_in_its_label_and_no_type(tmp_path):
    export = document(properties={"VkPhysicalDeviceProperties": {"vendorID": 0x5143}})
    export["profiles"]["VP_TEST"]["label"] = "Pocket (TM) 9 driver 512.7.0 on Android 14"
    done = harness.run("vulkaninfo", "--summary", VKSCOPE_DEVICE_PROFILE=saved(tmp_path, export))
    assert "= Pocket (TM) 9\n" in done.stdout
    assert "left out: the type, which the file lacks (give --device-type)\n" in done.stderr


def test_settings_override_the_profile(tmp_path):
    path = saved(tmp_path, PHONE)
    record = described(path, VKSCOPE_SUBGROUP_SIZE="32", VKSCOPE_DEVICE_TYPE="other").record
    assert (record["subgroupSize"], record["maxSubgroupSize"], record["deviceType"]) == (32, 32, 0)


def test_a_profile_builds_on_another_and_is_chosen_by_name(tmp_path):
    saved(tmp_path, with_limits(maxPushConstantsSize=512, maxBoundDescriptorSets=5), "VP_TEST.json")
    later = with_limits(maxBoundDescriptorSets=8, maxPushConstantsSize=256)
    entry = {"api-version": "1.4.0", "capabilities": [["device", "absent"]]}
    later["profiles"] = {"VP_A": entry, "VP_B": entry | {"profiles": ["VP_TEST"]}}
    record = described(f"{saved(tmp_path, later)}#VP_B").record
    assert (record["maxPushConstantsSize"], record["maxBoundDescriptorSets"]) == (512, 8)
    assert (record["deviceName"], record["maxComputeWorkGroupInvocations"]) == ("VP_B", 256)


def test_a_base_cannot_lower_what_a_later_version_promises(tmp_path):
    older = {"maxPushConstantsSize": 128, "maxComputeWorkGroupSize": [1024, 128, 64]}
    saved(tmp_path, with_limits(**older, bufferImageGranularity=131072), "VP_TEST.json")
    later = document()
    entry = {"api-version": "1.4.0", "capabilities": [], "profiles": ["VP_TEST"]}
    later["profiles"] = {"VP_LATER": entry}
    record = described(saved(tmp_path, later)).record
    assert (record["maxPushConstantsSize"], record["bufferImageGranularity"]) == (256, 4096)
    assert record["maxComputeWorkGroupSize"] == (1024, 256, 64)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(tmp_path, encoding):
    text = json.dumps(PHONE, indent=1).replace("\n", "\r\n")
    clean, other = saved(tmp_path, PHONE), saved(tmp_path, text.encode(encoding), "other.json")
    assert described(other)[:-1] == described(clean)[:-1]


_TEXT = json.dumps(PHONE).encode()
_ENTRY = PHONE["profiles"]["VP_TEST"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "it is empty"),
        (_TEXT[:-9], "not JSON: .* line 1, column"),
        (b"\xff\x00\xfe", "not JSON"),
        (b"[" * 100_000, "nests too deeply"),
        (_TEXT + b"\n" + _TEXT, "several devices: another starts at line 2"),
        ([PHONE, PHONE], "a list of 2 devices"),
        (PHONE | {"profiles": {"A": _ENTRY, "B": _ENTRY}}, r"several .*\(A, B\).*device.json#A"),
        ({"VkPhysicalDeviceProperties": {}}, 'no "profiles"'),
        (PHONE | {"capabilities": {"other": {}}}, 'needs the capabilities "device"'),
        (PHONE | {"profiles": {"A": _ENTRY | {"profiles": ["B"]}}}, "put B.json beside it"),
        (PHONE | {"profiles": {"A": _ENTRY | {"profiles": ["A"]}}}, "A builds on itself"),
        (document("2.0"), '"api-version" of VP_TEST must be like'),
        (document(features=[]), '"features" must be an object'),
        (with_limits(maxPushConstantsSize="big"), 'maxPushConstantsSize must be .*, not "big"'),
        (with_limits(maxPushConstantsSize=2**32), "from 0 to 4294967295, not 4294967296"),
        (with_limits(maxSamplerLodBias=float("nan")), "must be a number, not NaN"),
        (with_limits(maxComputeWorkGroupSize=[1, 2]), "must have 3 elements, not 2"),
        (
            document(properties={"VkPhysicalDeviceMemoryProperties": {"memoryHeaps": [{}]}}),
            "memory heap 0 has no size",
        ),
        (with_limits(minStorageBufferOffsetAlignment=0), "must be a power of two, not 0"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_bad_profile_is_refused_with_its_cause(tmp_path, content, cause):
    path = saved(tmp_path, content)
    with pytest.raises(InitializationError, match=f"{re.escape(str(path))}: .*{cause}"):
        described(path)


def test_the_command_line_refuses_a_missing_profile_before_the_program_starts(tmp_path):
    command = sys.executable, "-m", "vkscope", "run", "--device-profile", tmp_path / "absent.json"
    done = harness.run(*command, "--", "echo", "started", check=False)
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.endswith("absent.json: cannot read it: No such file or directory\n")


def test_a_base_gives_its_subgroup_size(tmp_path):
    base = document(properties={"VkPhysicalDeviceSubgroupProperties": {"subgroupSize": 32}})
    saved(tmp_path, base, "VP_TEST.json")
    entry = {"api-version": "1.3.0", "capabilities": [], "profiles": ["VP_TEST"]}
    later = document() | {"profiles": {"VP_LATER": entry}}
    assert described(saved(tmp_path, later)).record["subgroupSize"] == 32

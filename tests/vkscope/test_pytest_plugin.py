import sys

import pytest

from tests import harness

CONFTEST = """
import vulkan as vk

INSTANCE = vk.vkCreateInstance(vk.VkInstanceCreateInfo(), None)
"""
DEVICE_TESTS = """
import subprocess

import vulkan as vk
from conftest import INSTANCE

def test_here():
    [physical] = vk.vkEnumeratePhysicalDevices(INSTANCE)
    assert vk.vkGetPhysicalDeviceProperties(physical).deviceName == "vkscope"

def test_in_a_child():
    listed = subprocess.check_output(["vulkaninfo", "--summary"], text=True)
    assert "= vkscope" in listed and "llvmpipe" not in listed
"""
MAPPING_TEST = """
import vulkan as vk
from conftest import INSTANCE

def test_maps():
    [physical] = vk.vkEnumeratePhysicalDevices(INSTANCE)
    queues = [vk.VkDeviceQueueCreateInfo(pQueuePriorities=[1.0])]
    device = vk.vkCreateDevice(physical, vk.VkDeviceCreateInfo(pQueueCreateInfos=queues), None)
    types = vk.vkGetPhysicalDeviceMemoryProperties(physical)
    visible = vk.VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT
    index = [bool(each.propertyFlags & visible) for each in types.memoryTypes].index(True)
    info = vk.VkMemoryAllocateInfo(allocationSize=64, memoryTypeIndex=index)
    assert len(vk.vkMapMemory(device, vk.vkAllocateMemory(device, info, None), 0, 64, 0)) == 64
"""
RAISING_PLUGIN = """
import vkscope

class Strict(vkscope.Plugin):
    def memory_map(self, *_):
        raise ValueError("no maps, please")
"""
with_and_without_workers = pytest.mark.parametrize("workers", ["-n0", "-n2"])


def run_pytest(project, files, *arguments, **variables):
    """In a project whose user has chosen lavapipe."""
    for name, text in files.items():
        (project / name).write_text(text)
    command = [sys.executable, "-m", "pytest", "-p", "no:hypothesispytest", *arguments]
    driver = harness.lavapipe_manifest()
    return harness.run(*command, driver=driver, cwd=project, check=False, **variables)


@with_and_without_workers
def test_conftest_tests_and_children_see_only_vkscope(tmp_path, workers):
    files = {"conftest.py": CONFTEST, "test_device.py": DEVICE_TESTS}
    done = run_pytest(tmp_path, files, "--vkscope", workers, VK_LOADER_DRIVERS_SELECT="lvp*")
    assert done.returncode == 0 and "2 passed" in done.stdout, done.stdout + done.stderr
    assert f"Vulkan driver: {harness.vkscope_manifest()}" in done.stdout


def test_without_the_flag_nothing_changes_and_the_driver_is_not_imported(tmp_path):
    test = """if True:
        import os, sys

        def test_untouched():
            assert "lvp" in os.environ["VK_DRIVER_FILES"]
            assert "vkscope.pytest_plugin" in sys.modules
            assert not {"numpy", "click", "cffi", "vkscope.icd"} & sys.modules.keys()
    """
    done = run_pytest(tmp_path, {"test_inert.py": test})
    assert done.returncode == 0 and "Vulkan driver" not in done.stdout, done.stdout


@with_and_without_workers
def test_a_plugin_that_raises_fails_the_run(tmp_path, workers):
    files = {"conftest.py": CONFTEST, "test_map.py": MAPPING_TEST, "strict.py": RAISING_PLUGIN}
    files["pytest.ini"] = "[pytest]\naddopts = --vkscope"
    done = run_pytest(tmp_path, files, workers, "-rP", VKSCOPE_PLUGINS="strict.py")
    assert done.returncode == 1, done.stdout
    for text in ("1 passed", "vkscope: a plugin failed", "no maps, please"):
        assert text in done.stdout


def test_a_bad_setting_is_refused_before_any_test(tmp_path):
    done = run_pytest(tmp_path, {}, "--vkscope", VKSCOPE_SUBGROUP_SIZE="3")
    assert done.returncode == pytest.ExitCode.USAGE_ERROR
    assert "VKSCOPE_SUBGROUP_SIZE must be one of" in done.stderr
    assert "Traceback" not in done.stderr


RACE = """
import pytest, vkscope

def race():
    source = "layout(local_size_x = 2) in; shared uint s; void main() { s = 1; }"
    vkscope.Kernel("#version 450\\n" + source).dispatch()
"""
EXCUSED_TESTS = """
def test_skip(): race(); pytest.skip()
def test_xfail(): race(); pytest.xfail()
@pytest.mark.xfail
def test_marked(): race(); assert False
@pytest.mark.xfail
def test_innocent(): assert False
"""


def test_no_skip_or_xfail_excuses_a_finding(tmp_path):
    done = run_pytest(tmp_path, {"test_it.py": RACE + EXCUSED_TESTS}, "--vkscope-check")
    assert done.returncode == 1 and "test_it.py FFFx" in done.stdout, done.stdout
    assert "vkscope: checked 3 dispatches, 0 draws and 0 transfers in 1 process" in done.stdout


def test_a_workers_finding_outside_any_test_fails_the_run(tmp_path):
    files = {"test_it.py": f"{RACE}\nrace()\ndef test_nothing(): pass"}
    done = run_pytest(tmp_path, files, "--vkscope-check", "-n1")
    assert done.returncode == 1 and "findings outside any test" in done.stdout, done.stdout
    assert "checked 1 dispatch" in done.stdout and "incomplete" not in done.stdout


@pytest.mark.parametrize(
    "option, status", [("-q", 1), ("--vkscope-allow-no-work", 0), ("--collect-only", 0)]
)
def test_a_checked_run_without_device_work_fails(tmp_path, option, status):
    files = {"test_it.py": "import pytest\ndef test_it(): pytest.skip('no GPU')"}
    done = run_pytest(tmp_path, files, "--vkscope-check", option)
    assert (done.returncode, "no device work" in done.stdout) == (status, bool(status))


def test_a_dispatch_that_outlasts_the_session_makes_it_incomplete(tmp_path):
    test = """if True:
        import vkscope
        kept = []
        def test_it(): kept.append(vkscope.Kernel("#version 450\\nvoid main() {}").start())
    """
    done = run_pytest(tmp_path, {"test_it.py": test}, "--vkscope-check")
    assert done.returncode == 1 and "a command had not completed" in done.stdout, done.stdout

"""Refusals and findings reach the application's messengers, on the thread that is calling."""

import json
import sys
import threading
from contextlib import suppress

import numpy as np
import pytest
import vulkan

import vkscope
from tests import harness

ERROR, WARNING, GENERAL, VALIDATION = 0x1000, 0x100, 1, 2
RACE = """#version 460
    layout(local_size_x = 8) in;
    layout(binding = 0) buffer B { uint b[]; };
    void main() { b[0] = gl_LocalInvocationIndex; }"""
NO_RACE = RACE.replace("b[0]", "b[gl_LocalInvocationIndex]")


def listen(what):
    vk, ffi, heard = vulkan, vulkan.ffi, []

    def hear(severity, kind, data, user):
        assert threading.current_thread() is threading.main_thread()
        texts = (ffi.string(each).decode() for each in (data.pMessageIdName, data.pMessage))
        heard.append([int(ffi.cast("uintptr_t", user)), severity, kind, *texts])
        return 0

    callback = ffi.callback("PFN_vkDebugUtilsMessengerCallbackEXT", hear)

    def info(user, severities=ERROR | WARNING):
        made = vk.VkDebugUtilsMessengerCreateInfoEXT(messageSeverity=severities, messageType=7)
        made.pfnUserCallback, made.pUserData = callback, ffi.cast("void *", user)
        return made

    from vkscope.cts_subset.harness import Device, Instance, run

    chained = info(9)
    with (
        suppress(vk.VkException, vk.VkError),
        Instance(["VK_EXT_debug_utils"], chain=chained) as instance,
        Device(instance) as device,
    ):
        create = vk.vkGetInstanceProcAddr(instance.handle, "vkCreateDebugUtilsMessengerEXT")
        destroy = vk.vkGetInstanceProcAddr(instance.handle, "vkDestroyDebugUtilsMessengerEXT")
        create(instance.handle, info(1), None)
        create(instance.handle, info(2, WARNING), None)
        destroy(instance.handle, create(instance.handle, info(3), None), None)
        if what == "race":
            for _ in range(2):
                run(device, RACE, np.zeros(1, np.uint32))
                heard.append("ran")
        elif what == "loop":
            run(device, RACE.replace("b[0] =", "while (b[0] == 0u) b[1] ="), np.zeros(2, np.uint32))
        else:
            device.create("Buffer", size=0, usage=1)
    print(json.dumps([each for each in heard if "Loader Message" not in each]))


def listen_in_threads(what):
    """Instances 0 and 1 make the same mistake, each on its own thread, and 2 makes none."""
    from vkscope.cts_subset.harness import Device, Instance, run

    vk, ffi, heard, together = vulkan, vulkan.ffi, [[], [], []], threading.Barrier(3, timeout=60)

    @ffi.callback("PFN_vkDebugUtilsMessengerCallbackEXT")
    def hear(severity, kind, data, user):
        if (name := ffi.string(data.pMessageIdName).decode()).startswith("vkscope"):
            heard[int(ffi.cast("uintptr_t", user))].append([name, threading.current_thread().name])
        return 0

    def test(number):
        info = vk.VkDebugUtilsMessengerCreateInfoEXT(messageSeverity=ERROR, messageType=7)
        info.pfnUserCallback, info.pUserData = hear, ffi.cast("void *", number)
        with Instance(["VK_EXT_debug_utils"]) as instance, Device(instance) as device:
            create = vk.vkGetInstanceProcAddr(instance.handle, "vkCreateDebugUtilsMessengerEXT")
            create(instance.handle, info, None)
            together.wait()
            if what == "race":
                run(device, RACE if number < 2 else NO_RACE, np.zeros(8, np.uint32))
            elif what == "refusal":
                with suppress(vk.VkException, vk.VkError):
                    device.create("Buffer", size=0 if number < 2 else 4, usage=1)
            elif number == 0:
                vkscope.Plugin.tell_application("from outside any call", "stray")
                device.create("Buffer", size=4, usage=1)
            heard[number].append("ran")
            together.wait()

    threads = [threading.Thread(target=test, args=[each], name=str(each)) for each in range(3)]
    for each in threads:
        each.start()
    for each in threads:
        each.join()
    print(json.dumps(heard))


def heard(what, *tool, host=listen, **variables):
    prefix = (sys.executable, "-m", "vkscope", *tool, "--") if tool else ()
    done = harness.run(*prefix, *harness.python_command(host, what), check=False, **variables)
    assert done.stdout, done.stderr
    return json.loads(done.stdout)


def test_a_refusal_is_heard_once_by_each_live_messenger_that_asks():
    text = "vkCreateBuffer: cannot create a buffer of 0 bytes"
    expected = [[1, ERROR, VALIDATION, "vkscope-invalid", text]]
    assert heard("refusal") == heard("refusal", "check") == expected


def test_a_finding_is_heard_once_and_before_the_work_is_seen_to_end():
    (*head, text), *rest = heard("race", "check")
    assert (head, rest) == ([1, ERROR, VALIDATION, "vkscope-data-race"], ["ran", "ran"])
    assert text.startswith("data race on")


@pytest.mark.parametrize(("what", "name"), [("race", "data-race"), ("refusal", "invalid")])
def test_each_instance_hears_its_own_on_its_own_thread(what, name):
    guilty = [[[f"vkscope-{name}", thread], "ran"] for thread in "01"]
    assert heard(what, "check", host=listen_in_threads) == [*guilty, ["ran"]]


def test_all_hear_what_belongs_to_no_known_instance():
    for notices in heard("stray", host=listen_in_threads):
        assert [each[0] for each in notices if each != "ran"] == ["vkscope-stray"]


def test_a_suppressed_finding_is_not_heard(tmp_path):
    (tmp_path / "known").write_text("vkscope-suppressions 1\ndata-race\n")
    assert heard("race", "check", "--suppress", tmp_path / "known") == ["ran", "ran"]


def test_a_lost_device_is_heard():
    ((*head, text),) = heard("loop", VKSCOPE_TIMEOUT=0.05)
    assert head == [1, ERROR, GENERAL, "vkscope-timeout"]
    assert text.startswith("device 1 is lost: ")


def test_a_chained_messenger_hears_why_there_is_no_instance():
    ((user, *_, text),) = heard("refusal", VKSCOPE_DEVICE_PROFILE="/absent.json")
    assert user == 9
    assert text.startswith("vkCreateInstance: device profile /absent.json: cannot read it")

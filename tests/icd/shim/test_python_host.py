"""The driver as a guest in the Python of an application that has imported vkscope."""

import atexit
import ctypes
import os
import signal
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest

from tests import harness
from vkscope.cli import first_device
from vkscope.cts_subset.harness import Buffer, Device, Instance, ffi, vk

PLUGIN = Path(__file__).with_name("reporting_plugin.py")
FOREVER = 2**64 - 1


def wait_for_nothing(device):
    fence = vk.vkCreateFence(device.handle, vk.VkFenceCreateInfo(), None)
    return vk.lib.vkWaitForFences(device.handle, 1, [fence], True, FOREVER)


def call_during_and_after_finalisation():
    late = []
    atexit.register(lambda: print("late", vk.lib.vkDeviceWaitIdle(late[0].handle)))
    late.append(Device(Instance()))
    register, loader = ctypes.CDLL(None)["__cxa_atexit"], ctypes.CDLL("libvulkan.so.1")
    address = int(ffi.cast("uintptr_t", late[0].handle))
    register(loader.vkDeviceWaitIdle, ctypes.c_void_p(address), None)


def leave_a_thread_waiting():
    threading.Thread(target=wait_for_nothing, args=[Device(Instance())], daemon=True).start()
    time.sleep(0.1)


def leave_without_finalising():
    Device(Instance())
    ctypes.CDLL(None).exit(0)


def leave_with_the_global_lock_during_a_compilation():
    from tests.runtime.engines.native.test_llvm_process import slow
    from vkscope.runtime.engines.native import llvm, llvm_process

    Device(Instance())
    threading.Thread(target=llvm.object_file, args=[slow()], daemon=True).start()
    while not llvm_process._open:
        time.sleep(0.01)
    ctypes.PyDLL(None).exit(0)


def fork_and_finalise():
    device = Device(Instance())
    sys.stdout.flush()
    if not os.fork():
        sys.exit(vk.lib.vkDeviceWaitIdle(device.handle) != vk.VK_ERROR_DEVICE_LOST)
    assert os.wait()[1] == 0


def test_calls_after_the_gate_has_closed_succeed():
    done = harness.run_python(call_during_and_after_finalisation)
    assert (done.stdout, done.stderr) == ("late 0\n", "")


@pytest.mark.parametrize(
    "host",
    [
        leave_a_thread_waiting,
        leave_without_finalising,
        leave_with_the_global_lock_during_a_compilation,
        fork_and_finalise,
    ],
)
def test_the_host_exits_and_plugins_close_once(host):
    done = harness.run_python(host, VKSCOPE_PLUGINS=PLUGIN, PYTHONUNBUFFERED=1)
    assert done.stdout.count("closed") == 1


@harness.hosted()
def test_ctrl_c_ends_a_wait_with_keyboard_interrupt(device):
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        wait_for_nothing(device)
    assert vk.lib.vkDeviceWaitIdle(device.handle) == vk.VK_SUCCESS


@harness.hosted()
def test_what_any_signal_handler_raises_during_a_call_reaches_the_host(device):
    def time_out(*_):
        raise TimeoutError("mine")

    signal.signal(signal.SIGINT, signal.default_int_handler)
    for handler, raised in ((time_out, TimeoutError), (lambda *_: sys.exit(3), SystemExit)):
        signal.signal(signal.SIGALRM, handler)
        signal.setitimer(signal.ITIMER_REAL, 0.1)
        with pytest.raises(raised):
            wait_for_nothing(device)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    assert vk.lib.vkDeviceWaitIdle(device.handle) == vk.VK_SUCCESS


@harness.hosted()
def test_a_host_may_hold_the_global_lock_while_it_calls(device):
    handle = ctypes.c_void_p(int(ffi.cast("uintptr_t", device.handle)))
    assert ctypes.PyDLL("libvulkan.so.1").vkDeviceWaitIdle(handle) == vk.VK_SUCCESS


@harness.hosted()
def test_an_exception_on_its_way_up_survives_a_call_from_a_destructor(device):
    make_capsule = ctypes.pythonapi.PyCapsule_New
    make_capsule.restype, make_capsule.argtypes = ctypes.py_object, [ctypes.c_void_p] * 3
    handle = int(ffi.cast("uintptr_t", device.handle))
    source = """
        #include <vulkan/vulkan.h>
        VkDevice device;
        VkResult result = VK_NOT_READY;
        void destructor(void *capsule) { result = vkDeviceWaitIdle(device); }
    """
    extension = ctypes.CDLL(harness.build_c(source, "-shared", "-fPIC"))
    ctypes.c_void_p.in_dll(extension, "device").value = handle
    with pytest.raises(ZeroDivisionError):
        print(make_capsule(handle, None, extension.destructor), 1 / 0)
    assert ctypes.c_int.in_dll(extension, "result").value == vk.VK_SUCCESS


def test_listing_the_device_does_not_import_numpy():
    program = f"""
        import runpy, sys, vkscope
        runpy.run_path({first_device.__file__!r}, run_name="__main__")
        print("numpy" in sys.modules)
    """
    assert harness.run_python(program).stdout == "vkscope\nFalse\n"


def use_the_device_at_exit():
    instance = Instance()
    atexit.register(lambda: print("mapped", Buffer(device, np.zeros(4))))
    device = Device(instance)


def test_plugins_outlive_exit_functions_registered_before_the_device():
    done = harness.run_python(use_the_device_at_exit, VKSCOPE_PLUGINS=PLUGIN)
    assert done.stdout.index("mapped") < done.stdout.index("closed")


def fill_a_buffer_at_exit():
    def fill():
        buffer = Buffer(device, np.zeros(2, np.uint32))
        with device.execute() as commands:
            vk.vkCmdFillBuffer(commands, buffer.handle, 0, 8, 7)
        print(buffer.read())

    atexit.register(fill)
    device = Device(Instance())


def test_an_exit_function_registered_before_the_first_call_has_its_work_done():
    assert harness.run_python(fill_a_buffer_at_exit).stdout == "[7 7]\n"

"""The hosts that the shim's and the installation's tests share."""

from pathlib import Path

from tests import harness

# Needs nothing but the standard library. Prints vkCreateInstance's result.
BARE_PYTHON_HOST = """
import ctypes
info, instance = (ctypes.c_uint32 * 16)(1), ctypes.c_void_p()
print(ctypes.CDLL("libvulkan.so.1").vkCreateInstance(info, None, ctypes.byref(instance)))
"""


def run_c_host(scenario, *flags, **options):
    host = harness.build_c(Path(__file__).with_name("host.c"), "-lm", *flags)
    return harness.run(host, scenario, **options)

"""The hosts that the shim's and the installation's tests share."""

import sys
import textwrap
from pathlib import Path

from tests import harness

# Needs nothing but the standard library. Prints vkCreateInstance's result.
BARE_PYTHON_HOST = """
import ctypes
info, instance = (ctypes.c_uint32 * 16)(1), ctypes.c_void_p()
print(ctypes.CDLL("libvulkan.so.1").vkCreateInstance(info, None, ctypes.byref(instance)))
"""

SOURCE = Path(__file__).with_name("host.c")
# It keeps its GIL through every call, as a pybind11 or Cython binding does by default.
_PRELUDE = """
import ctypes, os, signal, sys, threading
host = ctypes.PyDLL(sys.argv[1])
def scenario(name):
    assert host.main(2, (ctypes.c_char_p * 2)(b"", name.encode())) == 0
"""


def run_python_host(program, python=(sys.executable,), **options):
    """`program` may call `scenario(NAME)`. Nothing imports vkscope for it."""
    library = harness.build_c(SOURCE, "-lm", "-shared", "-fPIC", "-Wl,-Bsymbolic")
    return harness.run(*python, "-c", _PRELUDE + textwrap.dedent(program), library, **options)


def run_c_host(scenario, *flags, **options):
    host = harness.build_c(SOURCE, "-lm", *flags)
    return harness.run(host, scenario, **options)

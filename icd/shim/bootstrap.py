"""The first Python that the shim runs. It is compiled into the library as text.

It may find itself in a host's Python of any version, where vkscope cannot be imported yet.
"""

import os
import site
import sys
from importlib.util import find_spec
from pathlib import Path

PACKAGES = ("vkscope", "_cffi_backend", "numpy")
OLDEST_PYTHON = (3, 11)
FAILED, STARTED, LACKS_PACKAGES = range(3)  # gate.c's `enum outcome`


def bootstrap(
    library: bytes, handle: int, table_version: str, is_ours: int, has_fallback: int
) -> int:
    """Start the driver, or say in one line why not, unless another Python is yet to be tried."""
    prefix = Path(os.fsdecode(library)).parents[2]
    python = f"python{sys.version_info.major}.{sys.version_info.minor}"
    try:
        # At the end of the path, so that the host's own packages stay in front.
        for record in prefix.glob(f"lib*/{python}/*-packages/vkscope-*.dist-info"):
            if str(record.parent) not in sys.path:
                site.addsitedir(str(record.parent))
        if is_ours:  # Last, so that plugins can be found there and nothing of ours can be replaced.
            sys.path += filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
        for name in PACKAGES:  # NumPy is not imported until it is needed.
            if name not in sys.modules and not find_spec(name):
                raise ModuleNotFoundError(name=name)
        from vkscope.icd.boundary import lifetime

        lifetime.start(handle, table_version, bool(is_ours))
    except Exception as error:
        problem = f"cannot start in {python}: {error!r}"
        if isinstance(error, ModuleNotFoundError) and error.name in PACKAGES:
            if has_fallback:
                return LACKS_PACKAGES
            problem = f"this {python} lacks {error.name}: install vkscope for {sys.executable}"
        if sys.version_info[:2] < OLDEST_PYTHON:
            problem = f"cannot start a Python beside this process's {python}: see `vkscope doctor`"
    else:
        return STARTED
    os.write(2, f"vkscope: {problem}\n".encode(errors="backslashreplace"))
    return FAILED

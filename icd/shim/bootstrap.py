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


def bootstrap(library: bytes, handle: int, table_version: str, python_is_ours: int) -> bool:
    """Start the driver, or say in one line why not."""
    prefix = Path(os.fsdecode(library)).parents[2]
    python = f"python{sys.version_info.major}.{sys.version_info.minor}"
    try:
        # At the end of the path, so that the host's own packages stay in front.
        for record in prefix.glob(f"lib*/{python}/*-packages/vkscope-*.dist-info"):
            if str(record.parent) not in sys.path:
                site.addsitedir(str(record.parent))
        for name in PACKAGES:  # NumPy is not imported until it is needed.
            if name not in sys.modules and not find_spec(name):
                raise ModuleNotFoundError(name=name)
        from vkscope.icd.boundary import lifetime

        lifetime.start(handle, table_version, bool(python_is_ours))
    except Exception as error:
        problem = f"cannot start in {python}: {error!r}"
        if isinstance(error, ModuleNotFoundError) and error.name in PACKAGES:
            problem = f"this {python} lacks {error.name}: install vkscope for {sys.executable}"
        if sys.version_info[:2] < OLDEST_PYTHON:
            problem = f"this process has {python}: use Python 3.11 or newer"
    else:
        return True
    os.write(2, f"vkscope: {problem}\n".encode(errors="backslashreplace"))
    return False

"""The first Python that the shim runs. It is compiled into the library as text.

It may find itself in a host's Python of any version, where vkscope cannot be imported yet.
"""

import gc
import os
import site
import sys
from pathlib import Path

DEPENDENCIES = ("_cffi_backend", "numpy")
OLDEST_PYTHON = (3, 11)
THREADS = "OPENBLAS_NUM_THREADS"


def bootstrap(library: bytes, handle: int, table_version: str, python_is_ours: int) -> bool:
    """Start the driver, or say in one line why not."""
    prefix = Path(os.fsdecode(library)).parents[2]
    python = f"python{sys.version_info.major}.{sys.version_info.minor}"
    # OpenBLAS would start a thread for each core as NumPy is imported, and we use none of them.
    limit_threads = python_is_ours and THREADS not in os.environ
    if limit_threads:
        os.environ[THREADS] = "1"
    # Imports make many objects and no garbage.
    collecting = gc.isenabled()
    gc.disable()
    try:
        # At the end of the path, so that the host's own packages stay in front.
        for record in prefix.glob(f"lib*/{python}/*-packages/vkscope-*.dist-info"):
            if str(record.parent) not in sys.path:
                site.addsitedir(str(record.parent))
        from vkscope.icd.boundary import lifetime

        lifetime.start(handle, table_version, bool(python_is_ours))
    except Exception as error:
        problem = f"cannot start in {python}: {error!r}"
        if isinstance(error, ModuleNotFoundError) and error.name in ("vkscope", *DEPENDENCIES):
            problem = f"this {python} lacks {error.name}: install vkscope for {sys.executable}"
        if sys.version_info[:2] < OLDEST_PYTHON:
            problem = f"this process has {python}: use Python 3.11 or newer"
    else:
        return True
    finally:
        if python_is_ours:
            gc.freeze()
        if collecting:
            gc.enable()
        if limit_threads:
            del os.environ[THREADS]
    os.write(2, f"vkscope: {problem}\n".encode(errors="backslashreplace"))
    return False

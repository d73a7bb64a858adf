"""A host thread may round in another direction or flush denormals. No shader may see that."""

import contextlib
import ctypes
from collections.abc import Iterator

_DEFAULT_ENVIRONMENT = ctypes.c_void_p(-1)  # FE_DFL_ENV
_ENVIRONMENT_SIZE = 64  # more than any fenv_t
_libm = ctypes.CDLL("libm.so.6")


@contextlib.contextmanager
def default_float_modes() -> Iterator[None]:
    saved = ctypes.create_string_buffer(_ENVIRONMENT_SIZE)
    _libm.fegetenv(saved)
    try:
        _libm.fesetenv(_DEFAULT_ENVIRONMENT)
        yield
    finally:
        _libm.fesetenv(saved)

"""From LLVM text to machine code in this process.

llvmlite carries its own LLVM and shows none of its symbols, so another one in the process does no
harm. Each kernel has a context and an engine of its own, and sets no global option, so a host that
uses llvmlite itself is not disturbed either.
"""

import atexit
import contextlib
import ctypes
import mmap
import platform
import threading
from collections.abc import Iterator

import llvmlite.binding as llvm

from vkscope.runtime.errors import DeviceLostError, UnsupportedError

# Beyond this much text, the fuller optimisation costs more time than it is likely to save.
_THOROUGH_CHARACTERS = 150_000
_MADV_WIPEONFORK = 18

llvm.initialize_native_target()
llvm.initialize_native_asmprinter()
_FEATURES = llvm.get_host_cpu_features()
if platform.machine() == "x86_64" and not _FEATURES.get("f16c"):
    raise UnsupportedError("the native engine needs a CPU with AVX and F16C")

# Exit destroys LLVM's static objects, so it must wait for a compilation. The lock is a C one, which
# an exit handler can take without Python, and a forked child finds it free.
_libc = ctypes.CDLL(None)
_page = _libc.mmap
_page.restype = ctypes.c_void_p
_exit_lock = ctypes.c_void_p(
    _page(
        None,
        mmap.PAGESIZE,
        mmap.PROT_READ | mmap.PROT_WRITE,
        mmap.MAP_PRIVATE | mmap.MAP_ANON,
        -1,
        0,
    )
)
_libc.madvise(_exit_lock, mmap.PAGESIZE, _MADV_WIPEONFORK)
atexit.register(_libc.pthread_rwlock_rdlock, _exit_lock)
_compiling = threading.Lock()


@contextlib.contextmanager
def _holding_off_exit() -> Iterator[None]:
    with _compiling:
        if _libc.pthread_rwlock_trywrlock(_exit_lock):
            raise DeviceLostError("the process is exiting")
        # Each time, since handlers run in reverse and LLVM registers more as it goes.
        _libc["__cxa_atexit"](_libc.pthread_rwlock_rdlock, _exit_lock, None)
        try:
            yield
        finally:
            _libc.pthread_rwlock_unlock(_exit_lock)


class MachineCode:
    """The function at `address` lives as long as this does."""

    def __init__(self, text: str, entry: str) -> None:
        with _holding_off_exit():
            target = llvm.Target.from_triple(llvm.get_process_triple())
            machine = target.create_target_machine(
                llvm.get_host_cpu_name(), _FEATURES.flatten(), opt=2, jit=True
            )
            self._context = llvm.create_context()
            module = llvm.parse_assembly(text, self._context)
            module.triple, module.data_layout = target.triple, str(machine.target_data)
            module.verify()
            tuning = llvm.create_pipeline_tuning_options(
                2 if len(text) < _THOROUGH_CHARACTERS else 1
            )
            tuning.loop_vectorization = tuning.slp_vectorization = False
            with llvm.create_pass_builder(machine, tuning) as builder:
                with builder.getModulePassManager() as passes:
                    passes.run(module, builder)
            self._engine = llvm.create_mcjit_compiler(module, machine)
            self._engine.finalize_object()
            self.address: int = self._engine.get_function_address(entry)

    def __del__(self) -> None:
        # The engine owns the module, which must go before its context.
        if engine := getattr(self, "_engine", None):
            engine.close()

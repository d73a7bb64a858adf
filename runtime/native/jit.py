"""From LLVM text to machine code in this process.

llvmlite carries its own LLVM and shows none of its symbols, so another one in the process does no
harm. Each kernel has a context and an engine of its own, and sets no global option, so a host that
uses llvmlite itself is not disturbed either.
"""

import atexit
import contextlib
import ctypes
import mmap
import os
import platform
import threading
import weakref
from collections.abc import Iterator

import llvmlite.binding as llvm

from vkscope.runtime.errors import DeviceLostError, UnsupportedError

_MADV_WIPEONFORK = 18

llvm.initialize_native_target()
llvm.initialize_native_asmprinter()
_FEATURES = llvm.get_host_cpu_features()
if platform.machine() == "x86_64" and not _FEATURES.get("f16c"):
    raise UnsupportedError("the native engine needs a CPU with AVX and F16C")

# Exit destroys LLVM's static objects, so it must wait for a compilation. The lock is a C one, which
# an exit handler can take without Python, and a forked child finds it free.
_libc = ctypes.CDLL(None)
_libc.mmap.restype = ctypes.c_void_p
_ACCESS, _SHARING = mmap.PROT_READ | mmap.PROT_WRITE, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS
_exit_lock = ctypes.c_void_p(_libc.mmap(None, mmap.PAGESIZE, _ACCESS, _SHARING, -1, None))
_libc.madvise(_exit_lock, mmap.PAGESIZE, _MADV_WIPEONFORK)
atexit.register(_libc.pthread_rwlock_rdlock, _exit_lock)
_compiling = threading.Lock()
os.register_at_fork(
    before=_compiling.acquire, after_in_parent=_compiling.release, after_in_child=_compiling.release
)
# Freed by the next compilation: any call into LLVM would wait for one that is under way.
_retired: list[llvm.ExecutionEngine] = []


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


def _optimize(module: llvm.ModuleRef, machine: llvm.TargetMachine) -> None:
    tuning = llvm.create_pipeline_tuning_options(speed_level=2)
    tuning.loop_vectorization = tuning.slp_vectorization = False
    builder = llvm.create_pass_builder(machine, tuning)
    with builder, builder.getModulePassManager() as passes:
        passes.run(module, builder)


class MachineCode:
    """The function at `address` lives as long as this does."""

    def __init__(self, text: str, entry: str) -> None:
        with _holding_off_exit(), llvm.create_context() as context:
            while _retired:
                _retired.pop().close()
            target = llvm.Target.from_triple(llvm.get_process_triple())
            machine = target.create_target_machine(
                llvm.get_host_cpu_name(), _FEATURES.flatten(), opt=2, jit=True
            )
            with llvm.parse_assembly(text, context) as module:
                module.triple, module.data_layout = target.triple, str(machine.target_data)
                module.verify()
                _optimize(module, machine)
                engine = llvm.create_mcjit_compiler(module, machine)
                engine.finalize_object()
                self.address: int = engine.get_function_address(entry)
                engine.remove_module(module)
        weakref.finalize(self, _retired.append, engine)

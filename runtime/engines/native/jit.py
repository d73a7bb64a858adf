"""From LLVM text to machine code in this process.

llvmlite carries its own LLVM and shows none of its symbols, so another one in the process does no
harm. Each kernel has a context and an engine of its own, and sets no global option, so a host that
uses llvmlite itself is not disturbed either. Import and use this only under `exit_guard`.
"""

import platform
import weakref

import llvmlite.binding as llvm

from vkscope.runtime.base.errors import UnsupportedError

llvm.initialize_native_target()
llvm.initialize_native_asmprinter()
_FEATURES = llvm.get_host_cpu_features()
if platform.machine() == "x86_64" and not _FEATURES.get("f16c"):
    raise UnsupportedError("the native engine needs a CPU with AVX and F16C")

# Freed by the next compilation: any call into LLVM would wait for one that is under way.
_retired: list[llvm.ExecutionEngine] = []


def _optimize(module: llvm.ModuleRef, machine: llvm.TargetMachine) -> None:
    tuning = llvm.create_pipeline_tuning_options(speed_level=2)
    tuning.loop_vectorization = tuning.slp_vectorization = False
    builder = llvm.create_pass_builder(machine, tuning)
    with builder, builder.getModulePassManager() as passes:
        passes.run(module, builder)


class MachineCode:
    """The function at `address` lives as long as this does."""

    def __init__(self, text: str, entry: str) -> None:
        with llvm.create_context() as context:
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

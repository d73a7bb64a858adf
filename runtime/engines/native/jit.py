"""From LLVM text to an object file for this CPU.

llvmlite carries its own LLVM and shows none of its symbols, so another one in the process does no
harm. Each compilation has a context of its own, and sets no global option, so a host that uses
llvmlite itself is not disturbed either. Reach this only through `llvm`.
"""

import platform

import llvmlite.binding as llvm

from vkscope.runtime.base.errors import UnsupportedError

llvm.initialize_native_target()
llvm.initialize_native_asmprinter()
_FEATURES = llvm.get_host_cpu_features()
if platform.machine() == "x86_64" and not _FEATURES.get("f16c"):
    raise UnsupportedError("the native engine needs a CPU with AVX and F16C")


class _Passes(llvm.ModulePassManager):  # type: ignore[misc]
    """llvmlite's own class inherits an empty `_dispose` first, and so is never freed."""

    _dispose = llvm.NewPassManager._dispose  # noqa: SLF001


def _optimize(module: llvm.ModuleRef, machine: llvm.TargetMachine) -> None:
    """Only tidies. The IR is optimised already, and `-O2` takes four times as long for as much."""
    builder = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options())
    with builder, _Passes() as passes:
        passes.add_always_inliner_pass()
        passes.add_global_dead_code_eliminate_pass()
        passes.add_sroa_pass()
        passes.add_simplify_cfg_pass()
        passes.add_instruction_combine_pass()
        passes.add_simplify_cfg_pass()
        passes.run(module, builder)


def object_file(text: str) -> bytes:
    """Position-independent ELF, for `linker`."""
    target = llvm.Target.from_triple(llvm.get_process_triple())
    machine = target.create_target_machine(
        llvm.get_host_cpu_name(), _FEATURES.flatten(), opt=2, reloc="pic", codemodel="small"
    )
    with machine, llvm.create_context() as context, llvm.parse_assembly(text, context) as module:
        module.triple, module.data_layout = target.triple, str(machine.target_data)
        module.verify()
        _optimize(module, machine)
        return bytes(machine.emit_object(module))

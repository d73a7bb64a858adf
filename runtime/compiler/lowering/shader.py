"""Lowers an entry point, or refuses it in one line."""

import math
from collections.abc import Mapping

import numpy as np

from vkscope.runtime.base import collector
from vkscope.runtime.base.errors import InvalidShaderError, ShaderLimitError, UnsupportedError
from vkscope.runtime.base.float_modes import default_float_modes
from vkscope.runtime.base.frozen import frozen
from vkscope.runtime.base.watchdog import preparing
from vkscope.runtime.capabilities.limits import (
    MAX_PRIVATE_BYTES,
    MAX_SHARED_BYTES,
    MAX_WORKGROUP_INVOCATIONS,
)
from vkscope.runtime.compiler.ir.builder import OperandError
from vkscope.runtime.compiler.ir.details import Region
from vkscope.runtime.compiler.ir.program import Program
from vkscope.runtime.compiler.ir.stages import Stage
from vkscope.runtime.compiler.lowering import matrices
from vkscope.runtime.compiler.lowering.call_tree import reachable_functions, used_ids
from vkscope.runtime.compiler.lowering.context import Context, Item, Probes
from vkscope.runtime.compiler.lowering.control import lower_entry_point
from vkscope.runtime.compiler.lowering.declarations import declare
from vkscope.runtime.compiler.lowering.fragment import can_have_helpers
from vkscope.runtime.compiler.lowering.interface import Interface
from vkscope.runtime.compiler.lowering.stages import StageInterface
from vkscope.runtime.compiler.lowering.types import Type
from vkscope.runtime.compiler.lowering.validation import validate
from vkscope.runtime.compiler.spirv.grammar import BUILT_INS
from vkscope.runtime.compiler.spirv.instruction import BeyondLimitError, Instruction
from vkscope.runtime.compiler.spirv.module import Function, Module, malformed

# Besides the size and early tests, these ask only for what the engine always does.
_EXECUTION_MODES = frozenset(
    {"LocalSize", "LocalSizeId", "DenormPreserve", "SignedZeroInfNanPreserve", "RoundingModeRTE"}
    | {"SubgroupUniformControlFlowKHR", "MaximallyReconvergesKHR", "FPFastMathDefault"}
    | {"ContractionOff", "LocalSizeHint"}
    | {"OriginUpperLeft", "EarlyFragmentTests"}
    | {"DepthReplacing", "DepthGreater", "DepthLess", "DepthUnchanged"}
)


@frozen
class Shader:
    program: Program
    stage: Stage
    has_early_tests: bool
    local_size: tuple[int, int, int]
    subgroup_size: int
    shared_size: int
    bindings: frozenset[tuple[int, int]]
    # For tools.
    module: Module
    entry_point: str
    specialization: Mapping[int, bytes]
    functions: list[Function]  # the entry point's is last
    variables: list[Instruction]  # the global ones that they use
    types: Mapping[int, Type]
    constants: Mapping[int, Item]
    exposed: Mapping[int, Region]


@preparing()
@collector.paused()
def lower(
    module: Module,
    entry_point: str,
    specialization: Mapping[int, bytes],
    subgroup_size: int,
    probes: Probes | None = None,
    stage: Stage = Stage.COMPUTE,
) -> Shader:
    context = Context(module, subgroup_size, probes or Probes(), stage)
    try:
        with np.errstate(all="ignore"), default_float_modes():  # Constants are folded.
            return _lower(context, entry_point, specialization)
    except OperandError as error:
        raise malformed(f"{context.builder.origin}: {error}") from None
    except (LookupError, ValueError, TypeError, OverflowError) as error:
        # Too few operands, vectors of unequal length and the like: no handler counts for itself.
        raise malformed(f"{context.builder.origin}: its operands do not fit it") from error


def _lower(context: Context, entry_point: str, specialization: Mapping[int, bytes]) -> Shader:
    module = context.module
    entry = module.entry_point(entry_point, context.stage.execution_model)
    function_id = entry.function_id
    functions = reachable_functions(module, function_id)
    used = used_ids(module, functions)
    context.has_helpers = context.stage is Stage.FRAGMENT and can_have_helpers(functions)
    modes = module.execution_modes[function_id]
    context.contracts_by_default = modes.keys().isdisjoint({"FPFastMathDefault", "ContractionOff"})
    variables = []
    for instruction in module.declarations:
        if instruction.opname == "OpVariable":
            variables.append(instruction)
            used.update(instruction.operands[1:])
            if instruction.operands[1:] and instruction.result_id in entry.interface:
                used.add(instruction.result_id)  # an output may have nothing but its initialiser
        else:
            declare(context, instruction, specialization)
    validate(context, functions)
    local_size = _local_size(context, function_id)
    matrices.survey(context, functions, math.prod(local_size))
    interface = (Interface if context.stage is Stage.COMPUTE else StageInterface)(
        context, local_size
    )
    constants = dict(context.items)
    variables = [each for each in variables if each.result_id in used]
    interface.declare(variables)
    if interface.shared_size > MAX_SHARED_BYTES:
        raise ShaderLimitError(
            f"{interface.shared_size} bytes of shared memory are beyond the limit of "
            f"{MAX_SHARED_BYTES}",
            "maxComputeSharedMemorySize",
            interface.shared_size,
        )
    with interface.invocation():
        lower_entry_point(context, functions)
    if (private_size := context.builder.private_size * math.prod(local_size)) > MAX_PRIVATE_BYTES:
        raise BeyondLimitError(
            f"{private_size} bytes of private memory in a workgroup are beyond the limit of "
            f"{MAX_PRIVATE_BYTES}"
        )
    return Shader(
        context.builder.finish(),
        context.stage,
        "EarlyFragmentTests" in module.execution_modes[function_id],
        local_size,
        context.subgroup_size,
        interface.shared_size,
        frozenset(interface.bindings),
        module,
        entry_point,
        specialization,
        functions,
        variables,
        context.types,
        constants,
        context.exposed,
    )


def _local_size(context: Context, function_id: int) -> tuple[int, int, int]:
    modes = context.module.execution_modes[function_id]
    if unknown := modes.keys() - _EXECUTION_MODES:
        raise UnsupportedError(f"execution mode {min(unknown)} is not supported")
    if context.stage is not Stage.COMPUTE:
        return context.subgroup_size, 1, 1
    size = modes.get("LocalSize") or tuple(map(context.integer, modes.get("LocalSizeId", ())))
    for result_id, item in context.items.items():
        built_in = context.module.decorations.get(result_id, {}).get("BuiltIn")
        if built_in and BUILT_INS.get(built_in[0]) == "WorkgroupSize" and isinstance(item, list):
            size = tuple(int(each.constant) for each in item)
    if len(size) != 3:
        raise malformed("the entry point has no workgroup size")
    if not 0 < math.prod(size) <= MAX_WORKGROUP_INVOCATIONS:
        message = (
            f"workgroup size {size} is not between 1 and the limit of "
            f"{MAX_WORKGROUP_INVOCATIONS} invocations"
        )
        if 0 in size:
            raise InvalidShaderError(message)
        raise ShaderLimitError(message, "maxComputeWorkGroupInvocations", math.prod(size))
    return size

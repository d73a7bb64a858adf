"""The order of the passes, and what is known of a shader before they run."""

from collections.abc import Callable
from functools import partial

from vkscope.runtime.base.frozen import frozen
from vkscope.runtime.compiler.detection.accesses import DEVICE_SPACES, binding_of, transfers
from vkscope.runtime.compiler.detection.divergence import check_barriers
from vkscope.runtime.compiler.detection.memory import check_accesses
from vkscope.runtime.compiler.detection.plan import Binding, Check, Facts, Plan
from vkscope.runtime.compiler.detection.uniformity import doubtful_barriers
from vkscope.runtime.compiler.detection.values import check_values
from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.details import ImageAccess, Space
from vkscope.runtime.compiler.ir.passes import Passes
from vkscope.runtime.compiler.ir.program import Origin, Program, Value

SHUFFLES = tuple(f"OpGroupNonUniform{each}" for each in ("Shuffle", "Broadcast", "Quad", "Rotate"))


@frozen
class Usage:
    """What a shader may do."""

    loaded: frozenset[Binding]
    stored: frozenset[Binding]
    has_push_constants: bool
    prints: bool
    depends_on_order: bool  # It uses what an atomic returns.
    has_atomics: bool

    @classmethod
    def of(cls, program: Program) -> "Usage":
        loaded, stored, has_push_constants = set(), set(), False
        for transfer in transfers(program):
            has_push_constants |= transfer.region.space is Space.PUSH_CONSTANT
            if transfer.region.space in DEVICE_SPACES:
                if transfer.stores:
                    stored.add(binding_of(transfer.region))
                if transfer.instruction.operation is not op.STORE:
                    loaded.add(binding_of(transfer.region))
        returned: set[Value] = set()
        prints = depends_on_order = has_atomics = False
        for instruction in program.instructions:
            operation, detail = instruction.operation, instruction.detail
            depends_on_order |= not returned.isdisjoint(instruction.operands)
            prints |= operation is op.PRINT
            if operation in (op.ATOMIC, op.IMAGE_ATOMIC):
                has_atomics = True
                returned.update(instruction.results)
            if isinstance(detail, ImageAccess):
                if operation in (op.IMAGE_WRITE, op.IMAGE_ATOMIC):
                    stored.add(binding_of(detail.image))
                if operation is not op.IMAGE_WRITE:
                    loaded.add(binding_of(detail.image))
        return cls(
            frozenset(loaded),
            frozenset(stored),
            has_push_constants,
            prints,
            depends_on_order,
            has_atomics,
        )


def shuffles(program: Program) -> set[Origin]:
    """For `definedness` to watch."""
    origins = (x.origin for x in program.instructions if x.operation is op.SUBGROUP_SHUFFLE)
    return {each for each in origins if each and each.opname.startswith(SHUFFLES)}


def detection_passes(
    program: Program, plan: Plan, facts: Facts, expand_images: Callable[[Program], Program]
) -> Passes:
    """For a program that was lowered with `Notes`. `definedness` comes next, if there are tags."""
    doubtful = doubtful_barriers(program, facts.subgroup_size)
    passes: dict[str, Callable[[Program], Program]] = {
        "checks of values": partial(check_values, plan=plan, stage=facts.stage),
        "images": expand_images,
        "checks of accesses": partial(check_accesses, plan=plan, facts=facts, doubtful=doubtful),
    }
    if Check.DIVERGENCE in plan.variant.checks and facts.width > 1:
        passes["checks of barriers"] = partial(
            check_barriers, plan=plan, doubtful=doubtful, width=facts.width
        )
    return passes

"""The inputs and outputs of vertex and fragment shaders: from variables to slots."""

from collections.abc import Iterator
from contextlib import contextmanager

from vkscope.runtime.base.errors import InvalidShaderError, UnsupportedError
from vkscope.runtime.capabilities.limits import MAX_DISTANCES, MAX_LOCATIONS
from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.builder import OperandError
from vkscope.runtime.compiler.ir.stages import (
    Interpolation,
    Sampling,
    Slot,
    Stage,
    StageInput,
    StageOutput,
)
from vkscope.runtime.compiler.lowering import memory
from vkscope.runtime.compiler.lowering.context import Context, Pointer
from vkscope.runtime.compiler.lowering.interface import Interface
from vkscope.runtime.compiler.lowering.types import ArrayType, ScalarType, StructType, Type
from vkscope.runtime.compiler.spirv.grammar import BUILT_INS
from vkscope.runtime.compiler.spirv.instruction import Instruction
from vkscope.runtime.compiler.spirv.module import Decorations, enumerant

_DISTANCES = dict.fromkeys(("ClipDistance", "CullDistance"), MAX_DISTANCES)

# The built-ins of each stage and storage class, with the most scalars that each has.
_BUILT_INS = {
    (Stage.VERTEX, "Input"): dict.fromkeys(
        ("VertexIndex", "InstanceIndex", "BaseVertex", "BaseInstance", "DrawIndex", "ViewIndex"), 1
    ),
    (Stage.VERTEX, "Output"): {"Position": 4, "PointSize": 1, **_DISTANCES},
    (Stage.FRAGMENT, "Input"): {
        **dict.fromkeys(
            ("FrontFacing", "HelperInvocation", "SampleId", "SampleMask", "ViewIndex"), 1
        ),
        "FragCoord": 4,
        "PointCoord": 2,
        "SamplePosition": 2,
        **_DISTANCES,
    },
    (Stage.FRAGMENT, "Output"): {"FragDepth": 1, "SampleMask": 1},
}
_INTERPOLATIONS = {"Flat": Interpolation.FLAT, "NoPerspective": Interpolation.LINEAR}
_SAMPLINGS = {"Centroid": Sampling.CENTROID, "Sample": Sampling.SAMPLE}


class StageInterface(Interface):
    """A workgroup is one subgroup here, which is all that the subgroup built-ins need."""

    def __init__(self, context: Context, local_size: tuple[int, int, int]) -> None:
        super().__init__(context, local_size)
        self._outputs: list[tuple[Pointer, tuple[Slot, ...]]] = []
        self._location = 0  # the next free one, within a variable

    @contextmanager
    def invocation(self) -> Iterator[None]:
        context, build = self._context, self._context.builder
        with build.block() as context.end:
            yield
        build.origin = None
        if build.reachable:
            for pointer, slots in self._outputs:
                build.emit(op.STAGE_OUTPUT, memory.load(context, pointer), (), StageOutput(slots))

    def _variable(self, variable: Instruction, storage_class: str, of: Type) -> Pointer:
        context = self._context
        decorations = context.module.decorations[variable.result_id]
        if storage_class == "Workgroup":
            raise OperandError(f"a {context.stage} shader has no shared memory")
        if storage_class not in ("Input", "Output") or _is_of_every_stage(decorations):
            return super()._variable(variable, storage_class, of)
        pointer = super()._variable(variable, "Private", of)
        self._location = decorations.get("Location", (0,))[0]
        inputs = list(self._scalars(of, decorations, storage_class))
        if storage_class == "Output":
            self._outputs.append((pointer, tuple(each.slot for each in inputs)))
            return pointer
        context.inputs[variable.result_id] = pointer, inputs
        values = [
            context.builder.emit(op.STAGE_INPUT, (), [scalar], each)[0]
            for each, scalar in zip(inputs, of.scalars, strict=True)
        ]
        memory.store(context, pointer, values)
        return pointer

    def _scalars(
        self, of: Type, decorations: Decorations, storage_class: str
    ) -> Iterator[StageInput]:
        """Assigns locations and components, in the order that values hold their scalars."""
        if "BuiltIn" in decorations:
            name = enumerant(BUILT_INS, decorations["BuiltIn"][0], "built-in")
            yield from map(StageInput, self._built_in_slots(name, of, storage_class))
        elif isinstance(of, StructType):
            for number, member in enumerate(of.members):
                own = self._context.module.member_decorations[of.type_id, number]
                (self._location,) = own.get("Location", (self._location,))
                yield from self._scalars(member, decorations | own, storage_class)
        elif isinstance(of, ArrayType) and of.kind != "vector":
            for _ in range(of.length if of.scalar_count else 0):
                yield from self._scalars(of.element, decorations, storage_class)
        elif isinstance(of, ArrayType | ScalarType):
            yield from self._vector(of, decorations)
        else:
            raise OperandError("an input or output can only hold numbers")

    def _vector(self, of: Type, decorations: Decorations) -> Iterator[StageInput]:
        interpolation = next(
            (how for name, how in _INTERPOLATIONS.items() if name in decorations),
            Interpolation.PERSPECTIVE,
        )
        sampling = next(
            (where for name, where in _SAMPLINGS.items() if name in decorations), Sampling.CENTER
        )
        (first,), (index,) = (decorations.get(name, (0,)) for name in ("Component", "Index"))
        start, step = 4 * self._location + first, 1 + (of.scalar.bits == 64)
        for position in range(start, start + step * of.scalar_count, step):
            location, component = divmod(position, 4)
            if location >= MAX_LOCATIONS:
                raise InvalidShaderError(
                    f"location {location} is beyond the limit of {MAX_LOCATIONS} locations"
                )
            self._location = location + 1
            yield StageInput(Slot(location, component, index), interpolation, sampling)

    def _built_in_slots(self, name: str, of: Type, storage_class: str) -> list[Slot]:
        stage = self._context.stage
        known = _BUILT_INS[stage, storage_class]
        if name not in known:
            raise UnsupportedError(
                f"built-in {name} is not supported as a {stage} {storage_class.lower()}"
            )
        if of.scalar_count > known[name]:
            raise OperandError(f"built-in {name} has at most {known[name]} scalars")
        return [Slot(name, number) for number in range(of.scalar_count)]


def _is_of_every_stage(decorations: Decorations) -> bool:
    name = BUILT_INS.get(decorations["BuiltIn"][0], "") if "BuiltIn" in decorations else ""
    return name.startswith(("Subgroup", "DeviceIndex"))

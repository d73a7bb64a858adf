"""The pass over accesses. It follows the expansion of images, and so sees texels as bytes."""

from vkscope.runtime.compiler.detection import bounds
from vkscope.runtime.compiler.detection.accesses import (
    DEVICE_SPACES,
    Place,
    Planes,
    Transfer,
    transfers_among,
)
from vkscope.runtime.compiler.detection.contents import Contents
from vkscope.runtime.compiler.detection.marks import Marks
from vkscope.runtime.compiler.detection.ordering import Ordering
from vkscope.runtime.compiler.detection.plan import Check, Event, Facts, Plan
from vkscope.runtime.compiler.detection.races import Races, holds_stored_value
from vkscope.runtime.compiler.detection.tiles import Tiles
from vkscope.runtime.compiler.detection.values import IMAGE_NOTE, image_arguments
from vkscope.runtime.compiler.detection.writer import Writer
from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.definedness import origin_tag
from vkscope.runtime.compiler.ir.details import Space
from vkscope.runtime.compiler.ir.numbers import Number, Numbers
from vkscope.runtime.compiler.ir.program import Instruction, Program
from vkscope.runtime.compiler.ir.scalars import BOOL
from vkscope.runtime.compiler.ir.stages import HELPER, Stage, StageInput


def check_accesses(
    program: Program, plan: Plan, facts: Facts, doubtful: set[Instruction]
) -> Program:
    """`doubtful` are the barriers that only part of their scope may reach."""
    writer, planes = Writer(program, plan), Planes(plan.needs.planes)
    own = {each.instruction: each for each in transfers_among(program, plan.variant.aliases)}
    ordering = Ordering(program, facts, plan.variant, doubtful)
    racing = list(own.values()) if Check.RACES in plan.variant.checks else []
    races = Races(writer, planes, program, racing, ordering, facts)
    marks = Marks(writer, program, planes, list(own.values()), races.contests)
    tiles = Tiles(writer, list(own.values()))
    checks = _Checks(writer, facts, races, marks, Contents(writer, planes), tiles)
    for instruction in program.instructions:
        writer.origin = instruction.origin
        if instruction.operation is IMAGE_NOTE:
            checks.image = image_arguments(writer, instruction)
        elif transfer := own.get(instruction):
            checks.transfer(transfer)
        else:
            writer.append(instruction)
            if instruction.operation is op.BARRIER:
                races.barrier(instruction, is_doubtful=instruction in doubtful)
    return writer.program


class _Checks:
    def __init__(
        self,
        writer: Writer,
        facts: Facts,
        races: Races,
        marks: Marks,
        contents: Contents,
        tiles: Tiles,
    ) -> None:
        self._writer, self._races, self._marks, self._contents = writer, races, marks, contents
        self._tiles, self._has_helpers = tiles, facts.stage is Stage.FRAGMENT
        self.image: dict[str, Numbers] = {}  # the arguments of the last image instruction

    def transfer(self, transfer: Transfer) -> None:
        writer, access = self._writer, transfer.access
        if access.region.space is Space.PRIVATE and not (access.strides or access.limits):
            writer.append(transfer.instruction)
            return
        coordinates = self.image.get("coordinates", ()) if access.is_texel else ()
        place = Place(writer, transfer, [each for each in coordinates if not each.type.is_float])
        verdict = bounds.check(place, self._tiles.edge_for(transfer))
        is_contested = transfer in self._races.contests
        compares = writer.plan.variant.ignores_same_values and is_contested
        compares &= transfer.instruction.operation is op.STORE
        is_unchanged = holds_stored_value(place) if compares else writer.false
        if writer.has_tags:
            self._with_tags(place, verdict)
        else:
            writer.append(place.instruction)
        is_helper = writer.false
        if self._has_helpers and access.region.space in DEVICE_SPACES:
            (is_helper,) = writer.emit(op.STAGE_INPUT, (), [BOOL], StageInput(HELPER))
        with writer.when(~is_helper):
            self._marks.access(place)
        if is_contested:
            is_ours = holds_stored_value(place) if compares else writer.false
            with writer.when(~verdict.is_excluded):
                self._races.access(place, is_unchanged, is_ours)

    def _with_tags(self, place: Place, verdict: bounds.Verdict) -> None:
        writer, transfer, instruction = self._writer, place.transfer, place.instruction
        results = writer.untagged(instruction)
        tags: Numbers = []
        if transfer.region.space not in DEVICE_SPACES:
            is_pushed = transfer.region.space is Space.PUSH_CONSTANT
            tags = self._contents.pushed(place) if is_pushed else self._of_variable(place, results)
        elif instruction.operation is op.STORE:
            self._contents.store(place, self._stored_tags(place), verdict.is_excluded)
        else:
            tags = self._contents.load(place, verdict.is_excluded)
            if transfer.stores:
                self._contents.update(place, tags[0], verdict.is_excluded)
                tags = [writer.zero] * len(results)
        writer.retag(
            instruction, results, [verdict.is_excluded.select(verdict.tag, x) for x in tags]
        )

    def _of_variable(self, place: Place, results: Numbers) -> Numbers:
        """A report can say where unwritten shared memory was read."""
        writer, region = self._writer, place.transfer.region
        tags = [writer.tag_of(each) for each in results]
        if results and region.space is Space.SHARED and region.starts_undefined:
            own = writer.plan.tag(place.site(Event.SOURCE))
            return [tag.equals(origin_tag(region.variable_id)).select(own, tag) for tag in tags]
        return tags

    def _stored_tags(self, place: Place) -> Numbers:
        writer = self._writer
        tags = [writer.tag_of(each) for each in place.values]
        if not place.transfer.access.is_texel:
            return tags
        given = [writer.tag_of(each) for each in self.image["texel"]]

        def unconverted(tag: Number) -> Number:
            """Encoding a texel is no computation of the shader's."""
            return writer.any_of([tag.equals(x) for x in given]).select(tag, tag & ~1)

        return [unconverted(each) for each in tags]

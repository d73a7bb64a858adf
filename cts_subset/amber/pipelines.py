"""AmberScript's `SAMPLER` statement, and the statements inside a `PIPELINE`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from vkscope.cts_subset.amber.buffers import SCALARS, numeric
from vkscope.cts_subset.amber.drawing import GraphicsParser
from vkscope.cts_subset.amber.reader import Reader
from vkscope.cts_subset.amber.script import (
    GRAPHICS_STAGES,
    Buffer,
    Element,
    Pipeline,
    Sampler,
    Shader,
    Stage,
)
from vkscope.cts_subset.harness import vk
from vkscope.cts_subset.verdicts import Failure


def _enumeration(prefix: str, names: str) -> dict[str, int]:
    return {name: getattr(vk, f"VK_{prefix}_{name.upper()}") for name in names.split()}


SWITCH = {"on": True, "off": False}
FILTERS = _enumeration("FILTER", "nearest linear")
ADDRESS_MODES = _enumeration(
    "SAMPLER_ADDRESS_MODE",
    "repeat mirrored_repeat clamp_to_edge clamp_to_border mirror_clamp_to_edge",
)
ADDRESS_MODES["mirrored_clamp_to_edge"] = ADDRESS_MODES["mirror_clamp_to_edge"]
BORDERS = _enumeration(
    "BORDER_COLOR",
    """float_transparent_black float_opaque_black float_opaque_white
    int_transparent_black int_opaque_black int_opaque_white""",
)
COMPARE_OPERATIONS = _enumeration(
    "COMPARE_OP", "never less equal less_or_equal greater not_equal greater_or_equal always"
)
# The member that each option sets, and its choices: None for a number, a bool for a bare flag.
SAMPLER_OPTIONS: dict[str, tuple[str, Mapping[str, int] | bool | None]] = {
    "MAG_FILTER": ("magFilter", FILTERS),
    "MIN_FILTER": ("minFilter", FILTERS),
    **{f"ADDRESS_MODE_{axis}": (f"addressMode{axis}", ADDRESS_MODES) for axis in "UVW"},
    "BORDER_COLOR": ("borderColor", BORDERS),
    "MIN_LOD": ("minLod", None),
    "MAX_LOD": ("maxLod", None),
    "NORMALIZED_COORDS": ("unnormalizedCoordinates", False),
    "UNNORMALIZED_COORDS": ("unnormalizedCoordinates", True),
    "COMPARE": ("compareEnable", SWITCH),
    "COMPARE_OP": ("compareOp", COMPARE_OPERATIONS),
}

IMAGE_KINDS = ("storage_image", "sampled_image", "combined_image_sampler")
ATTACHMENT_KINDS = ("color", "depth_stencil", "resolve")
RANGE_OPTIONS = {"DESCRIPTOR_OFFSET": "offset", "DESCRIPTOR_RANGE": "size"}
# For each kind of binding, its options and the member of `Element` that each sets.
BINDING_OPTIONS: dict[str, dict[str, str]] = {
    **dict.fromkeys(("storage", "uniform"), RANGE_OPTIONS),
    **dict.fromkeys(("storage_texel_buffer", "uniform_texel_buffer"), RANGE_OPTIONS),
    **dict.fromkeys(
        ("storage_dynamic", "uniform_dynamic"), RANGE_OPTIONS | {"OFFSET": "dynamic_offset"}
    ),
    **{kind: {"BASE_MIP_LEVEL": "level"} for kind in IMAGE_KINDS},
}
SUBGROUP_LIMITS = {"MIN": "minSubgroupSize", "MAX": "maxSubgroupSize"}


def read_sampler(reader: Reader) -> Sampler:
    members: dict[str, Any] = {"minLod": 0.0, "maxLod": 1.0}
    while reader.peek():
        member, choices = reader.choose(SAMPLER_OPTIONS, "a sampler option")
        if isinstance(choices, bool):
            members[member] = choices
        else:
            members[member] = reader.choose(choices) if choices else reader.number()
    if members.get("unnormalizedCoordinates"):
        members |= {"minLod": 0.0, "maxLod": 0.0}
    if members["maxLod"] < members["minLod"]:
        raise Failure("MAX_LOD is less than MIN_LOD")
    return Sampler(members)


@dataclass(frozen=True)
class PipelineParser:
    """Reads a block up to its `END` into `pipeline`."""

    reader: Reader
    pipeline: Pipeline
    shaders: Mapping[str, Shader]
    buffers: Mapping[str, Buffer]
    samplers: Mapping[str, Sampler]

    def parse(self) -> None:
        pipeline = self.pipeline
        statements: dict[str, Callable[[], object]] = {
            "ATTACH": self._attach,
            "BIND": self._bind,
            "SUBGROUP": self._subgroup,
            "SHADER_OPTIMIZATION": self._optimization,
            "FRAMEBUFFER_SIZE": lambda: (self.reader.integer(), self.reader.integer()),
        }
        if self._drawing:
            statements |= self._drawing.statements()
        for _ in self.reader.statements():
            self.reader.choose(statements)()
        needed = "vertex" if pipeline.graphics else "compute"
        if needed not in pipeline.stages:
            raise pipeline.location.error(f"this pipeline must ATTACH a {needed} shader")
        if self._drawing:
            self._drawing.finish()

    @property
    def _drawing(self) -> GraphicsParser | None:
        graphics = self.pipeline.graphics
        return GraphicsParser(self.reader, graphics, self.buffers) if graphics else None

    def _attach(self) -> None:
        reader, stages = self.reader, self.pipeline.stages
        shader = reader.choose(self.shaders, "a shader")
        name = reader.word("a shader type") if reader.accept("TYPE") else shader.stage
        allowed = GRAPHICS_STAGES if self.pipeline.graphics else ["compute"]
        if name not in allowed:
            raise Failure(
                f"this pipeline needs a shader of TYPE {' or '.join(allowed)}, not {name}"
            )
        if name not in stages or stages[name].shader is not shader:
            stages[name] = Stage(shader)
        stage = stages[name]
        while reader.peek():
            if reader.keyword("ENTRY_POINT", "SPECIALIZE") == "ENTRY_POINT":
                stage.entry_point = reader.word()
                continue
            identifier = reader.integer()
            reader.keyword("AS")
            scalar = numeric(reader.one_of(SCALARS, "a scalar type"))
            assert scalar
            stage.specialization[identifier] = scalar.layout().fields[0].convert(reader.number())

    def _attached_stage(self) -> Stage:
        shader = self.reader.choose(self.shaders, "a shader")
        for stage in self.pipeline.stages.values():
            if stage.shader is shader:
                return stage
        raise Failure("ATTACH this shader first")

    def _optimization(self) -> None:
        stage = self._attached_stage()
        passes = []
        for _ in self.reader.block():
            passes.append(self.reader.word())
            if not passes[-1].startswith(("--", "-O")):
                raise Failure(f"expected a pass such as --merge-return, found {passes[-1]!r}")
        stage.optimizations = passes

    def _subgroup(self) -> None:
        reader, stage = self.reader, self._attached_stage()
        for _ in reader.statements():
            option = reader.keyword("FULLY_POPULATED", "VARYING_SIZE", "REQUIRED_SIZE")
            if option == "FULLY_POPULATED":
                stage.full_subgroups = reader.choose(SWITCH)
            elif option == "VARYING_SIZE":
                stage.varying_subgroups = reader.choose(SWITCH)
            else:
                sizes = SUBGROUP_LIMITS | {str(1 << power): 1 << power for power in range(8)}
                stage.subgroup_size = reader.choose(sizes, "MIN, MAX or a power of two to 128")

    def _slot(self) -> tuple[int, int]:
        return self.reader.integer_after("DESCRIPTOR_SET"), self.reader.integer_after("BINDING")

    def _bind(self) -> None:
        reader, location = self.reader, self.reader.location
        what = reader.keyword("BUFFER", "BUFFER_ARRAY", "SAMPLER", "SAMPLER_ARRAY")
        noun = what.removesuffix("_ARRAY").lower()
        declared: Mapping[str, Any] = self.samplers if noun == "sampler" else self.buffers
        bound = [reader.choose(declared, f"a {noun}")]
        while what.endswith("_ARRAY") and reader.peek() not in ("AS", "DESCRIPTOR_SET"):
            bound.append(reader.choose(declared, f"a {noun}"))
        if noun == "sampler":
            self.pipeline.bindings[self._slot()] = [
                Element("sampler", location, sampler=sampler) for sampler in bound
            ]
            return
        reader.keyword("AS")
        drawing = self._drawing
        kinds = [*BINDING_OPTIONS, "push_constant", *(ATTACHMENT_KINDS if drawing else ())]
        kind = reader.one_of(kinds, "a kind of binding")
        if kind not in BINDING_OPTIONS and len(bound) > 1:
            raise Failure(f"a {kind} buffer cannot be an array")
        if drawing and kind in ATTACHMENT_KINDS:
            drawing.attach(bound[0], kind)
            return
        if kind == "push_constant":
            self.pipeline.push_constants = bound[0]
            return
        sampler = None
        if kind == "combined_image_sampler":
            reader.keyword("SAMPLER")
            sampler = reader.choose(self.samplers, "a sampler")
        slot = self._slot()
        members: list[dict[str, Any]] = [{} for _ in bound]
        while reader.peek():
            member = reader.choose(BINDING_OPTIONS[kind])
            # The images of an array share one level; everything else has a value for each buffer.
            level = reader.integer() if member == "level" else None
            for each in members:
                value = reader.integer(-(member == "size")) if level is None else level
                each[member] = None if value < 0 else value
        if kind.endswith("_dynamic") and "dynamic_offset" not in members[0]:
            raise Failure(f"a {kind} buffer needs an OFFSET")
        self.pipeline.bindings[slot] = [
            Element(kind, location, buffer, sampler, **each)
            for buffer, each in zip(bound, members, strict=True)
        ]

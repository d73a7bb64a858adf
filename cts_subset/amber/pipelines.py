"""AmberScript's `SAMPLER` statement, and the statements inside a `PIPELINE`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from vkscope.cts_subset.amber.buffers import SCALARS, numeric
from vkscope.cts_subset.amber.reader import Reader
from vkscope.cts_subset.amber.script import Buffer, Element, Pipeline, Sampler, Shader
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
        statements: dict[str, Callable[[], object]] = {
            "ATTACH": self._attach,
            "BIND": self._bind,
            "SUBGROUP": self._subgroup,
            "SHADER_OPTIMIZATION": self._optimization,
            "FRAMEBUFFER_SIZE": lambda: (self.reader.integer(), self.reader.integer()),
        }
        for _ in self.reader.statements():
            self.reader.choose(statements)()
        if not self.pipeline.shader:
            raise self.pipeline.location.error("a compute pipeline must ATTACH a shader")

    def _attach(self) -> None:
        reader, pipeline = self.reader, self.pipeline
        shader = reader.choose(self.shaders, "a shader")
        if shader is not pipeline.shader:
            pipeline.shader, pipeline.entry_point = shader, "main"
            pipeline.specialization, pipeline.optimizations = {}, ()
        stage = reader.word("a shader type") if reader.accept("TYPE") else shader.stage
        if stage != "compute":
            raise Failure(f"a compute pipeline needs a shader of TYPE compute, not {stage}")
        while reader.peek():
            if reader.keyword("ENTRY_POINT", "SPECIALIZE") == "ENTRY_POINT":
                pipeline.entry_point = reader.word()
                continue
            identifier = reader.integer()
            reader.keyword("AS")
            scalar = numeric(reader.one_of(SCALARS, "a scalar type"))
            assert scalar
            pipeline.specialization[identifier] = scalar.layout().fields[0].convert(reader.number())

    def _attached_shader(self) -> None:
        if self.reader.choose(self.shaders, "a shader") is not self.pipeline.shader:
            raise Failure("ATTACH this shader first")

    def _optimization(self) -> None:
        self._attached_shader()
        passes = []
        for _ in self.reader.block():
            passes.append(self.reader.word())
            if not passes[-1].startswith(("--", "-O")):
                raise Failure(f"expected a pass such as --merge-return, found {passes[-1]!r}")
        self.pipeline.optimizations = passes

    def _subgroup(self) -> None:
        reader, pipeline = self.reader, self.pipeline
        self._attached_shader()
        for _ in reader.statements():
            option = reader.keyword("FULLY_POPULATED", "VARYING_SIZE", "REQUIRED_SIZE")
            if option == "FULLY_POPULATED":
                pipeline.full_subgroups = reader.choose(SWITCH)
            elif option == "VARYING_SIZE":
                pipeline.varying_subgroups = reader.choose(SWITCH)
            else:
                sizes = SUBGROUP_LIMITS | {str(1 << power): 1 << power for power in range(8)}
                pipeline.subgroup_size = reader.choose(sizes, "MIN, MAX or a power of two to 128")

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
        kind = reader.one_of([*BINDING_OPTIONS, "push_constant"], "a kind of binding")
        if kind == "push_constant":
            if len(bound) > 1:
                raise Failure("a pipeline has one push_constant buffer")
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

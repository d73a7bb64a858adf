"""A parsed script of either language. Declarations compare by identity."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, Protocol, Self

from vkscope.cts_subset.amber.layouts import Bytes, Layout, vertex_format
from vkscope.cts_subset.amber.reader import Location

GRAPHICS_STAGES = (
    "vertex",
    "tessellation_control",
    "tessellation_evaluation",
    "geometry",
    "fragment",
)


class Language(Enum):
    GLSL = "GLSL"
    HLSL = "HLSL"
    ASSEMBLY = "SPIRV-ASM"
    HEXADECIMAL = "SPIRV-HEX"
    BINARY = "SPIRV-BIN"


@dataclass(frozen=True, eq=False)
class Shader:
    """`location` is the source's first line."""

    stage: str
    language: Language
    source: bytes
    location: Location
    target: str


@dataclass(eq=False)
class Buffer:
    """A buffer or an image. `data` is its first contents, and an image's level 0."""

    name: str
    layout: Layout
    data: Bytes
    extent: tuple[int, ...] = ()
    levels: int = 1
    samples: int = 1
    attached: bool = False


@dataclass(frozen=True, eq=False)
class Sampler:
    """Members of `VkSamplerCreateInfo`."""

    members: Mapping[str, Any]


@dataclass(frozen=True)
class Element:
    """One descriptor. `kind` is AmberScript's name for its type; a `size` of None is the rest."""

    kind: str
    location: Location
    buffer: Buffer | None = None
    sampler: Sampler | None = None
    offset: int = 0
    size: int | None = None
    dynamic_offset: int | None = None
    level: int = 0


@dataclass(frozen=True)
class Attachment:
    buffer: Buffer
    level: int = 0


@dataclass(frozen=True)
class Attribute:
    """`size` is the bytes of one value."""

    buffer: Buffer
    format: str
    size: int
    stride: int
    offset: int = 0
    per_instance: bool = False

    @classmethod
    def of(cls, buffer: Buffer, layout: Layout | None = None, **members: Any) -> Self:
        layout = layout or buffer.layout
        members.setdefault("stride", layout.stride)
        return cls(buffer, vertex_format(layout), layout.size, **members)

    @property
    def length(self) -> int:
        return max(0, (len(self.buffer.data) - self.offset - self.size) // self.stride + 1)


@dataclass(eq=False)
class Graphics:
    """What a graphics pipeline draws into, and how. Only `clear_values` changes in a run."""

    size: tuple[int, int] = (250, 250)
    colors: dict[int, Attachment] = field(default_factory=dict)
    depth_stencil: Attachment | None = None
    resolves: list[Attachment] = field(default_factory=list)
    attributes: dict[int, Attribute] = field(default_factory=dict)
    indices: Buffer | None = None
    viewport: tuple[float, ...] = ()
    state: dict[str, Any] = field(default_factory=dict)
    clear_values: dict[str, Sequence[float]] = field(
        default_factory=lambda: {"color": [0.0] * 4, "depth": [1.0], "stencil": [0]}
    )

    @property
    def attachments(self) -> list[Attachment]:
        """The colors by location, their resolves, and last the depth and stencil."""
        colors = [self.colors[location] for location in sorted(self.colors)]
        return [*colors, *self.resolves, *filter(None, [self.depth_stencil])]


@dataclass(eq=False)
class Stage:
    """`subgroup_size` is a number, or the name of the device's limit."""

    shader: Shader
    entry_point: str = "main"
    specialization: dict[int, Any] = field(default_factory=dict)
    optimizations: Sequence[str] = ()
    subgroup_size: int | str | None = None
    full_subgroups: bool = False
    varying_subgroups: bool = False


@dataclass(eq=False)
class Pipeline:
    """A compute pipeline is one without `graphics`."""

    location: Location
    graphics: Graphics | None = None
    stages: dict[str, Stage] = field(default_factory=dict)
    bindings: dict[tuple[int, int], Sequence[Element]] = field(default_factory=dict)
    push_constants: Buffer | None = None


class Machine(Protocol):
    """What commands act on."""

    def contents(self, buffer: Buffer) -> Bytes:
        """The live bytes, up to date and writable."""

    def dispatch(self, pipeline: Pipeline, groups: tuple[int, ...]) -> None: ...

    def draw(self, draw: "Draw") -> None: ...

    def clear(self, graphics: Graphics) -> None: ...

    def perform(self, commands: Sequence["Command"]) -> None: ...


@dataclass(frozen=True)
class Command(ABC):
    location: Location

    @abstractmethod
    def execute(self, machine: Machine) -> None: ...


@dataclass(frozen=True)
class Dispatch(Command):
    pipeline: Pipeline
    groups: tuple[int, ...]

    def execute(self, machine: Machine) -> None:
        machine.dispatch(self.pipeline, self.groups)


@dataclass(frozen=True)
class Draw(Command):
    """`state` is as the harness takes it. As in Amber, `first` is added to any indices."""

    pipeline: Pipeline
    state: Mapping[str, Any]
    attributes: Mapping[int, Attribute]
    count: int
    first: int = 0
    instances: int = 1
    first_instance: int = 0
    indices: Buffer | None = None

    def execute(self, machine: Machine) -> None:
        machine.draw(self)


@dataclass(frozen=True)
class SetClearValue(Command):
    graphics: Graphics
    aspect: str
    values: Sequence[float]

    def execute(self, machine: Machine) -> None:
        self.graphics.clear_values[self.aspect] = self.values


@dataclass(frozen=True)
class Clear(Command):
    graphics: Graphics

    def execute(self, machine: Machine) -> None:
        machine.clear(self.graphics)


@dataclass(frozen=True)
class Repeat(Command):
    count: int
    commands: Sequence[Command]

    def execute(self, machine: Machine) -> None:
        for _ in range(self.count):
            machine.perform(self.commands)


@dataclass(frozen=True)
class Copy(Command):
    source: Buffer
    target: Buffer

    def execute(self, machine: Machine) -> None:
        machine.contents(self.target)[:] = machine.contents(self.source)


@dataclass(frozen=True)
class Store(Command):
    buffer: Buffer
    offset: int
    layout: Layout
    values: Any

    def execute(self, machine: Machine) -> None:
        self.layout.write(machine.contents(self.buffer)[self.offset :], self.values)


@dataclass
class Script:
    """`requirements` are as `Instance.supports` takes them; `files` are the virtual files."""

    requirements: list[str] = field(default_factory=list)
    instance_extensions: list[str] = field(default_factory=list)
    files: dict[str, str] = field(default_factory=dict)
    pipelines: list[Pipeline] = field(default_factory=list)
    commands: list[Command] = field(default_factory=list)

"""A parsed script of either language. Declarations compare by identity."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, Protocol

from vkscope.cts_subset.amber.layouts import Bytes, Layout
from vkscope.cts_subset.amber.reader import Location

NO_GRAPHICS = "needs a graphics pipeline, which the script runner does not have yet"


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


@dataclass(eq=False)
class Pipeline:
    """`subgroup_size` is a number, or the name of the device's limit."""

    location: Location
    shader: Shader | None = None
    entry_point: str = "main"
    specialization: dict[int, Any] = field(default_factory=dict)
    optimizations: Sequence[str] = ()
    subgroup_size: int | str | None = None
    full_subgroups: bool = False
    varying_subgroups: bool = False
    bindings: dict[tuple[int, int], Sequence[Element]] = field(default_factory=dict)
    push_constants: Buffer | None = None


class Machine(Protocol):
    """What commands act on."""

    def contents(self, buffer: Buffer) -> Bytes:
        """The live bytes, up to date and writable."""

    def dispatch(self, pipeline: Pipeline, groups: tuple[int, ...]) -> None: ...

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

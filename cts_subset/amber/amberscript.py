"""AmberScript's top-level statements and commands. A name must be declared before it is used."""

import re
from collections.abc import Callable, Container
from copy import deepcopy
from functools import partial
from pathlib import PurePosixPath

from vkscope.cts_subset.amber import drawing, probes
from vkscope.cts_subset.amber.buffers import BufferParser
from vkscope.cts_subset.amber.layouts import zeroed
from vkscope.cts_subset.amber.pipelines import PipelineParser, read_sampler
from vkscope.cts_subset.amber.probes import Comparison, read_tolerances
from vkscope.cts_subset.amber.reader import Location, Reader, read_text
from vkscope.cts_subset.amber.requirements import read_feature
from vkscope.cts_subset.amber.script import (
    GRAPHICS_STAGES,
    Buffer,
    Clear,
    Command,
    Copy,
    Dispatch,
    Graphics,
    Language,
    Pipeline,
    Repeat,
    Sampler,
    Script,
    SetClearValue,
    Shader,
)
from vkscope.cts_subset.targets import TARGETS
from vkscope.cts_subset.verdicts import Failure, Skip

END = re.compile(r"\s*END\s*(#.*)?$")
NO_RAY_TRACING = "needs rayTracingPipeline, which the script runner does not use"
RAY_TRACING = (
    *("ray_generation", "any_hit", "closest_hit", "miss", "intersection", "callable"),
    *("raytracing", "ray_tracing", "ACCELERATION_STRUCTURE"),
)
DISTANCES = {
    "RMSE_BUFFER": probes.CompareRootMeanSquare,
    "EQ_HISTOGRAM_EMD_BUFFER": probes.CompareHistograms,
}


class AmberScriptParser:
    def __init__(self, reader: Reader, target: str) -> None:
        self.reader, self.target = reader, target
        self.script = Script()
        self.types = BufferParser(reader)
        self.shaders: dict[str, Shader] = {}
        self.buffers: dict[str, Buffer] = {}
        self.samplers: dict[str, Sampler] = {}
        self.pipelines: dict[str, Pipeline] = {}
        self.files: dict[str, Location] = {}
        self.commands: dict[str, Callable[[Location], Command]] = {
            "RUN": self._run,
            "COPY": self._copy,
            "EXPECT": self._expect,
            "CLEAR": lambda location: Clear(location, self._graphics()),
            "CLEAR_COLOR": partial(self._clear_value, "color"),
            "CLEAR_DEPTH": partial(self._clear_value, "depth"),
            "CLEAR_STENCIL": partial(self._clear_value, "stencil"),
        }

    def parse(self) -> Script:
        reader, script = self.reader, self.script
        declarations: dict[str, Callable[[], None]] = {
            "DEVICE_FEATURE": lambda: script.requirements.append(read_feature(reader)),
            "DEVICE_PROPERTY": lambda: script.requirements.append(read_feature(reader)),
            "DEVICE_EXTENSION": lambda: script.requirements.append(reader.word()),
            "INSTANCE_EXTENSION": lambda: script.instance_extensions.append(reader.word()),
            "SET": self._engine_data,
            "VIRTUAL_FILE": self._virtual_file,
            "SHADER": self._shader,
            "STRUCT": self._structure,
            "BUFFER": lambda: self._buffer(image=False),
            "IMAGE": lambda: self._buffer(image=True),
            "SAMPLER": self._sampler,
            "PIPELINE": self._pipeline,
            "DERIVE_PIPELINE": self._derived_pipeline,
            "REPEAT": self._repeat,
        }
        while reader.peek() or reader.advance():
            self._skip_ray_tracing()
            keyword = reader.one_of([*declarations, *self.commands], "a statement")
            if keyword in declarations:
                declarations[keyword]()
            else:
                script.commands.append(self.commands[keyword](reader.location))
            reader.advance()
        return script

    def _skip_ray_tracing(self) -> None:
        if self.reader.peek() in RAY_TRACING:
            raise Skip(NO_RAY_TRACING)

    def _new_name(self, taken: Container[str]) -> str:
        name = self.reader.word()
        if name in taken:
            raise Failure(f"{name} is already declared")
        return name

    def _engine_data(self) -> None:
        # The fence timeout was chosen for a GPU, so the runner's own limit applies instead.
        self.reader.keyword("ENGINE_DATA")
        self.reader.integer_after("fence_timeout_ms")

    def _text(self) -> tuple[str, Location]:
        start = self.reader.location
        text = self.reader.text_until(END)
        if not self.reader.advance():
            raise start.error("this text has no END on a line of its own")
        self.reader.keyword("END")
        return text

    def _file_name(self) -> str:
        return str(PurePosixPath(self.reader.word("a path").strip('"').replace("\\", "/")))

    def _virtual_file(self) -> None:
        name = self._file_name()
        if name in self.files:
            raise Failure(f"{name} is already declared")
        if name == "." or name.startswith("/") or ".." in name.split("/"):
            raise Failure(f"a virtual file's path must be relative, without '..': {name}")
        self.script.files[name], self.files[name] = self._text()

    def _shader(self) -> None:
        reader = self.reader
        self._skip_ray_tracing()
        stage = reader.one_of(["compute", "multi", *GRAPHICS_STAGES])
        name = self._new_name(self.shaders)
        if stage == "vertex" and reader.accept("PASSTHROUGH"):
            self.shaders[name] = drawing.passthrough(reader.location)
            return
        if reader.peek() == "OPENCL-C":
            raise Skip("needs clspv, which the script runner does not use")
        language = reader.choose({language.value: language for language in Language})
        target = self.target
        if reader.accept("TARGET_ENV"):
            target = reader.one_of(TARGETS, "a target such as spv1.3 or vulkan1.1")
        if reader.accept("FILE"):
            path = reader.path.parent / self._file_name()
            source = path.read_bytes() if language is Language.BINARY else read_text(path).encode()
            location = Location(path, 1)
        elif language is Language.BINARY:
            raise Failure("a SPIRV-BIN shader needs a FILE")
        elif reader.accept("VIRTUAL_FILE"):
            if (file := self._file_name()) not in self.files:
                raise Failure(f"there is no VIRTUAL_FILE {file}")
            source, location = self.script.files[file].encode(), self.files[file]
        else:
            text, location = self._text()
            source = text.encode()
        self.shaders[name] = Shader(stage, language, source, location, target)

    def _structure(self) -> None:
        name = self._new_name(self.types.structures)
        self.types.structures[name] = self.types.structure()

    def _buffer(self, image: bool) -> None:
        name = self._new_name(self.buffers)
        self.buffers[name] = self.types.buffer(name, image)

    def _sampler(self) -> None:
        name = self._new_name(self.samplers)
        self.samplers[name] = read_sampler(self.reader)

    def _pipeline(self) -> None:
        self._skip_ray_tracing()
        graphics = self.reader.choose({"compute": None, "graphics": Graphics()})
        pipeline = Pipeline(self.reader.location, graphics)
        self._pipeline_body(self._new_name(self.pipelines), pipeline)

    def _derived_pipeline(self) -> None:
        name = self._new_name(self.pipelines)
        self.reader.keyword("FROM")
        parent = self.reader.choose(self.pipelines, "a pipeline")
        declared = [*self.shaders.values(), *self.buffers.values(), *self.samplers.values()]
        pipeline = deepcopy(parent, {id(shared): shared for shared in declared})
        pipeline.location = self.reader.location
        self._pipeline_body(name, pipeline)

    def _pipeline_body(self, name: str, pipeline: Pipeline) -> None:
        PipelineParser(self.reader, pipeline, self.shaders, self.buffers, self.samplers).parse()
        self.pipelines[name] = pipeline
        self.script.pipelines.append(pipeline)

    def _repeat(self) -> None:
        reader = self.reader
        location, count = reader.location, reader.integer(1)
        body = [reader.choose(self.commands)(reader.location) for _ in reader.statements()]
        self.script.commands.append(Repeat(location, count, body))

    def _run(self, location: Location) -> Command:
        self.reader.accept("TIMED_EXECUTION")
        pipeline = self.reader.choose(self.pipelines, "a pipeline")
        if pipeline.graphics:
            return drawing.read_draw(self.reader, location, pipeline, pipeline.graphics)
        return Dispatch(location, pipeline, tuple(self.reader.integer() for _ in "xyz"))

    def _graphics(self) -> Graphics:
        drawn = {name: each.graphics for name, each in self.pipelines.items() if each.graphics}
        return self.reader.choose(drawn, "a graphics pipeline")

    def _clear_value(self, aspect: str, location: Location) -> Command:
        reader, graphics = self.reader, self._graphics()
        if aspect == "color":
            values = [reader.integer(0, 255) / 255 for _ in "RGBA"]
        else:
            values = [reader.number() if aspect == "depth" else reader.integer(0, 255)]
        return SetClearValue(location, graphics, aspect, values)

    def _named_buffer(self) -> Buffer:
        return self.reader.choose(self.buffers, "a buffer")

    @staticmethod
    def _require_alike(one: Buffer, other: Buffer) -> None:
        if (one.layout.fields, one.layout.stride) != (other.layout.fields, other.layout.stride):
            raise Failure(f"{one.name} and {other.name} have different types")
        if len(one.data) != len(other.data) or not len(one.data):
            sizes = f"{len(one.data)} and {len(other.data)} bytes"
            raise Failure(f"{one.name} and {other.name} have {sizes}")

    def _copy(self, location: Location) -> Command:
        source = self._named_buffer()
        self.reader.keyword("TO")
        target = self._named_buffer()
        if not len(target.data):
            target.data, target.extent = zeroed(len(source.data)), source.extent
        self._require_alike(source, target)
        return Copy(location, source, target)

    def _expect(self, location: Location) -> Command:
        reader, buffer = self.reader, self._named_buffer()
        if buffer.samples > 1:
            raise Failure(f"{buffer.name} is multisampled, so only a shader can read it")
        form = reader.keyword("IDX", "EQ_BUFFER", *DISTANCES)
        if form == "IDX":
            x = reader.integer()
            if reader.at_number():
                y = reader.integer()
                if reader.peek() == "SIZE":
                    return self._expect_texels(location, buffer, (x, y))
                if y:
                    raise Failure("a second index needs SIZE, and EQ_RGB or EQ_RGBA")
            return self._expect_values(location, buffer, x)
        reference = self._named_buffer()
        self._require_alike(buffer, reference)
        if form == "EQ_BUFFER":
            return probes.CompareBuffers(location, buffer, reference)
        reader.keyword("TOLERANCE")
        return DISTANCES[form](location, buffer, reference, reader.number())

    def _expect_values(self, location: Location, buffer: Buffer, offset: int) -> Command:
        reader, layout = self.reader, buffer.layout
        if offset % layout.stride:
            raise Failure(f"IDX counts bytes, and {offset} is not a multiple of {layout.stride}")
        tolerances = read_tolerances(reader) if reader.accept("TOLERANCE") else []
        comparison = reader.choose({"EQ": Comparison.EQ} if tolerances else Comparison.__members__)
        values = layout.widened.parse(reader.rest())
        if not len(values):
            raise Failure("expected a value, found the end of the line")
        return probes.ProbeValues(location, buffer, layout, offset, comparison, values, tolerances)

    def _expect_texels(self, location: Location, buffer: Buffer, at: tuple[int, int]) -> Command:
        reader = self.reader
        size = reader.integer_after("SIZE", 1), reader.integer(1)
        if not buffer.extent or not buffer.layout.format:
            raise Failure(f"{buffer.name} is not an image")
        channels = reader.choose({"EQ_RGB": 3, "EQ_RGBA": 4})
        color = [reader.integer(0, 255) / 255 for _ in range(channels)]
        tolerances = read_tolerances(reader) if reader.accept("TOLERANCE") else []
        return probes.ProbeTexels(location, buffer, at, size, color, tolerances)

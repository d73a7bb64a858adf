"""A module is refused at creation, or else it runs and touches only what it was given."""

import functools
from contextlib import closing, contextmanager, suppress

import numpy as np

from tests.fuzz import seeds
from tests.runtime.engines.generated import generate
from vkscope.cts_subset.harness.shaders import compile_glsl, optimize
from vkscope.kernel.arguments import Arguments
from vkscope.runtime.base.errors import DriverError, TimedOutError
from vkscope.runtime.base.named import Named
from vkscope.runtime.base.pages import PAGE_SIZE, Pages, checked, libc
from vkscope.runtime.base.settings import SUBGROUP_SIZES, Engine, Settings
from vkscope.runtime.commands.dispatch import Dispatch
from vkscope.runtime.compiler.ir.stages import Stage
from vkscope.runtime.compiler.spirv.module import Module
from vkscope.runtime.engines.interpreter.executable import Executable
from vkscope.runtime.engines.interpreter.repetition import EndlessError
from vkscope.runtime.engines.launch import Launch
from vkscope.runtime.observation.events import Events
from vkscope.runtime.observation.plugins import registry
from vkscope.runtime.observation.views.types import Segment
from vkscope.runtime.pipelines.compute import ComputePipeline
from vkscope.runtime.pipelines.graphics import GraphicsStage
from vkscope.runtime.pipelines.stage import StageSource
from vkscope.tools.check.checker import Checker

_BYTES, _CANARY = 208, 0xA5  # A buffer is no whole number of vectors.
_NO_ACCESS = 0
_CONTENTS = np.arange(_BYTES // 4, dtype=np.uint32).view(np.uint8)


class _Fenced:
    """Memory against a page that cannot be touched, with canaries on its other side."""

    def __init__(self):
        pages = Pages(3 * PAGE_SIZE)
        for guard in (pages.address, pages.address + 2 * PAGE_SIZE):
            checked(libc.mprotect(guard, PAGE_SIZE, _NO_ACCESS))
        self._page = pages.array()[PAGE_SIZE : 2 * PAGE_SIZE]

    def buffer(self, seeded):
        start = seeded.choice([0, PAGE_SIZE - _BYTES])
        self._page[:] = _CANARY
        self._inside = self._page[start : start + _BYTES]
        self._inside[:] = _CONTENTS
        return self._inside

    def is_intact(self):
        self._inside[:] = _CANARY
        return self._page.tobytes() == bytes([_CANARY]) * PAGE_SIZE


@functools.cache
def _fenced(number):
    return _Fenced()


def _create(code, settings):
    return ComputePipeline(Module(code), "main", specialization={}, settings=settings)


@functools.cache
def _original(seed):
    return _create(seed.code, Settings(cache=None)).stage


def _values(stage, fresh):
    """What the undamaged shader takes, as an application's layout would not change either."""
    bound, push = [], None
    for symbol in stage.shader.symbols.values():
        if symbol.segment is Segment.PUSH_CONSTANT:
            first = symbol.type.members[0]
            push = {first.name: fresh()} if first.type.pointee_id else fresh().tobytes()
        elif symbol.segment is Segment.IMAGE:
            texel = np.float32 if symbol.binding[1] else np.uint32  # as the seeds declare them
            bound.append((symbol.binding, fresh().view(texel).reshape(4, -1)))
        elif symbol.binding:
            bound.append((symbol.binding, [fresh(), fresh()] if symbol.type.element else fresh()))
    return bound, push


@contextmanager
def _launch(stage, settings, plugins, groups, bound, push=None):
    """As `Kernel` does, but the stage that takes the arguments need not be the one that runs."""
    listeners = registry.CallersRegistry(plugins, registry.load((), ()))
    events = Events(settings, listeners)
    events.close()
    with closing(listeners), closing(Arguments(stage, events)) as arguments:
        descriptors, pushed = arguments.descriptors(bound), arguments.push_constants(push)
        launch = Launch(
            groups, descriptors=descriptors, push_constants=pushed, addresses=arguments.addresses
        )
        events.command_begin(Dispatch)
        yield launch, events
        events.command_complete(Dispatch)


def _dispatch(pipeline, seed, settings, plugins, seeded):
    fences, stage = [], _original(seed)

    def fresh():
        fences.append(_fenced(len(fences)))
        return fences[-1].buffer(seeded)

    values = _values(stage, fresh)
    loops_for_ever = suppress(TimedOutError, EndlessError)
    with _launch(stage, settings, plugins, (3, 1, 1), *values) as run, loops_for_ever:
        pipeline.dispatch(*run)
    assert all(each.is_intact() for each in fences), "it wrote outside a buffer"


def mutated(case):
    return _try(case, case.seeded.choice(seeds.modules()))


def matrices(case):
    return _try(case, case.seeded.choice(seeds.matrices()))


def _try(case, seed):
    code = seed.words.mutated(case.seeded)
    options = {
        "optimize": case.seeded.random() < 0.7,
        "subgroup_size": case.seeded.choice(SUBGROUP_SIZES),
    }
    interpreter, native = (
        Settings(engine=engine, timeout=0.02, cache=None, verify_ir=True, **options)
        for engine in (Engine.INTERPRETER, Engine.NATIVE)
    )
    try:
        if seed.stage is Stage.COMPUTE:
            pipeline = _create(code, interpreter)
        else:
            source = StageSource(Module(code), "main", {})
            stage = GraphicsStage(Named(), seed.stage, source, interpreter)
    except DriverError as error:
        assert str(error)
        return "refused"
    if seed.stage is not Stage.COMPUTE:
        Executable(stage.program(), stage.width, stage.width)
        return "prepared for drawing"
    _dispatch(pipeline, seed, interpreter, [], case.seeded)
    if not case.is_checked:
        return "interpreted"
    _dispatch(pipeline, seed, interpreter, [Checker(notes=True)], case.seeded)
    if not case.is_compiled:
        return "interpreted and checked"
    pipeline = _create(code, native)
    _dispatch(pipeline, seed, native, [], case.seeded)
    _dispatch(pipeline, seed, native, [Checker(notes=True)], case.seeded)
    if pipeline.stage.engine is not Engine.NATIVE:
        return "interpreted and checked"
    return "run and checked on both engines"


def generated(case):
    """A valid shader with one right answer, which every way of running it must give."""
    shader = generate(8 * case.seeded.randrange(1 << 24))  # Other seeds include huge dispatches.
    code = compile_glsl(shader.source, "vulkan1.3")
    if case.seeded.random() < 0.4:
        code = optimize(code, "-O")
    ways = [(Engine.INTERPRETER, False, []), (Engine.INTERPRETER, True, [])]
    if case.is_compiled:
        ways += [(Engine.NATIVE, True, []), (Engine.AUTO, True, [Checker()])]
    subgroup_size, results = case.seeded.choice(SUBGROUP_SIZES), []
    for engine, optimized, plugins in ways:
        options = {"optimize": optimized, "subgroup_size": subgroup_size}
        settings = Settings(engine=engine, cache=None, verify_ir=True, **options)
        pipeline, memory = _create(code, settings), np.full(shader.words + 32, _CANARY, np.uint32)
        memory[16:-16] = 0
        with _launch(
            pipeline.stage, settings, plugins, shader.groups, [(0, memory[16:-16])]
        ) as run:
            pipeline.dispatch(*run)
        assert (memory[:16] == _CANARY).all() and (memory[-16:] == _CANARY).all()
        results.append(memory.tobytes())
    differing = [way for way, result in zip(ways, results, strict=True) if result != results[0]]
    assert not differing, differing
    return "agreed"

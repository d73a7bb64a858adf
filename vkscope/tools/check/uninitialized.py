"""`uninitialized`, and the undefined results that are treated alike.

The engine carries a tag with every scalar, through variables, copies, arithmetic and selects. This
gives tags to what is loaded from unwritten device memory, and reports a tag where it matters.
"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

import vkscope
from vkscope import Segment
from vkscope.tools.check import undefined, wording
from vkscope.tools.check.contents import FIRST_CODE, LAST_CODE, UNWRITTEN, WRITTEN, DeviceContents
from vkscope.tools.check.findings import Finding, Kind, Site
from vkscope.tools.check.reporter import Reporter
from vkscope.tools.check.sites import Touch

Tags = NDArray[np.uint32]

# Of a value whose cause has been reported: it leads to no other finding. Any other tag outranks it.
EXPLAINED = 1
_OWN_TAGS = 1 << 30
_COMPUTED = 1
# These leave the word partly defined, which counts as defined.
_DEFINING_ATOMICS = ("OpAtomicStore", "OpAtomicExchange", "OpAtomicAnd", "OpAtomicOr")


@dataclass(frozen=True)
class Origin:
    """Where an undefined value came from."""

    kind: Kind
    title: str
    sites: tuple[Site, ...]
    advice: str
    rests_on: Hashable = None  # the memory, if another fault could have left it unwritten


class Definedness:
    def __init__(self, reporter: Reporter, contents: DeviceContents) -> None:
        self._reporter, self._contents = reporter, contents
        self._origins: list[Origin] = []  # of our own tags
        self._own_tags: dict[Hashable, int] = {}
        self._coded: list[int] = []  # the tag of each code in device memory
        self._known: dict[tuple[vkscope.Shader, int], Origin] = {}
        self._reads: dict[tuple[vkscope.Shader, int], vkscope.Instruction] = {}

    def instrument(self, shader: vkscope.Shader) -> None:
        for each in shader.instructions:
            is_choice = each.opname in ("OpBranchConditional", "OpSwitch")
            if is_choice and shader.constant(each.operands[0]) is None:
                tags = vkscope.DefinednessOf(each.operands[0])
                each.insert_before(self.use, each, "decides a branch", vkscope.Argument.LANES, tags)

    def use(
        self, instruction: vkscope.Instruction, how: str, lanes: vkscope.Lanes, tags: Tags | None
    ) -> None:
        if tags is None:
            return
        worst = tags.max(1)
        for tag in np.unique(worst[worst > EXPLAINED] & ~np.uint32(_COMPUTED)).tolist():
            origin = self._origin(lanes.dispatch.shader, tag)
            rows = np.flatnonzero(worst >> 1 == tag >> 1)
            describe = partial(_describe, origin, instruction, how, lanes, rows)
            key = instruction, tag
            self._reporter.in_shader(origin.kind, key, lanes, rows, describe, origin.rests_on)

    def load_shared(self, touch: Touch, tags: Tags) -> None:
        """Notes where an unwritten element was read, for the report."""
        symbol = touch.access.symbol
        key = touch.site.shader, symbol.id if symbol else 0
        if key not in self._known and (touch.pick(tags) == key[1] << 1).any():
            self._reads[key] = touch.site.instruction

    def load(self, touch: Touch, tags: Tags) -> None:
        """Tags what was read from unwritten device memory."""
        access = touch.access
        assert access.memory
        contents = self._contents[access.memory]
        if contents.is_complete(access.base, access.limit):
            return
        held = contents.states(access.base, access.limit)
        offsets = np.add.outer(touch.offsets, [at for at, _ in touch.fields])
        doubtful = held[offsets] != WRITTEN
        if not doubtful.any():
            return
        states = np.full(offsets.shape, WRITTEN, np.uint8)
        # A scalar that is written in part counts as written.
        parts = held[offsets[doubtful][:, None] + np.arange(touch.unit)]
        states[doubtful] = np.where((parts == WRITTEN).any(1), np.uint8(WRITTEN), parts[:, 0])
        table = np.zeros(LAST_CODE + 1, np.uint32)
        table[FIRST_CODE:][: len(self._coded)] = self._coded
        if len(unwritten := offsets[states == UNWRITTEN]):
            table[UNWRITTEN] = self._unwritten(touch, int(unwritten[0]))
        tags[touch.rows] = table[states]

    def store(self, touch: Touch, tags: Tags | None, *, tracked: bool) -> None:
        """A computed value is reported. A copied one leaves the memory undefined."""
        access, site = touch.access, touch.site
        assert access.memory
        if tags is not None:
            tags = tags[:, : access.components or None]
            computed = np.zeros_like(tags)
            matters = tags & _COMPUTED != 0 if site.kind == "store" else tags != 0
            computed[touch.rows] = touch.pick(tags * matters)
            where = "an image" if access.segment is Segment.IMAGE else "a buffer"
            self.use(site.instruction, f"reaches {where}", touch.lanes, computed)
            tags = touch.pick(tags * ~matters)
        if not tracked:
            return
        contents, extent = self._contents[access.memory], (access.base, access.limit)
        is_undefined = tags is not None and bool(site.fields) and bool(tags.any())
        is_undefined = is_undefined and contents.accepts_undefined(*extent)
        if contents.is_complete(*extent):
            return
        held = contents.states(*extent)
        cells = held[: len(held) - len(held) % touch.unit].view(f"u{touch.unit}")
        cells[touch.cells(touch.unit, 0)] = int.from_bytes([WRITTEN] * touch.unit)
        if tags is not None and is_undefined:
            distinct, positions = np.unique(tags.ravel(), return_inverse=True)
            codes = np.array([self._code(site.shader, tag) for tag in distinct.tolist()], np.uint8)
            for (at, size), column in zip(
                site.fields, positions.reshape(tags.shape).T, strict=True
            ):
                places = touch.offsets[:, None] + np.arange(at, at + size)
                held[places] = codes[column, None]

    def update(self, touch: Touch, tags: Tags) -> None:
        """An atomic computes with what the memory held, whether or not its result is used."""
        instruction = touch.site.instruction
        if not instruction.opname.startswith(_DEFINING_ATOMICS):
            self.load(touch, tags)
        if touch.site.writes and tags.any():
            self.use(instruction, "is updated by an atomic", touch.lanes, tags)
            tags[:] = 0

    def _code(self, shader: vkscope.Shader, tag: int) -> int:
        if not tag:
            return WRITTEN
        if tag < _OWN_TAGS:
            origin = self._origin(shader, tag)
            tag = self._own_tag(origin, origin)
        if tag not in self._coded and FIRST_CODE + len(self._coded) <= LAST_CODE:
            self._coded.append(tag)
        return FIRST_CODE + self._coded.index(tag) if tag in self._coded else WRITTEN

    def _own_tag(self, key: Hashable, origin: Origin) -> int:
        if key not in self._own_tags:
            self._own_tags[key] = _OWN_TAGS + 2 * len(self._origins)
            self._origins.append(origin)
        return self._own_tags[key]

    def _unwritten(self, touch: Touch, offset: int) -> int:
        site, access = touch.site, touch.access
        key = site, access.memory, access.base
        if key in self._own_tags:
            return self._own_tags[key]
        name, holder = wording.variable(access, site.path), wording.holder(access, offset)
        origin = Origin(
            Kind.UNINITIALIZED,
            f"uninitialized value from {name} in {holder}",
            (wording.site("origin", site.instruction),),
            f"neither host nor device has given these bytes of {holder} a value: fill them first",
            access.memory,
        )
        return self._own_tag(key, origin)

    def _origin(self, shader: vkscope.Shader, tag: int) -> Origin:
        if tag >= _OWN_TAGS:
            return self._origins[tag - _OWN_TAGS >> 1]
        key = shader, tag >> 1
        if key not in self._known:
            self._known[key] = _origin_of(*key, self._reads.get(key))
        return self._known[key]


def _origin_of(shader: vkscope.Shader, result_id: int, read: vkscope.Instruction | None) -> Origin:
    if symbol := shader.symbols.get(result_id):
        is_shared = symbol.segment is Segment.SHARED
        return Origin(
            Kind.UNINITIALIZED,
            f"uninitialized value from {'shared ' * is_shared}{symbol.name}",
            (wording.declaration(shader, symbol), *([wording.site("read", read)] if read else [])),
            f"write all that is read of {symbol.name}, on every path",
            symbol.id if is_shared or symbol.type.element or symbol.type.members else None,
        )
    source = shader.definition(result_id)
    sites = (
        wording.site("origin", source) if source else Site("origin", f"%{result_id} = OpUndef"),
    )
    if source and (cause := undefined.cause(source)):
        return Origin(Kind.UNDEFINED_RESULT, f"undefined result of {cause[0]}", sites, cause[1])
    title = f"uninitialized value from {source.name if source else 'OpUndef'}"
    return Origin(Kind.UNINITIALIZED, title, sites, "give the variable a value on every path")


def _describe(
    origin: Origin,
    use: vkscope.Instruction,
    how: str,
    lanes: vkscope.Lanes,
    rows: NDArray[np.intp],
    position: int,
) -> Finding:
    row = rows[position]
    sites = wording.site("use", use, wording.invocation(lanes, row)), *origin.sites
    context = wording.context(lanes, row)
    return Finding(origin.kind, f"{origin.title} {how}", sites, origin.advice, context)

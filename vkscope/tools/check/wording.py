"""How findings name instructions, invocations, variables and objects."""

from __future__ import annotations

import re

import numpy as np

import vkscope
from vkscope.tools import languages
from vkscope.tools.check.findings import Site

VERBS = {"load": "read", "sample": "read", "store": "write", "atomic": "atomic"}


def site(role: str, instruction: vkscope.Instruction, actor: str = "") -> Site:
    located = _located(instruction)
    text, where = (located.source_text or "").strip() or instruction.disassembly, located.location
    if where is None:
        return Site(role, text, actor=actor)
    line, text = _bare_test(instruction, where) or (where.line, text)
    return Site(role, text.strip(), where.file, line, actor)


def line_of(instruction: vkscope.Instruction) -> str:
    line = site("", instruction).line
    return f"line {line}" if line else f"the {instruction.name}"


def _located(instruction: vkscope.Instruction) -> vkscope.Instruction:
    """Older glslang does not repeat a line in a new block, as after `?:`, so the last one holds."""
    earlier = (
        x for x in instruction.function.instructions[::-1] if x.position <= instruction.position
    )
    return next((x for x in earlier if x.location), instruction)


def _bare_test(instruction: vkscope.Instruction, after: vkscope.Location) -> tuple[int, str] | None:
    """Nor does it give `if (flag)` a line, so look for that, up to where the branch leads."""
    branch, shader = instruction.block.instructions[-1], instruction.function.shader
    load = shader.definition(branch.operands[0]) if len(branch.successors) > 1 else None
    if not (load and load.opname == "OpLoad" and instruction in (load, branch)):
        return None
    test = re.compile(rf"\b(if|switch)\s*\(\s*{re.escape(shader.name_of(load.operands[0]))}\s*\)")
    places = (x.location for block in branch.successors for x in block.instructions)
    end = max((x.line for x in places if x and x.file == after.file), default=0)
    lines = list(enumerate(shader.sources.get(after.file, "").split("\n"), 1))[after.line - 1 : end]
    return next((x for x in lines if test.search(x[1].partition("//")[0])), None)


def declaration(shader: vkscope.Shader, symbol: vkscope.Symbol) -> Site:
    """Compilers seldom record a variable's line, so look back from its first use."""
    uses = (_located(x).location for x in shader.instructions if symbol.id in x.sources)
    where = next(filter(None, uses), None)
    name = re.escape(symbol.name)
    declares = re.compile(rf"(\b(?!return|else)\w+>?\s+|,\s*){name}\s*(\[.*\]\s*)?(;|,[^()]*;)")
    if shader.language is vkscope.Language.WGSL:
        declares = re.compile(rf"\bvar\b\s*(<.*?>\s*)?{name}\b")
    lines = shader.sources.get(where.file, "").split("\n")[: where.line] if where else []
    for number, text in reversed(list(enumerate(lines, 1))):
        if where and declares.search(text.partition("//")[0]):
            return Site("origin", text.strip(), where.file, number)
    return Site("origin", f"{symbol.segment} {symbol.type} {symbol.name}")


def triple(number: int, extent: tuple[int, ...], base: tuple[int, ...] = (0, 0, 0)) -> str:
    coordinates = np.unravel_index(number, extent, order="F")
    return "({},{},{})".format(*np.add(coordinates, base))


def workgroup(dispatch: vkscope.Dispatch, number: int) -> str:
    return f"workgroup {triple(number, dispatch.groups, dispatch.base)}"


def culprit(fault: vkscope.Fault) -> str:
    shader = fault.dispatch.shader
    if fault.lanes and not is_compute(shader):
        return fault.lanes.describe(fault.row)
    return f"invocation {triple(fault.local_index, shader.local_size)}"


def scene(fault: vkscope.Fault) -> str:
    if not is_compute(fault.dispatch.shader):
        return str(fault.dispatch)
    return f"{workgroup(fault.dispatch, fault.workgroup)}, {fault.dispatch}"


def context(lanes: vkscope.Lanes, row: int) -> str:
    if not is_compute(lanes.dispatch.shader):
        return str(lanes.dispatch)
    return "workgroup ({},{},{}), {}".format(*lanes.workgroup_id[row], lanes.dispatch)


def is_compute(shader: vkscope.Shader) -> bool:
    return shader.stage is vkscope.Stage.COMPUTE


def owner(memory: vkscope.Memory, address: int, command: vkscope.Command | None) -> str:
    """The buffer or image at an address, among those that `command` may use; or the memory."""
    submission = command and command.submission
    for each in sorted(submission.uses if submission else (), key=lambda x: -x.id):
        if each.range and 0 <= address - each.range.address < each.range.size:
            return str(each)
    return memory.locate(address).buffer or str(memory)


def variable(symbol: vkscope.Symbol | None, element: int, path: str) -> str:
    """`path` follows the variable's name, and any index into an array of descriptors."""
    if symbol is None:
        return "a device address"
    name = symbol.name
    if member := languages.wrapped(symbol):
        path = path.removeprefix(f".{member.name}")
    if symbol.binding and symbol.type.element:
        name += f"[{element}]"
    elif (
        name == str(symbol.type) and not member and path.startswith(".")
    ):  # a block with no name of its own
        name, path = "", path[1:]
    is_plain = symbol.segment is vkscope.Segment.STORAGE
    return name + path if is_plain else f"{symbol.segment} {name}{path}"


def place(target: vkscope.Target, dispatch: vkscope.Dispatch) -> str:
    """What one invocation accessed, such as `shared tile[63]` or `dst[0] in buffer 2`."""
    symbol, memory, address = target.symbol, target.memory, target.base
    if symbol is None:
        address += target.offset
        name = f"address {address:#x}"
    elif target.coordinates is not None:
        name = "texel ({}) of {}".format(",".join(map(str, target.coordinates)), symbol.name)
    else:
        whole = (symbol.binding and symbol.type.element) or symbol.type
        name = variable(symbol, target.element, whole.path(target.offset, target.size))
    return f"{name} in {owner(memory, address, dispatch.command)}" if memory and memory.id else name


def target(access: vkscope.Access, row: int) -> str:
    """Likewise, of one lane of an inserted call."""
    coordinates = None if access.coordinates is None else tuple(access.coordinates[row].tolist())
    one = vkscope.Target(
        kind=access.kind or "",
        segment=access.segment,
        symbol=access.symbol,
        element=access.element,
        memory=access.memory,
        base=access.base,
        offset=int(access.offsets[row]),
        size=access.size,
        coordinates=coordinates,
    )
    return place(one, access.lanes.dispatch)


def race(what: str, later: str, earlier: str) -> str:
    rival = f"other {earlier}" if earlier == later else earlier
    return f"data race on {what}: nothing orders this {later} after the {rival}"

"""How findings name instructions, invocations, variables and objects."""

from __future__ import annotations

import re

import numpy as np

import vkscope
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


def invocation(lanes: vkscope.Lanes, row: int) -> str:
    if not is_compute(lanes.dispatch.shader):
        return lanes.describe(row)
    return "invocation ({},{},{})".format(*lanes.local_id[row])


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


def holder(access: vkscope.Access, offset: int = 0) -> str:
    """The object that an access went to, if it has one."""
    if access.memory is None or not access.memory.id:
        return ""
    return owner(access.memory, access.base + offset, access.lanes.dispatch.command)


def variable(access: vkscope.Access, path: str) -> str:
    """`path` follows the variable's name, and any index into an array of descriptors."""
    symbol = access.symbol
    if symbol is None:
        return "a device address"
    name = symbol.name
    if symbol.binding and symbol.type.element:
        name += f"[{access.element}]"
    elif name == str(symbol.type) and path.startswith("."):  # a block with no name of its own
        name, path = "", path[1:]
    return (
        name + path
        if access.segment is vkscope.Segment.STORAGE
        else f"{access.segment} {name}{path}"
    )


def target(access: vkscope.Access, row: int) -> str:
    """What one lane accessed, such as `shared tile[63]` or `dst[0] in buffer 2`."""
    offset, symbol = int(access.offsets[row]), access.symbol
    if symbol is None:
        return f"address {int(access.addresses[row]):#x} in {holder(access, offset)}"
    if access.coordinates is not None:
        name = "texel ({}) of {}".format(",".join(map(str, access.coordinates[row])), symbol.name)
    else:
        whole = (symbol.binding and symbol.type.element) or symbol.type
        name = variable(access, whole.path(offset, access.size))
    return f"{name} in {held}" if (held := holder(access)) else name

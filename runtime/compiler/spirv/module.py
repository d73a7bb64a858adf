"""The structure of a SPIR-V module: what is the same for every pipeline made from it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from vkscope.runtime.base.errors import InvalidShaderError, UnsupportedError
from vkscope.runtime.base.frozen import frozen
from vkscope.runtime.base.named import Named
from vkscope.runtime.capabilities.limits import MAX_GROUP_DECORATIONS
from vkscope.runtime.compiler.spirv import grammar
from vkscope.runtime.compiler.spirv.instruction import BeyondLimitError, Instruction, decode
from vkscope.runtime.compiler.spirv.language import (
    Language,
    is_from_naga,
    language_of,
    name_in_source,
)
from vkscope.runtime.compiler.spirv.source import Source, place_unplaced

Decorations = dict[str, tuple[int, ...]]

TERMINATORS = frozenset(
    opcode.name
    for opcode in grammar.OPCODES.values()
    if opcode.name.startswith(("OpBranch", "OpReturn", "OpSwitch", "OpKill", "OpUnreachable"))
    or opcode.name.startswith(("OpTerminate", "OpIgnoreIntersection", "OpEmitMeshTasks"))
)
_VULKAN_MEMORY_MODEL = 3
_WITHOUT_EFFECT = frozenset(
    {"OpNop", "OpLine", "OpNoLine", "OpSource", "OpSourceContinued", "OpSourceExtension"}
    | {"OpModuleProcessed", "OpExtension", "OpDecorationGroup"}
)


def enumerant(table: Mapping[int, str], number: int, kind: str) -> str:
    if number not in table:
        raise UnsupportedError(f"unknown SPIR-V {kind} {number}")
    return table[number]


def malformed(fault: str) -> InvalidShaderError:
    return InvalidShaderError(f"malformed SPIR-V: {fault}")


def switch_cases(switch: Instruction, bits: int) -> dict[int, int]:
    """The label of each case, by the unsigned value of a selector that wide."""
    words = switch.operands[2:]
    if bits == 64:
        literals = [low | high << 32 for low, high in zip(words[::3], words[1::3], strict=True)]
        return dict(zip(literals, words[2::3], strict=True))
    return dict(zip([word % (1 << bits) for word in words[::2]], words[1::2], strict=True))


@dataclass(eq=False)
class Block:
    label: int
    terminator: Instruction
    phis: list[Instruction]
    body: list[Instruction]
    merge: Instruction | None


@dataclass(eq=False)
class Function:
    definition: Instruction
    parameters: list[Instruction] = field(default_factory=list)
    blocks: dict[int, Block] = field(default_factory=dict)  # the entry block is first

    def instructions(self) -> Iterator[Instruction]:
        for block in self.blocks.values():
            yield from block.phis
            yield from block.body
            yield block.terminator


@frozen
class EntryPoint:
    name: str
    model: str
    function_id: int
    interface: tuple[int, ...]


class Module(Named):
    kind = "shader module"

    def __init__(self, code: bytes) -> None:
        super().__init__()
        self.code = code
        self.capabilities: list[grammar.Capability] = []
        self.entry_points: list[EntryPoint] = []
        self.execution_modes: dict[int, Decorations] = defaultdict(dict)
        self.imports: dict[int, str] = {}
        self.strings: dict[int, str] = {}
        self.names: dict[int, str] = {}
        self.member_names: dict[tuple[int, int], str] = {}
        self.type_ids: dict[int, int] = {}  # by result id
        self.decorations: dict[int, Decorations] = defaultdict(dict)
        self.member_decorations: dict[tuple[int, int], Decorations] = defaultdict(dict)
        self.declarations: list[Instruction] = []  # types, constants and global variables
        self.functions: dict[int, Function] = {}
        self.source = Source(self.strings, self.imports, self.names)
        self._memory_model: int | None = None
        self._group_decorations = 0
        instructions = self._located(decode(code))
        for instruction in instructions:
            if instruction.opname == "OpFunction":
                self.functions[instruction.result_id] = _read_function(instruction, instructions)
            else:
                self._read_global(instruction)
        self._check_complete()
        if is_from_naga(code):
            for function in self.functions.values():
                place_unplaced(function.instructions())

    @property
    def has_vulkan_memory_model(self) -> bool:
        return self._memory_model == _VULKAN_MEMORY_MODEL

    @property
    def language(self) -> Language:
        return language_of(self.code, self.source.language)

    def entry_point(self, name: str, model: str) -> EntryPoint:
        for entry_point in self.entry_points:
            if (entry_point.name, entry_point.model) == (name, model):
                return entry_point
        present = ", ".join(f'{each.model} "{each.name}"' for each in self.entry_points)
        raise InvalidShaderError(f'no {model} entry point is named "{name}"; there is {present}')

    def require(self, capabilities: frozenset[str] | None) -> None:
        """Refuses a module that declares any other capability. None allows them all."""
        for capability in self.capabilities:
            if capabilities is not None and capabilities.isdisjoint(capability.names):
                raise UnsupportedError(f"SPIR-V capability {capability.names[0]} is not supported")

    def name_of(self, result_id: int) -> str:
        return self.names.get(result_id) or f"%{result_id}"

    def _located(self, instructions: Iterator[Instruction]) -> Iterator[Instruction]:
        source = self.source
        for instruction in instructions:
            source.read(instruction)
            if instruction.opname not in _WITHOUT_EFFECT:
                instruction.location, instruction.column = source.location, source.column
                instruction.inline_depth = source.inline_depth
                self.type_ids[instruction.result_id] = instruction.type_id
                if instruction.opname in TERMINATORS:
                    source.location = None
                yield instruction

    def _read_global(self, instruction: Instruction) -> None:
        operands = instruction.operands
        match instruction.opname:
            case "OpDecorate" | "OpDecorateId" | "OpDecorateString":
                name = enumerant(grammar.DECORATIONS, operands[1], "decoration")
                self.decorations[operands[0]][name] = operands[2:]
            case "OpMemberDecorate" | "OpMemberDecorateString":
                name = enumerant(grammar.DECORATIONS, operands[2], "decoration")
                self.member_decorations[operands[0], operands[1]][name] = operands[3:]
            case "OpName":
                self.names[operands[0]] = name_in_source(instruction.string(1)[0])
            case "OpMemberName":
                self.member_names[operands[0], operands[1]] = instruction.string(2)[0]
            case "OpGroupDecorate":
                self._count_copies(operands[0], len(operands[1:]))
                for target in operands[1:]:
                    self.decorations[target].update(self.decorations[operands[0]])
            case "OpGroupMemberDecorate":
                self._count_copies(operands[0], len(operands[1::2]))
                for member in zip(operands[1::2], operands[2::2], strict=False):
                    self.member_decorations[member].update(self.decorations[operands[0]])
            case "OpCapability":
                if operands[0] not in grammar.CAPABILITIES:
                    raise UnsupportedError(f"unknown SPIR-V capability {operands[0]}")
                self.capabilities.append(grammar.CAPABILITIES[operands[0]])
            case "OpExtInstImport":
                self.imports[instruction.result_id] = instruction.string(0)[0]
            case "OpString":
                self.strings[instruction.result_id] = instruction.string(0)[0]
            case "OpMemoryModel":
                self._memory_model = operands[1]
            case "OpEntryPoint":
                model = enumerant(grammar.EXECUTION_MODELS, operands[0], "execution model")
                name, interface = instruction.string(2)
                self.entry_points.append(EntryPoint(name, model, operands[1], interface))
            case "OpExecutionMode" | "OpExecutionModeId":
                mode = enumerant(grammar.EXECUTION_MODES, operands[1], "execution mode")
                self.execution_modes[operands[0]][mode] = operands[2:]
            case _:
                self.declarations.append(instruction)

    def _count_copies(self, group_id: int, targets: int) -> None:
        self._group_decorations += targets * max(1, len(self.decorations[group_id]))
        if self._group_decorations > MAX_GROUP_DECORATIONS:
            raise BeyondLimitError(
                f"groups apply decorations beyond the limit of {MAX_GROUP_DECORATIONS}"
            )

    def _check_complete(self) -> None:
        """Catches a module that was cut off between two instructions."""
        if self._memory_model is None or not self.entry_points:
            missing = "OpMemoryModel" if self._memory_model is None else "OpEntryPoint"
            raise malformed(f"the module has no {missing}")
        called = [entry_point.function_id for entry_point in self.entry_points]
        for function in self.functions.values():
            for block in function.blocks.values():
                called += [i.operands[0] for i in block.body if i.opname == "OpFunctionCall"]
        for function_id in called:
            if function_id not in self.functions or not self.functions[function_id].blocks:
                raise malformed(f"function {self.name_of(function_id)} is used but never defined")


def _read_function(definition: Instruction, instructions: Iterator[Instruction]) -> Function:
    function = Function(definition)
    for instruction in instructions:
        if instruction.opname == "OpFunctionEnd":
            return function
        if instruction.opname == "OpLabel":
            function.blocks[instruction.result_id] = _read_block(instruction, instructions)
        elif instruction.opname == "OpFunctionParameter":
            function.parameters.append(instruction)
        elif not instruction.opname.startswith("OpExtInst"):  # debug information may stand here
            raise malformed(f"{instruction} is outside any block")
    raise malformed(f"the module is truncated inside {definition}")


def _read_block(label: Instruction, instructions: Iterator[Instruction]) -> Block:
    phis: list[Instruction] = []
    body: list[Instruction] = []
    merge = None
    for instruction in instructions:
        opname = instruction.opname
        if opname in TERMINATORS:
            return Block(label.result_id, instruction, phis, body, merge)
        if opname == "OpPhi":
            phis.append(instruction)
        elif opname in ("OpSelectionMerge", "OpLoopMerge"):
            merge = instruction
        elif opname in ("OpLabel", "OpFunction", "OpFunctionEnd"):
            raise malformed(f"block %{label.result_id} does not end with a branch or return")
        else:
            body.append(instruction)
    raise malformed(f"the module is truncated inside block %{label.result_id}")

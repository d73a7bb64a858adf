"""The rules that hold for every instruction, whether or not it is ever lowered.

Lowering checks what it emits, and skips dead blocks and what specialisation leaves out. Tools read
those too, and rely on this: a value's definition comes before its uses and dominates them,
and types, pointers, scopes and semantics are what their places call for.
"""

from collections.abc import Mapping, Sequence
from itertools import takewhile

from vkscope.runtime.compiler.ir.builder import OperandError
from vkscope.runtime.compiler.lowering.context import Context, expect
from vkscope.runtime.compiler.lowering.dominance import Dominance
from vkscope.runtime.compiler.lowering.instructions import EXTENDED, extended_name
from vkscope.runtime.compiler.lowering.types import ArrayType, PointerType, ScalarType, StructType
from vkscope.runtime.compiler.spirv.grammar import IMAGE_OPERANDS, MEMORY_OPERANDS, OPCODES
from vkscope.runtime.compiler.spirv.instruction import Instruction
from vkscope.runtime.compiler.spirv.module import Function, enumerant, switch_cases

_CHAINS = frozenset({"OpAccessChain", "OpInBoundsAccessChain", "OpPtrAccessChain"})
_MAKING_POINTERS = _CHAINS | {"OpVariable", "OpImageTexelPointer"}
# How many of the first operands are pointers.
_POINTERS = dict.fromkeys(
    (*_CHAINS, "OpLoad", "OpStore", "OpArrayLength", "OpImageTexelPointer"), 1
) | dict.fromkeys(("OpCopyMemory", "OpPtrEqual", "OpPtrNotEqual", "OpPtrDiff"), 2)
_POINTERS |= {each.name: 1 for each in OPCODES.values() if each.name.startswith("OpAtomic")}
_KINDS = {each.name: each.operands for each in OPCODES.values()}
_CONSTANTS = {
    name: [n for n, kind in enumerate(kinds) if kind in ("IdScope", "IdMemorySemantics")]
    for name, kinds in _KINDS.items()
}
_FLAGS = {"MemoryAccess": MEMORY_OPERANDS, "ImageOperands": IMAGE_OPERANDS}
# Where an instruction's masks begin, and the names of their flags.
_MASKS = {
    name: (position, _FLAGS[kind.rstrip("?")])
    for name, kinds in _KINDS.items()
    for position, kind in reversed(list(enumerate(kinds)))
    if kind.rstrip("?") in _FLAGS
}
_TAKING_NOTHING = frozenset(
    {"Volatile", "Nontemporal", "NonPrivatePointer", "NonPrivateTexel", "VolatileTexel"}
    | {"SignExtend", "ZeroExtend"}
)


def _leading_ids(kinds: tuple[str, ...]) -> slice:
    ids = list(takewhile(lambda kind: kind.startswith(("Id", "PairIdRefIdRef")), kinds))
    return slice(None if len(ids) == len(kinds) else len(ids))


# No variable is named after a literal operand.
LEADING_IDS = {name: _leading_ids(kinds) for name, kinds in _KINDS.items()}


def validate(context: Context, functions: Sequence[Function]) -> None:
    """The module's types and constants have been declared."""
    outside = set(context.items)
    for declaration in context.module.declarations:
        context.builder.origin = declaration
        if declaration.opname == "OpVariable":
            _pointer_type(context, declaration.type_id)
            outside.add(declaration.result_id)
        elif declaration.opname in ("OpTypePointer", "OpTypeForwardPointer"):
            declared = _pointer_type(context, declaration.result_id or declaration.operands[0])
            context.type(declared.pointee_id)
    for function in functions:
        _FunctionValidator(context, function, outside).run()


def cases_of(context: Context, switch: Instruction) -> dict[int, int]:
    selector = context.type(context.module.type_ids[switch.operands[0]])
    return switch_cases(switch, 8 * expect(ScalarType, selector, "a scalar").size)


def successors(context: Context, terminator: Instruction) -> Sequence[int]:
    if terminator.opname == "OpSwitch":
        return [terminator.operands[1], *cases_of(context, terminator).values()]
    labels = {"OpBranch": slice(1), "OpBranchConditional": slice(1, 3)}
    return terminator.operands[labels.get(terminator.opname, slice(0))]


def _pointer_type(context: Context, type_id: int) -> PointerType:
    return expect(PointerType, context.type(type_id), "a pointer")


class _FunctionValidator:
    def __init__(self, context: Context, function: Function, outside: set[int]) -> None:
        self._context, self._function, self._outside = context, function, outside
        self._type_ids = context.module.type_ids
        self._homes: dict[int, int] = {}  # the block that defines each value so far
        self._entry = self._block = next(iter(function.blocks))
        # Values that are used outside their blocks: the user, the value and where it is needed.
        self._distant: list[tuple[Instruction | None, int, int]] = []

    def run(self) -> None:
        context, function = self._context, self._function
        self._check_all(function.parameters)
        for block in function.blocks.values():
            self._block = block.label
            self._check_all([*block.phis, *block.body, block.terminator])
        for block in function.blocks.values():
            for phi in block.phis:  # which alone may name a later value
                context.builder.origin = phi
                self._require_blocks(phi.operands[1::2])
                for value, parent in zip(phi.operands[::2], phi.operands[1::2], strict=True):
                    self._block = parent
                    self._require_values([value])
            if merge := block.merge:
                context.builder.origin = merge
                self._require_blocks(merge.operands[LEADING_IDS[merge.opname]])
        if self._distant:
            self._check_dominance()

    def _check_all(self, instructions: Sequence[Instruction]) -> None:
        context = self._context
        for instruction in instructions:
            context.builder.origin = instruction
            if instruction.opname in EXTENDED and not extended_name(context.module, instruction):
                continue
            self._check(instruction)
            if instruction.result_id:
                context.type(instruction.type_id)
                self._homes[instruction.result_id] = self._block

    def _check_dominance(self) -> None:
        context, blocks = self._context, self._function.blocks
        edges = {label: successors(context, each.terminator) for label, each in blocks.items()}
        dominance = Dominance(self._entry, edges)
        for user, value, block in self._distant:
            if not dominance.dominates(self._homes[value], block):
                context.builder.origin = user
                raise OperandError(f"the definition of %{value} does not dominate this use")

    def _check(self, instruction: Instruction) -> None:
        context, opname, operands = self._context, instruction.opname, instruction.operands
        if opname in EXTENDED:
            is_printf = operands[2:] and operands[2] in context.module.strings
            self._require_values(operands[3:] if is_printf else operands[2:])
        elif opname == "OpBranch":
            self._require_blocks(operands[:1])
        elif opname in ("OpBranchConditional", "OpSwitch"):
            self._require_values(operands[:1])
            self._require_blocks(successors(context, instruction))
        elif opname == "OpFunctionCall":
            self._require_values(operands[1:])
            if len(operands[1:]) != len(context.module.functions[operands[0]].parameters):
                raise OperandError("the arguments are not as many as the parameters")
        elif opname == "OpVariable":
            self._require_values(operands[1:])
        elif opname == "OpCooperativeMatrixLengthKHR":
            context.type(operands[0])
        elif opname != "OpPhi":
            self._require_values(operands[LEADING_IDS[opname]])
        for position in _CONSTANTS[opname]:
            self._constant(operands[position])
        if opname in _MASKS and operands[_MASKS[opname][0] :]:
            position, names = _MASKS[opname]
            self._check_masks(list(operands[position:]), names)
        if opname in _POINTERS or opname in _MAKING_POINTERS:
            self._check_pointers(instruction)

    def _constant(self, result_id: int) -> int:
        if result_id not in self._context.items:
            raise OperandError(f"%{result_id} is not a constant")
        return self._context.integer(result_id)

    def _check_masks(self, words: list[int], names: Mapping[int, str]) -> None:
        """Each is followed by what its flags take. A copy may have two."""
        words.reverse()
        while words:
            mask = words.pop()
            for bit in (1 << n for n in range(mask.bit_length()) if mask >> n & 1):
                flag = enumerant(names, bit, "operand flag")
                if flag == "Aligned":
                    words.pop()
                elif flag.startswith("Make"):
                    self._constant(words.pop())
                elif flag not in _TAKING_NOTHING:
                    self._require_values([words.pop() for _ in range(2 if flag == "Grad" else 1)])

    def _check_indices(self, base: PointerType, chain: Instruction) -> None:
        inside = self._context.type(base.pointee_id)
        for index in chain.operands[2 if chain.opname == "OpPtrAccessChain" else 1 :]:
            if isinstance(inside, ArrayType):
                inside = inside.element
            else:
                _, inside = inside.part(
                    self._constant(index) if isinstance(inside, StructType) else 0
                )

    def _check_pointers(self, instruction: Instruction) -> None:
        context, opname = self._context, instruction.opname
        operands = instruction.operands[: _POINTERS.get(opname, 0)]
        given = [_pointer_type(context, self._type_ids[each]) for each in operands]
        if opname in _CHAINS:
            self._check_indices(given[0], instruction)
        if opname in _MAKING_POINTERS:
            made = _pointer_type(context, instruction.type_id).storage_class
            kinds = {"OpVariable": "Function", "OpImageTexelPointer": "Image"}
            if made != (expected := kinds.get(opname) or given[0].storage_class):
                raise OperandError(f"its storage class is {made}, not {expected}")

    def _require_values(self, ids: Sequence[int]) -> None:
        for each in ids:
            if each not in self._homes and each not in self._outside:
                raise OperandError(f"%{each} is not defined here")
            if self._homes.get(each, self._entry) not in (self._entry, self._block):
                self._distant.append((self._context.builder.origin, each, self._block))

    def _require_blocks(self, labels: Sequence[int]) -> None:
        for label in labels:
            if label not in self._function.blocks:
                raise OperandError(f"%{label} is not a block of this function")

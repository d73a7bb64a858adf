"""Writes as numbers what Debian 12's assembler is too old to know by name.

`spirv-as` takes `!N` for a word as it stands. Such an instruction would pass for more operands of
the one before it, so an `OpNoLine`, which has none, goes in between.
Its operands must be ids or numbers.
"""

import re

_OPCODES = {
    "OpTypeFloat": 22,
    "OpExtInstWithForwardRefsKHR": 4433,
    "OpTypeCooperativeMatrixKHR": 4456,
    "OpCooperativeMatrixLoadKHR": 4457,
    "OpCooperativeMatrixStoreKHR": 4458,
    "OpCooperativeMatrixMulAddKHR": 4459,
    "OpCooperativeMatrixLengthKHR": 4460,
    "OpConstantCompositeReplicateEXT": 4461,
    "OpSpecConstantCompositeReplicateEXT": 4462,
    "OpCompositeConstructReplicateEXT": 4463,
}
_CAPABILITIES = {
    "BFloat16TypeKHR": 5116,
    "BFloat16DotProductKHR": 5117,
    "BFloat16CooperativeMatrixKHR": 5118,
    "CooperativeMatrixKHR": 6022,
    "ReplicatedCompositesEXT": 6024,
}
_BFLOAT_ENCODING = "0"


def for_any_assembler(line: str) -> str:
    if found := re.fullmatch(r"OpCapability (\w+)", line):
        return f"OpCapability !{_CAPABILITIES[found[1]]}" if found[1] in _CAPABILITIES else line
    if not re.search("CooperativeMatrix|ReplicateEXT|ForwardRefsKHR|BFloat16KHR$", line):
        return line
    result, _, instruction = line.rpartition(" = ")
    opname, *operands = instruction.replace("BFloat16KHR", _BFLOAT_ENCODING).split()
    if result:
        operands.insert(0 if opname.startswith("OpType") else 1, result)
    return f"OpNoLine !{len(operands) + 1 << 16 | _OPCODES[opname]} {' '.join(operands)}"

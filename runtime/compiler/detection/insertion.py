"""Finds where bits are inserted into a word, which need not have had a value before.

Tags cover whole scalars, and one that is written in part counts as written.
"""

from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.program import Instruction, Program, Value


def clearings(program: Program) -> dict[Instruction, Value]:
    """The ANDs that make room for a field, each with the word that it goes into.

    They are those of OpBitFieldInsert, and of `word = word & mask | field`.
    """
    definitions: dict[Value, Instruction] = {}
    found = {}

    def source(value: Value, operation: op.Operation) -> Instruction | None:
        definition = definitions.get(value)
        return definition if definition and definition.operation is operation else None

    for each in program.instructions:
        definitions.update(dict.fromkeys(each.results, each))
        if each.operation is op.OR and each.origin and each.origin.opname == "OpBitFieldInsert":
            if clearing := source(each.operands[0], op.AND):
                found[clearing] = clearing.operands[0]
        elif each.operation is op.STORE and (merge := source(each.operands[-1], op.OR)):
            for clearing in filter(None, (source(x, op.AND) for x in merge.operands)):
                for word in clearing.operands:
                    load = source(word, op.LOAD)
                    if load and load.access == each.access and word.type.is_integer:
                        found[clearing] = word
    return found

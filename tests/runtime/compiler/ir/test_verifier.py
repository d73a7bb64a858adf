import pytest

from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.details import Input
from vkscope.runtime.compiler.ir.printer import program_text
from vkscope.runtime.compiler.ir.program import Instruction, Label, Program, Value
from vkscope.runtime.compiler.ir.scalars import BOOL, F32, I32
from vkscope.runtime.compiler.ir.verifier import VerificationError, verify

X, SUM, OUT, LABEL = Value(I32), Value(I32), Value(I32), Label()
INPUT = Instruction(op.INPUT, (), (X,), Input.LOCAL_INDEX)
BLOCK = Instruction(op.BLOCK, detail=LABEL)
ADD = Instruction(op.IADD, (X, X), (SUM,))
EXIT = Instruction(op.EXIT, (SUM,), detail=LABEL)
END = Instruction(op.END_BLOCK, (), (OUT,), LABEL)


def test_a_sound_program_passes_and_prints_with_its_nesting():
    program = Program([INPUT, BLOCK, ADD, EXIT, END])
    verify(program)
    assert program_text(program).splitlines()[1:] == [
        "block L1",
        "  iadd v0, v0 -> v2:i32",
        "  exit v2 L1",
        "end_block L1 -> v3:i32",
    ]


@pytest.mark.parametrize(
    ("rule", "instructions"),
    [
        ("not in scope", [ADD]),
        (
            "not in scope",
            [INPUT, BLOCK, ADD, EXIT, END, Instruction(op.NOT, (SUM,), (Value(I32),))],
        ),
        ("defined twice", [INPUT, ADD, ADD]),
        ("wrong types", [INPUT, Instruction(op.FADD, (X, X), (Value(F32),))]),
        ("wrong types", [INPUT, Instruction(op.IF, (X,), detail=True)]),
        ("not inside its block", [INPUT, ADD, EXIT]),
        ("unreachable", [INPUT, BLOCK, ADD, EXIT, EXIT]),
        ("fall off the end", [INPUT, BLOCK, END]),
        ("stray", [INPUT, BLOCK, Instruction(op.END_LOOP)]),
        ("never closed", [BLOCK]),
        ("exit types", [INPUT, BLOCK, ADD, EXIT, Instruction(op.END_BLOCK, (), (Value(BOOL),))]),
    ],
)
def test_a_broken_invariant_is_named(rule, instructions):
    with pytest.raises(VerificationError, match=rule):
        verify(Program(instructions))

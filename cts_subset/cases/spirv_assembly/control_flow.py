"""Structured control flow that diverges, in forms that compilers of GLSL seldom write."""

from collections.abc import Callable

import numpy as np

from vkscope.cts_subset.case import case
from vkscope.cts_subset.cases.operands import between, dtype_of, wrap
from vkscope.cts_subset.cases.shader import Shader
from vkscope.cts_subset.harness import Device


def _run(device: Device, functions: str, reference: Callable[[int], int]) -> None:
    """`functions` opens with the blocks of a function from `%x`, below 40, to a number."""
    shader, x = Shader(), between("u32", 0, 40)
    shader.add("%unary = OpTypeFunction %u32 %u32")
    shader.add("%procedure = OpTypeFunction %void %Function_u32 %u32")
    shader.function(f"""
        %tested = OpFunction %u32 None %unary
        %x = OpFunctionParameter %u32
        %start = OpLabel
        {functions}
        OpFunctionEnd
    """)
    gives = wrap([reference(int(each)) for each in x], np.uint32)
    shader.check("OpFunctionCall %tested", x, gives=gives)
    shader.run(device)


@case()
def phis_swap_at_once(device: Device) -> None:
    """In a loop of one block, and read after it: the values of the last iteration entered."""
    blocks = """
        OpBranch %loop
        %loop = OpLabel
        %a = OpPhi %u32 %u32_3 %start %b %loop
        %b = OpPhi %u32 %u32_5 %start %a %loop
        %i = OpPhi %u32 %u32_0 %start %next %loop
        %next = OpIAdd %u32 %i %u32_1
        %again = OpULessThan %bool %i %x
        OpLoopMerge %done %loop None
        OpBranchConditional %again %loop %done 9 1
        %done = OpLabel
        %scaled = OpIMul %u32 %a %u32_100
        %result = OpIAdd %u32 %scaled %i
        OpReturnValue %result
    """
    _run(device, blocks, lambda x: (500 if x % 2 else 300) + x)


@case()
def switch_falls_through(device: Device) -> None:
    """Into the default and out of it; one literal goes straight to the merge block."""
    blocks = """
        OpSelectionMerge %done None
        OpSwitch %x %default 1 %first 2 %first 7 %last 9 %done 11 %leave
        %first = OpLabel
        OpBranch %default
        %default = OpLabel
        %before = OpPhi %u32 %u32_0 %start %u32_100 %first
        %plus = OpIAdd %u32 %before %u32_20
        %small = OpULessThan %bool %x %u32_20
        OpBranchConditional %small %last %done
        %last = OpLabel
        %so_far = OpPhi %u32 %u32_0 %start %plus %default
        %total = OpIAdd %u32 %so_far %u32_3
        OpBranch %done
        %leave = OpLabel
        OpReturnValue %u32_77
        %done = OpLabel
        %result = OpPhi %u32 %x %start %plus %default %total %last
        OpReturnValue %result
    """
    _run(device, blocks, lambda x: {1: 123, 2: 123, 7: 3, 9: 9, 11: 77}.get(x, 20 + 3 * (x < 20)))


@case(kind=("s8", "s16", "s32", "s64"))
def switch_on_any_width(device: Device, kind: str) -> None:
    shader, limits = Shader(), np.iinfo(dtype_of(kind))
    literals = [-1, limits.min, limits.max]
    which = between("u32", 0, 4)
    selector = shader.value(np.array([*literals, 0], limits.dtype)[which])
    shader.add("OpSelectionMerge %done None")
    shader.add(f"OpSwitch {selector} %arm3 " + "{} %arm0 {} %arm1 {} %arm2".format(*literals))
    for arm in 3, 0, 1, 2:
        shader.add(f"%arm{arm} = OpLabel\nOpBranch %done")
    shader.add("%done = OpLabel")
    shader.check("OpPhi", *(f"%u32_{arm} %arm{arm}" for arm in range(4)), gives=which)
    shader.run(device)


@case()
def leaving_a_switch_in_a_loop(device: Device) -> None:
    """By continue, by breaking the loop and by return. The loop's condition is at its end."""
    blocks = """
        OpBranch %loop
        %loop = OpLabel
        %i = OpPhi %u32 %x %start %next %continue
        %sum = OpPhi %u32 %u32_0 %start %new_sum %continue
        OpLoopMerge %done %continue DontUnroll
        OpBranch %choose
        %choose = OpLabel
        OpSelectionMerge %add None
        OpSwitch %i %add 3 %skip 4 %skip 12 %break 20 %return
        %skip = OpLabel
        OpBranch %continue
        %break = OpLabel
        OpBranch %done
        %return = OpLabel
        %negated = OpSNegate %u32 %sum
        OpReturnValue %negated
        %add = OpLabel
        %added = OpIAdd %u32 %sum %i
        OpBranch %continue
        %continue = OpLabel
        %new_sum = OpPhi %u32 %sum %skip %added %add
        %next = OpIAdd %u32 %i %u32_1
        %finished = OpUGreaterThan %bool %next %u32_30
        OpBranchConditional %finished %done %loop
        %done = OpLabel
        %result = OpPhi %u32 %sum %break %new_sum %continue
        OpReturnValue %result
    """

    def reference(x: int) -> int:
        if x <= 12:
            return sum(set(range(x, 12)) - {3, 4})
        return -sum(range(x, 20)) if x <= 20 else sum(range(x, max(x, 30) + 1))

    _run(device, blocks, reference)


@case()
def blocks_never_reached(device: Device) -> None:
    """A merge block, a continue target and an orphan; both arms of one branch are one block."""
    blocks = """
        %odd = OpBitwiseAnd %u32 %x %u32_1
        %even = OpIEqual %bool %odd %u32_0
        OpSelectionMerge %same None
        OpBranchConditional %even %same %same
        %same = OpLabel
        OpBranch %loop
        %loop = OpLabel
        OpLoopMerge %after %continue None
        OpBranch %once
        %once = OpLabel
        OpSelectionMerge %merge Flatten
        OpBranchConditional %even %halve %break
        %halve = OpLabel
        %half = OpShiftRightLogical %u32 %x %u32_1
        OpReturnValue %half
        %break = OpLabel
        OpBranch %after
        %merge = OpLabel
        OpUnreachable
        %continue = OpLabel
        OpBranch %loop
        %after = OpLabel
        OpReturnValue %u32_99
        %orphan = OpLabel
        OpUnreachable
    """
    _run(device, blocks, lambda x: 99 if x % 2 else x // 2)


@case()
def calls_return_early(device: Device) -> None:
    """From two loops deep, to a caller whose variable it writes. Its own starts anew each call."""
    blocks = """
        %total = OpVariable %Function_u32 Function %u32_1
        %first = OpFunctionCall %void %count %total %x
        %second = OpFunctionCall %void %count %total %u32_2
        %result = OpLoad %u32 %total
        OpReturnValue %result
        OpFunctionEnd

        %count = OpFunction %void DontInline %procedure
        %target = OpFunctionParameter %Function_u32
        %limit = OpFunctionParameter %u32
        %begin = OpLabel
        %steps = OpVariable %Function_u32 Function %u32_0
        OpBranch %outer
        %outer = OpLabel
        OpLoopMerge %never %next_round None
        OpBranch %inner
        %inner = OpLabel
        %taken = OpLoad %u32 %steps
        %enough = OpIEqual %bool %taken %limit
        OpLoopMerge %round_over %step None
        OpBranchConditional %enough %return %step
        %return = OpLabel
        OpReturn
        %step = OpLabel
        %more = OpIAdd %u32 %taken %u32_1
        OpStore %steps %more
        %place = OpUMod %u32 %more %u32_3
        %third = OpIEqual %bool %place %u32_0
        OpBranchConditional %third %round_over %inner
        %round_over = OpLabel
        %old = OpLoad %u32 %target
        %new = OpIAdd %u32 %old %more
        OpStore %target %new
        OpBranch %next_round
        %next_round = OpLabel
        OpBranch %outer
        %never = OpLabel
        OpUnreachable
    """
    _run(device, blocks, lambda x: 1 + sum(range(3, x + 1, 3)))

"""Valid modules that grow in one direction each. A shape takes a size, and gives SPIR-V."""

from tests.runtime.shaders import module

_LOAD = "%x0 = OpLoad %uint %word\n"
_MANY = "%many = OpConstant %uint 1000000\n"
_TEST = "%go = OpIEqual %bool %x0 %zero %again = OpUGreaterThan %bool %x0 %many\n"


def repeated(count, text):
    """`{n}` counts from 1, and `{m}` is one less."""
    return "\n".join(text.format(n=n, m=n - 1) for n in range(1, count + 1)) + "\n"


def _numbers(count):
    return repeated(count, "%k{n} = OpConstant %uint {n}")


def straight(count):
    step = "%y{n} = OpIMul %uint %x{m} %x{m} %x{n} = OpBitwiseXor %uint %y{n} %x0"
    return module(f"{_LOAD}{repeated(count, step)}OpStore %word %x{count}", size=2)


def accesses(count):
    step = "%x{n} = OpLoad %uint %word %y{n} = OpIMul %uint %x{n} %x{m} OpStore %word %y{n}"
    return module(_LOAD + repeated(count, step), size=2)


def _nested(depth, opening, closing):
    closings = "\n".join(closing.format(n=n) for n in range(depth, 0, -1))
    body = f"{_LOAD}{_TEST}{repeated(depth, opening)}OpStore %word %one\n{closings}"
    return module(body, _MANY, size=2)


def selections(depth):
    opening = (
        "OpSelectionMerge %end{n} None OpBranchConditional %go %in{n} %end{n} %in{n} = OpLabel"
    )
    return _nested(depth, opening, "OpBranch %end{n} %end{n} = OpLabel")


_ENTER = """OpBranch %top{n} %top{n} = OpLabel OpLoopMerge %end{n} %next{n} None
    OpBranch %in{n} %in{n} = OpLabel """
_LEAVE = """ OpBranch %next{n} %next{n} = OpLabel
    OpBranchConditional %again %top{n} %end{n} %end{n} = OpLabel"""


def loops(depth):
    return _nested(depth, _ENTER, _LEAVE)


def polling_loops(depth):
    return _nested(depth, _ENTER + "%old{n} = OpAtomicIAdd %uint %word %one %zero %one", _LEAVE)


_STORE = "%p = OpAccessChain %to_word %buffer %zero OpStore %p %one"


def calls(depth, each=1, leaf=_STORE, declarations=""):
    function = "%f{n} = OpFunction %void None %procedure %l{n} = OpLabel {} OpReturn OpFunctionEnd"
    callees = " ".join(f"%c{k}_{{n}} = OpFunctionCall %void %f{{m}}" for k in range(each))
    functions = function.format(leaf, n=0) + "\n" + repeated(depth, function.replace("{}", callees))
    return module(f"%call = OpFunctionCall %void %f{depth}", declarations, functions)


def many_calls(count):
    function = """%f = OpFunction %uint None %unary %a = OpFunctionParameter %uint %l = OpLabel
        %b = OpIMul %uint %a %a %c = OpIAdd %uint %b %one OpReturnValue %c OpFunctionEnd"""
    body = _LOAD + repeated(count, "%x{n} = OpFunctionCall %uint %f %x{m}")
    unary = "%unary = OpTypeFunction %uint %uint"
    return module(f"{body}OpStore %word %x{count}", unary, function, size=2)


def _with_variables(count, step, before="", after=""):
    """`step` may change `%v{n}`. All of them are read at the end."""
    body = _LOAD + _TEST + before + repeated(count, step) + after
    body += repeated(count, "%y{n} = OpLoad %uint %v{n} %x{n} = OpIMul %uint %x{m} %y{n}")
    variables = repeated(count, "%v{n} = OpVariable %to_own Private")
    declarations = f"%to_own = OpTypePointer Private %uint {_MANY}{_numbers(count)}{variables}"
    return module(f"{body}OpStore %word %x{count}", declarations, size=2)


_CHANGE = """%a{n} = OpLoad %uint %v{n} %b{n} = OpIAdd %uint %a{n} %k{n}
    %c{n} = OpIAdd %uint %b{n} %k{n} %d{n} = OpIAdd %uint %c{n} %one OpStore %v{n} %d{n} """
_IF = """%is{n} = OpIEqual %bool %x0 %k{n} OpSelectionMerge %after{n} None
    OpBranchConditional %is{n} %then{n} %after{n} %then{n} = OpLabel """
_END_IF = " OpBranch %after{n} %after{n} = OpLabel"


def variables(count):
    return _with_variables(count, _CHANGE, _ENTER.format(n=0), _LEAVE.format(n=0) + "\n")


def branches(count):
    return _with_variables(count, _IF + _CHANGE + "OpStore %word %k{n}" + _END_IF)


def many_loops(count):
    return _with_variables(count, _ENTER + _CHANGE + _LEAVE)


def returns(count):
    step = _IF + "OpStore %word %k{n} OpReturn %after{n} = OpLabel " + _CHANGE
    return _with_variables(count, step)


def breaks(count):
    """Every exit leaves with other values in more variables."""
    step = _IF + "OpBranch %end0 %after{n} = OpLabel " + _CHANGE
    return _with_variables(count, step, _ENTER.format(n=0), _LEAVE.format(n=0) + "\n")


def _switch(count, case, end):
    cases = repeated(count, "{n} %case{n}")
    start = f"{_LOAD}OpSelectionMerge %case0 None OpSwitch %x0 %default {cases}"
    default = "%default = OpLabel OpBranch %case0 %case0 = OpLabel "
    return module(start + repeated(count, case) + default + end, _numbers(count), size=2)


def switch(count):
    incoming = repeated(count, "%y{n} %case{n}")
    end = f"%result = OpPhi %uint {incoming} %one %default OpStore %word %result"
    return _switch(count, "%case{n} = OpLabel %y{n} = OpIMul %uint %x0 %k{n} OpBranch %case0", end)


def falling_switch(count):
    return _switch(count, "%case{n} = OpLabel OpStore %word %k{n} OpBranch %case{m}", "")


def barriers(count):
    step = "%y{n} = OpLoad %uint %word OpControlBarrier %two %two %zero\n"
    body = _LOAD + repeated(count, step) + repeated(count, "%x{n} = OpIMul %uint %x{m} %y{n}")
    return module(f"{body}OpStore %word %x{count}", "%two = OpConstant %uint 2", size=64)


NESTING = (selections, loops, polling_loops, calls)
LENGTH = (straight, accesses, many_calls, variables, branches, many_loops, returns, breaks)
LENGTH += (switch, falling_switch, barriers)

"""Small modules that would take vast time or memory are refused by a limit that they name."""

import pytest

from tests.runtime.compiler.growing import calls, loops, repeated, selections
from tests.runtime.shaders import create, dispatch, every_way, module, words
from vkscope.runtime.base.errors import Cause, InvalidShaderError
from vkscope.runtime.compiler.ir.builder import Builder
from vkscope.runtime.compiler.lowering import forecast


def with_array(length, body="", more="", **options):
    declarations = f"%length = OpConstant %uint {length} %t0 = OpTypeArray %uint %length {more}"
    return module(body, declarations, **options)


def variables(storage, count, length, size=1):
    types = f"%to_all = OpTypePointer {storage} %t0 %to_one = OpTypePointer {storage} %uint\n"
    body = "%x = OpLoad %uint %word\n"
    body += repeated(count, "%p{n} = OpAccessChain %to_one %v{n} %x OpStore %p{n} %x")
    declared = repeated(count, f"%v{{n}} = OpVariable %to_all {storage}")
    return with_array(length, body, types + declared, size=size)


def inlined_switches():
    function = f"""%f = OpFunction %void None %procedure %l = OpLabel OpSelectionMerge %end None
        OpSwitch %one %end {repeated(16000, "{n} %end")} %end = OpLabel OpReturn OpFunctionEnd"""
    return module(repeated(500, "%c{n} = OpFunctionCall %void %f"), functions=function)


@every_way
@pytest.mark.parametrize("shape", [selections, loops, calls])
def test_nesting_of_a_thousand_runs(settings, shape):
    result = words(1)
    dispatch(shape(1000), result, settings=settings)
    assert result[0] == 1


NULL = "%c0 = OpConstantNull %t0"
BEYOND = {
    "module": ("module of", lambda: module() + bytes(16 << 20)),
    "selections": ("control flow nests", lambda: selections(1100)),
    "loops": ("control flow nests", lambda: loops(1100)),
    "calls": ("control flow nests", lambda: calls(1100)),
    "doubling calls": ("calls inlined", lambda: calls(60, each=2)),
    "workgroup": ("workgroup size", lambda: module(size=1025)),
    "shared array": ("shared memory", lambda: variables("Workgroup", 1, 2**32 - 1)),
    "private array": ("private memory", lambda: variables("Private", 1, 2**32 - 1)),
    "private arrays": ("private memory", lambda: variables("Private", 50, 2**16, size=1024)),
    "constant": ("a value of", lambda: with_array(2**32 - 1, more=NULL)),
    "deep type": (
        "types nest",
        lambda: with_array(1, more=repeated(5000, "%t{n} = OpTypeArray %t{m} %one")),
    ),
    "doubling type": (
        "a value of",
        lambda: with_array(
            1, more=repeated(99, "%t{n} = OpTypeStruct %t{m} %t{m}") + " %c = OpConstantNull %t99"
        ),
    ),
    "copies": (
        "scalar operations",
        lambda: with_array(
            60000, repeated(20000, "%c{n} = OpCompositeInsert %t0 %one %c{m} 0"), NULL
        ),
    ),
    "decoration groups": (
        "decorations",
        lambda: module(
            head="%group = OpDecorationGroup "
            + repeated(17, "OpGroupDecorate %group" + " %one" * 60000)
        ),
    ),
    "long instructions": ("scalar operations", inlined_switches),
    "access chain": (
        "scalar operations",
        lambda: module(
            "%x = OpLoad %uint %word %p0 = OpCopyObject %to_word %word\n"
            + repeated(20000, "%p{n} = OpPtrAccessChain %to_word %p{m} %x")
        ),
    ),
}


@pytest.mark.parametrize(("limit", "build"), BEYOND.values(), ids=BEYOND)
def test_a_module_beyond_a_limit_is_refused(limit, build):
    with pytest.raises(InvalidShaderError, match=f"{limit}.* limit|limit.* {limit}") as raised:
        create(build())
    is_advertised = limit in ("workgroup size", "shared memory")
    assert raised.value.cause is (Cause.INVALID if is_advertised else Cause.UNSUPPORTED)


VECTOR = "%vector = OpTypeVector %uint 4 %known = OpConstantComposite %vector" + " %one" * 4
FROM_MEMORY = "%y0 = OpCompositeConstruct %vector %x %x %x %x"


def squarings(start, before="", after=""):
    """1,638,400 scalar operations, once the calls are inlined."""
    squares = repeated(400, "%y{n} = OpIMul %vector %y{m} %y{m}")
    load = "%p = OpAccessChain %to_word %buffer %zero %x = OpLoad %uint %p"
    return f"{load} {before} {start} {squares} {after}"


def guarded(test):
    branch = "OpSelectionMerge %end None OpBranchConditional %is %then %end %then = OpLabel"
    return squarings(
        FROM_MEMORY, f"%is = OpIEqual %bool {test} {branch}", "OpBranch %end %end = OpLabel"
    )


@pytest.mark.parametrize(
    "leaf",
    [squarings(FROM_MEMORY), squarings("%y0 = OpCopyObject %vector %known"), guarded("%x %one")],
    ids=["emitted", "folded", "guarded"],
)
def test_too_many_scalar_operations_are_foreseen(monkeypatch, leaf):
    spent, spend = [], Builder.spend
    monkeypatch.setattr(Builder, "spend", lambda self, n: spent.append(n) or spend(self, n))
    with pytest.raises(InvalidShaderError, match="1000000 scalar operations"):
        create(calls(10, each=2, leaf=leaf, declarations=VECTOR))
    assert sum(spent) < 100_000


@pytest.mark.parametrize("condition", ["%is", "%never"])
def test_what_specialisation_leaves_out_is_not_foreseen(monkeypatch, condition):
    monkeypatch.setattr(forecast, "OPERATIONS_BETWEEN_FORECASTS", 100)
    live = "%z0 = OpCompositeConstruct %vector %x %x %x %x %z1 = OpIMul %vector %z0 %z0"
    dead = guarded("%zero %one").replace("Conditional %is", f"Conditional {condition}")
    declarations = f"{VECTOR} %never = OpSpecConstantFalse %bool"
    create(calls(10, each=2, leaf=f"{dead} {live}", declarations=declarations))


def test_billions_of_constituents_are_counted_before_they_are_gathered():
    with pytest.raises(InvalidShaderError, match="constituents"):
        create(with_array(60000, "%all = OpCompositeConstruct %t0" + " %c0" * 60000, NULL))


@every_way
def test_a_stride_past_64_bits_is_only_out_of_bounds(settings):
    types = repeated(3, "%t{n} = OpTypeArray %t{m} %length")
    types += " %to_all = OpTypePointer PhysicalStorageBuffer %t3"
    types += " %to_one = OpTypePointer PhysicalStorageBuffer %uint %long = OpTypeInt 64 0"
    body = """%x = OpLoad %uint %word %wide = OpUConvert %long %x
        %all = OpConvertUToPtr %to_all %wide %p = OpAccessChain %to_one %all %x %x %x %x
        %y = OpLoad %uint %p OpStore %word %y"""
    result = words(1, 5)
    dispatch(with_array(2**32 - 1, body, types), result, settings=settings)
    assert result[0] == 0

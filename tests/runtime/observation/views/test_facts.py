"""What a shader says of itself without running."""

import os

import pytest

import vkscope
from tests import harness
from tests.runtime import shaders
from tests.runtime.observation.tools import WORDS, compiled, find


def shader_of(source):
    return vkscope.Kernel(compiled(source) if isinstance(source, str) else source).shader


MIXED = """
layout(binding = 0) buffer Data { float plain; coherent float seen; uint count; double wide; };
layout(binding = 1, r32f) coherent uniform image2D picture;
layout(binding = 2) uniform Settings { f16vec2 scale; };
layout(push_constant) uniform Push { uint pushed; };
shared uint tile;
void main() {
    seen = sqrt(plain);
    wide = double(scale.x);
    atomicCompSwap(count, pushed, subgroupAdd(tile));
    barrier();
    imageStore(picture, ivec2(0), vec4(1));
}
"""


@pytest.mark.parametrize("target", ["vulkan1.1", "vulkan1.3"])
def test_each_instruction_knows_its_class_segment_coherence_and_width(target):
    shader = shader_of(compiled(MIXED, 4, "--target-env", target))
    assert [
        (x.name, x.category, x.segment, x.is_coherent, x.float_width, x.atomic_operation)
        for x in shader.instructions
        if x.category != "other"
    ] == [
        ("OpLoad", "load", "storage", False, 32, None),
        ("GLSL.Sqrt", "arithmetic", None, False, 32, None),
        ("OpStore", "store", "storage", True, 32, None),
        ("OpLoad", "load", "uniform", False, 16, None),
        ("OpFConvert", "arithmetic", None, False, 64, None),
        ("OpStore", "store", "storage", False, 64, None),
        ("OpLoad", "load", "push-constant", False, None, None),
        ("OpLoad", "load", "shared", False, None, None),
        ("OpGroupNonUniformIAdd", "subgroup", None, False, None, None),
        ("OpAtomicCompareExchange", "atomic", "storage", True, None, "CompareExchange"),
        ("OpControlBarrier", "barrier", None, False, None, None),
        ("OpImageWrite", "image", "image", True, 32, None),
        ("OpReturn", "call", None, False, None, None),
    ]


def test_operands_are_told_from_literals_and_labels():
    body = """
        %pair = OpCompositeConstruct %vector %one %zero
        %part = OpCompositeExtract %uint %pair 1
        %least = OpExtInst %uint %glsl UMin %part %one
        OpStore %word %least Volatile|Aligned 4
        OpSelectionMerge %done DontFlatten
        OpSwitch %part %done 7 %done
        %done = OpLabel"""
    head = '%glsl = OpExtInstImport "GLSL.std.450"'
    shader = shader_of(shaders.module(body, "%vector = OpTypeVector %uint 2", head=head))
    chain, construct, extract, least, store, _, switch, end = shader.instructions
    word, pair, part, result = (x.result_id for x in (chain, construct, extract, least))
    one, done = construct.sources[0], end.block.label
    assert [(x.disassembly, x.sources, x.destinations) for x in shader.instructions[2:7]] == [
        (f"%{part} = OpCompositeExtract uint32 %{pair} 1", (pair,), (part,)),
        (f"%{result} = OpExtInst uint32 GLSL.UMin %{part} 1", (part, one), (result,)),
        (f"OpStore %{word} %{result} Volatile|Aligned 4", (word, result), (word,)),
        (f"OpSelectionMerge %{done} DontFlatten", (), ()),
        (f"OpSwitch %{part} %{done} 7 %{done}", (part,), ()),
    ]
    assert (store.is_coherent, switch.reconverges_at) == (True, end.block)


def test_a_branch_reconverges_after_its_construct():
    shader = shader_of(f"""{WORDS} void main() {{
        for (uint n = 0; n < id; n++) {{
            if (n == 2) return;
            words[0] = 4;
        }}
        words[0] = 6;
        do words[0] += 7; while (words[0] < 9);
        words[0] = 8;
    }}""")
    branches = find(shader, "OpBranchConditional")
    assert [x.reconverges_at.instructions[0].location.line for x in branches] == [6, 4, 8]
    assert {x.reconverges_at for x in find(shader, "OpBranch")} == {None}


@pytest.mark.parametrize("target", ["vulkan1.0", "vulkan1.3"])
@pytest.mark.parametrize("flag", ["-g", "-gVS"])
def test_source_lines_come_from_the_module_however_long_it_is(tmp_path, flag, target):
    padding = ("// " + "x" * 96 + "\n") * (3000 if flag == "-g" else 1)  # past one OpSource
    text = f"#version 450\n{padding}shared float a;\nvoid main() {{\n  a = a * 2;\n}}\n"
    (path := tmp_path / "long.comp").write_text(text)
    code = harness.compile_glsl(path, flag, target=target)
    path.write_text("changed\n")
    shader = vkscope.Kernel(code).shader
    (multiply,) = find(shader, "OpFMul")
    assert multiply.location == vkscope.Location(str(path), padding.count("\n") + 4)
    assert (multiply.source_text, shader.sources) == ("  a = a * 2;", {str(path): text})


@pytest.mark.parametrize("file", ["a.comp", "pipe.comp", "missing.comp"])
def test_a_module_without_its_text_is_read_from_a_regular_file_only(tmp_path, file):
    (tmp_path / "a.comp").write_bytes(b"void main() {\x0c\r\n}\r\n")
    os.mkfifo(tmp_path / "pipe.comp")
    code = harness.assemble(f"""
        OpCapability Shader
        OpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %main "main"
        OpExecutionMode %main LocalSize 1 1 1
        %file = OpString "{tmp_path / file}"
        %void = OpTypeVoid
        %procedure = OpTypeFunction %void
        %main = OpFunction %void None %procedure
        %entry = OpLabel
        OpLine %file 2 0
        OpBranch %next
        %next = OpLabel
        OpReturn
        OpFunctionEnd""")
    branch, end = vkscope.Kernel(code).shader.instructions
    assert (branch.location.line, branch.source_text) == (2, "}" if file == "a.comp" else None)
    assert (end.location, end.source_text) == (None, None)


def test_sizes_and_addresses_follow_the_declarations():
    shader = shader_of("""
        layout(binding = 0) uniform Settings { vec4 a; float b; } settings[2];
        layout(binding = 1) buffer Out { float result; };
        layout(push_constant) uniform Push { layout(offset = 8) uint index; };
        shared float small;
        shared double large[3];
        shared float unused[100];
        void main() {
            small = settings[1].b;
            large[0] = 1;
            float table[5] = float[](1, 2, 3, 4, 5);
            result = table[index];
        }""")
    sizes = shader.statistics
    assert (sizes.shared_size, sizes.private_size, sizes.push_constant_size) == (32, 20, 12)
    assert sizes.read_only_size == 2 * 20 + 20
    assert {x.name: (x.segment, x.address, x.binding) for x in shader.symbols.values()} == {
        "settings": ("uniform", 0, (0, 0)),
        "Out": ("storage", 0, (0, 1)),
        "Push": ("push-constant", 0, None),
        "small": ("shared", 0, None),
        "large": ("shared", 8, None),
        "table": ("private", 0, None),
    }


def test_peak_live_values_count_scalars_round_loops_and_across_calls():
    body = """
        %kept = OpLoad %uint %word
        OpBranch %head
        %head = OpLabel
        %n = OpPhi %uint %zero %entry %next %head
        %step = OpIAdd %uint %kept %n
        %got = OpFunctionCall %uint %widen %step
        %next = OpIAdd %uint %n %got
        %more = OpULessThan %bool %next %one
        OpLoopMerge %done %head None
        OpBranchConditional %more %head %done
        %done = OpLabel"""
    types = """
        %long = OpTypeInt 64 0
        %triple = OpTypeVector %uint 3
        %unary = OpTypeFunction %uint %uint"""
    callee = """
        %widen = OpFunction %uint None %unary
        %given = OpFunctionParameter %uint
        %start = OpLabel
        %three = OpCompositeConstruct %triple %given %given %given
        %part = OpCompositeExtract %uint %three 0
        %wide = OpUConvert %long %part
        %back = OpUConvert %uint %wide
        OpReturnValue %back
        OpFunctionEnd"""
    shader = shader_of(shaders.module(body, types, callee, head="OpCapability Int64"))
    # %kept and %n wait for the call, in which %three is three scalars.
    assert shader.statistics.peak_live_values == {1: 1, 32: 5, 64: 1}

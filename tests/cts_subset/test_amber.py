"""Both script languages, on lavapipe, so that a failure here is the runner's own."""

import re
import sys
from pathlib import Path

import numpy as np
import PIL.Image
import pytest

from tests import harness
from vkscope.cts_subset import amber
from vkscope.cts_subset.harness import Instance, compile_glsl
from vkscope.cts_subset.verdicts import Failure, Skip

SCRIPTS = sorted(Path(__file__).with_name("scripts").iterdir())
each_script = pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.name)

INCREMENT = "#version 450\nlayout(binding = 0) buffer B { int v; };\nvoid main() { v++; }\n"
FOUR = "BUFFER b DATA_TYPE int32 DATA 1 2 3 4 END\n"
GRAPHICS = f"{FOUR}SHADER vertex v PASSTHROUGH\nPIPELINE graphics p\nATTACH v\n"
PIPELINE = """PIPELINE compute p
ATTACH s
BIND BUFFER b AS storage DESCRIPTOR_SET 0 BINDING 0{}
END
RUN p 1 1 1
"""


@pytest.fixture(scope="module")
def instance():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("VK_DRIVER_FILES", str(harness.lavapipe_manifest()))
        with Instance() as made:
            yield made


@pytest.fixture
def run(instance, tmp_path):
    def run_text(text):
        path = tmp_path / "test.amber"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        amber.run_file(instance, path)

    return run_text


@each_script
def test_sample_passes(instance, script):
    amber.run_file(instance, script)


def test_samples_pass_on_vkscope_too():
    done = harness.run(sys.executable, "-m", "vkscope", "cts", "--jobs", "1", *SCRIPTS)
    assert done.stdout.endswith(f"{len(SCRIPTS)} passed, 0 failed, 0 skipped\n")


@pytest.mark.parametrize("stage", ["geometry", "tessellation control"])
def test_a_stage_that_vkscope_lacks_is_skipped_by_its_feature(tmp_path, stage):
    (path := tmp_path / "test.amber").write_text(f"[vertex shader passthrough]\n[{stage} shader]")
    done = harness.run(sys.executable, "-m", "vkscope", "cts", path, check=False)
    assert f"needs {stage.split()[0]}Shader" in done.stdout


def test_mutated_pixel_probe_fails(run):
    text = SCRIPTS[0].with_name("drawing.vkscript").read_text()
    with pytest.raises(Failure, match=r"G of texel \(7, 1\): got 255.0, expected 0"):
        run(text.replace("(7, 1) (0, 1, 1)", "(7, 1) (0, 0, 1)"))


@each_script
def test_mutated_expectation_fails_at_its_line(run, script):
    text = script.read_text()
    value = re.search(r"^(?:EXPECT|probe) .* (?:EQ|EQ_RGBA|==) (\S+)", text, re.MULTILINE)
    line = text.count("\n", 0, value.start()) + 1
    with pytest.raises(Failure, match=rf"test.amber:{line}: .* values are wrong"):
        run(f"{text[: value.start(1)]}77{text[value.end(1) :]}")


@pytest.mark.parametrize("name", ["layouts.amber", "sections.vkscript"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252"])
def test_file_saved_on_windows_passes(run, name, encoding):
    text = SCRIPTS[0].with_name(name).read_text()
    text = text.replace("void main() {", "void main() { // größer") + "# déjà vu …"
    run(text.replace("  ", "\t").replace("\n", "\r\n").encode(encoding))


@pytest.mark.parametrize(
    ("data", "holds", "fails"),
    [
        ("int32 DATA -1 5", "IDX 0 EQ 0xffffffff 5", "IDX 0 EQ -1 6"),
        ("int8 DATA 1 2", "IDX 0 NE 2 1", "IDX 0 NE 2 2"),
        ("int16 DATA -3", "IDX 0 LT -2", "IDX 0 LT -3"),
        ("uint16 DATA 3", "IDX 0 LE 3", "IDX 0 LE 2"),
        ("float DATA 0.1", "IDX 0 GE 0.1", "IDX 0 GT 0.1"),
        ("float DATA nan inf", "IDX 0 EQ nan inf", "IDX 0 LE 1"),
        ("float DATA 1e30", "IDX 0 TOLERANCE 1% EQ 1.01e30", "IDX 0 TOLERANCE 1% EQ inf"),
        ("uint8 DATA 0", "IDX 0 TOLERANCE 2 EQ 2", "IDX 0 TOLERANCE 2 EQ 255"),
        ("uint64 DATA 0xffffffffffffffff", "IDX 0 EQ -1", "IDX 0 EQ 18446744073709551614"),
        ("double DATA 1", "IDX 0 EQ 1.000000001", "IDX 0 EQ 1.0000001"),
        ("float16 DATA 2051", "IDX 0 EQ 2050", "IDX 0 EQ 2051"),
        ("vec2<float> DATA 1 1", "IDX 0 TOLERANCE 0 1 EQ 1 2", "IDX 0 TOLERANCE 0 1 EQ 2 1"),
    ],
)
def test_comparison_holds_and_fails(run, data, holds, fails):
    with pytest.raises(Failure, match=r"test.amber:3: b: 1 of"):
        run(f"BUFFER b DATA_TYPE {data} END\nEXPECT b {holds}\nEXPECT b {fails}")


@pytest.mark.parametrize(
    ("form", "distance"), [("RMSE_BUFFER", 32), ("EQ_HISTOGRAM_EMD_BUFFER", 0.25)]
)
def test_distance_between_buffers_is_bounded(run, form, distance):
    with pytest.raises(Failure, match=rf":4: .*got {distance:.2g}"):
        run(
            "BUFFER a DATA_TYPE vec4<uint8> DATA 0 0 0 0 END\n"
            "BUFFER b DATA_TYPE vec4<uint8> DATA 0 64 0 0 END\n"
            f"EXPECT a {form} b TOLERANCE {distance}\n"
            f"EXPECT a {form} b TOLERANCE {distance * 0.99}"
        )


@pytest.mark.parametrize(
    ("format", "stored", "color"),
    [
        ("B8G8R8A8_UNORM", "1 2 3 4", "3 2 1"),
        ("R8G8B8A8_SRGB", "0 188 255 0", "0 128 255"),
        ("R16G16B16A16_SNORM", "0 32767 0 0", "0 255 0"),
        ("R5G6B5_UNORM_PACK16", "0xf800", "255 0 0"),
        ("A2B10G10R10_SNORM_PACK32", "0x1ff", "255 0 0"),
        ("B10G11R11_UFLOAT_PACK32", "0x780003c0", "255 0 255"),
        ("E5B9G9R9_UFLOAT_PACK32", "0x80020000", "0 255 0"),
    ],
)
def test_texels_are_decoded_by_their_format(run, format, stored, color):
    with pytest.raises(Failure, match=r"(?s):3: .*G of texel \(0, 0\): got .*, expected 77"):
        run(
            f"IMAGE i FORMAT {format} DIM_2D WIDTH 1 HEIGHT 1 DATA {stored} END\n"
            f"EXPECT i IDX 0 0 SIZE 1 1 EQ_RGB {color}\nEXPECT i IDX 0 0 SIZE 1 1 EQ_RGB 0 77 0"
        )


def test_failure_shows_index_value_and_expected_value(run):
    with pytest.raises(Failure, match=r"index 2 \(byte 8\): got 3, expected 9"):
        run(f"{FOUR}EXPECT b IDX 4 EQ 2 9")
    with pytest.raises(Failure, match=r"index 3 \(byte 12\): got 4, expected 5"):
        run(f"{FOUR}BUFFER c DATA_TYPE int32 DATA 1 2 3 5 END\nEXPECT b EQ_BUFFER c")


def test_data_and_shaders_come_from_files_beside_the_script(run, tmp_path):
    code = compile_glsl(INCREMENT, "vulkan1.0")
    (tmp_path / "shader.spv").write_bytes(code)
    (tmp_path / "shader.comp").write_text(INCREMENT)
    (tmp_path / "data.txt").write_text("1 2 # comment\n3")
    np.int32([1, 2, 3, 0]).tofile(tmp_path / "data.bin")
    PIL.Image.new("RGB", (3, 2), (10, 20, 30)).save(tmp_path / "data.png")
    hexadecimal = f"SPIRV-HEX\n{code.hex(' ')}\nEND"
    for source in ("SPIRV-BIN FILE shader.spv", "GLSL FILE shader.comp", hexadecimal):
        run(
            f"SHADER compute s {source}\n"
            "BUFFER b DATA_TYPE int32 SIZE 4 FILE TEXT data.txt\n"
            "BUFFER c DATA_TYPE int32 SIZE 4 FILE BINARY data.bin\n"
            "BUFFER i FORMAT R8G8B8A8_UNORM FILE PNG data.png\n"
            "EXPECT i IDX 0 0 SIZE 3 2 EQ_RGBA 10 20 30 255\n"
            f"EXPECT b EQ_BUFFER c\n{PIPELINE.format('')}EXPECT b IDX 0 EQ 2 2 3 0"
        )


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        ("", 1, "nothing to run"),
        ("#!amber\n\nBUFER b", 3, "found 'BUFER'; did you mean BUFFER?"),
        ("BUFFER b DATA_TYPE int33 SIZE 1 FILL 0", 1, "expected a type"),
        ("BUFFER b DATA_TYPE int8 DATA\n1\n300\nEND", 3, "300 is not a value of type int8"),
        ("BUFFER b DATA_TYPE int32 DATA\n1.5\nEND", 2, "1.5 is not a value of type int32"),
        ("BUFFER b DATA_TYPE float DATA\n1,5\nEND", 2, "expected a number, found '1,5'"),
        ("\nBUFFER b DATA_TYPE int32 DATA\n1 2", 2, "no END"),
        ("BUFFER b DATA_TYPE vec2<float> DATA 1 2 3 END", 1, "not whole elements of 2"),
        ("BUFFER b DATA_TYPE int64 SIZE 4000000000 FILL 0", 1, "over the limit"),
        ("BUFFER b DATA_TYPE int32 SIZE 1 FILE TEXT absent.txt", 1, "absent.txt: No such file"),
        ("IMAGE i FORMAT R32_UINT DIM_3D WIDTH 1 HEIGHT 1", 1, "needs a DEPTH"),
        (FOUR + FOUR, 2, "b is already declared"),
        (f"{FOUR}EXPECT c IDX 0 EQ 1", 2, "expected a buffer, found 'c'"),
        (f"{FOUR}EXPECT b IDX 1 EQ 2", 2, "IDX counts bytes"),
        (f"{FOUR}EXPECT b IDX 12 EQ 4 5", 2, "b has 16 bytes, not 20"),
        (f"{FOUR}EXPECT b IDX 0 EQ", 2, "expected a value"),
        (f"{FOUR}EXPECT b EQ_BUFFER b extra", 2, "unexpected 'extra'"),
        ("DEVICE_FEATURE shaderInt46", 1, "did you mean shaderInt"),
        ("VIRTUAL_FILE ../up\nEND", 1, "must be relative"),
        ("\nSHADER compute s GLSL\n#version 450", 2, "no END"),
        (
            f"{FOUR}SHADER compute s GLSL\n{INCREMENT.replace('v++', 'w++')}END\n"
            + PIPELINE.format(""),
            5,
            "'w' : undeclared identifier",
        ),
        (
            f"{FOUR}SHADER compute s GLSL\n{INCREMENT}END\n"
            + PIPELINE.format(" DESCRIPTOR_RANGE 20"),
            9,
            "b has 16 bytes",
        ),
        ("[compute shader spirv]\nOpCapability Shader\nOpBogus\n", 3, "OpBogus"),
        ("[test]\nssbo 0 4\nprobe ssbo int 1 0 == 0", 3, "nothing is bound at 1"),
        ("[test]\n\ncompute 1 1 1", 3, "no [compute shader]"),
        ("[test]\n\nclear\ndraw rect 0 0 1 1", 4, "no [vertex shader]"),
        ("[test]\nprobe rect rgb 249 0 2 1 0 0 0", 2, "leaves the framebuffer"),
        ("[test]\ndepthCompareOp VK_COMPARE_OP_LES", 2, "did you mean VK_COMPARE_OP_LESS"),
        ("[vertex data]\n0/R32G32_SFLOAT\n1 2\n3", 4, "expected a value"),
        ("[vertex data]\n0/float/vec5", 2, "expected a column"),
        ("PIPELINE graphics p\nEND", 1, "must ATTACH a vertex shader"),
        (f"{GRAPHICS}END\nRUN p 1 1 1", 6, "expected DRAW_RECT"),
        (f"{GRAPHICS}END\nRUN p DRAW_ARRAY AS LINE_LIST INDEXED", 6, "needs INDEX_DATA"),
        (f"{GRAPHICS}BIND BUFFER b AS depth_stencil\nEND", 5, "not a format for a depth_stencil"),
        (f"{GRAPHICS}BIND BUFFER b AS resolve\nEND", 6, "needs a multisampled color"),
        (
            f"{GRAPHICS}VERTEX_DATA b LOCATION 0\nEND\nRUN p DRAW_ARRAY AS POINT_LIST COUNT 5",
            7,
            "b has 4 vertices, and the draw needs 5",
        ),
        (
            f"{GRAPHICS}BIND BUFFER b AS color LOCATION 0\nEND\n"
            "DERIVE_PIPELINE q FROM p\nFRAMEBUFFER_SIZE 1 1\nEND",
            9,
            "b is already an attachment of size (250, 250)",
        ),
        ("[require]\ndepthstencil R8_UNORM", 2, "not a format for a depth_stencil"),
        ("[test]\nrelative probe rgb 2 0 0 0 0", 2, "from 0 to 1"),
        ("[tests]", 1, "unknown section"),
        ("#!amber".encode("utf-16"), 1, "not UTF-8"),
    ],
    ids=lambda value: value[-30:] if isinstance(value, str) else None,
)
def test_error_names_file_and_line(run, text, line, message):
    with pytest.raises(Failure, match=rf"test.amber:{line}: .*{re.escape(message)}"):
        run(text)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("SHADER miss m GLSL", "rayTracingPipeline"),
        ("[require]\nframebuffer R64G64B64_SINT\n[vertex shader passthrough]", "R64G64B64_SINT"),
        (f"DEVICE_FEATURE Future.thing\n{FOUR}EXPECT b IDX 0 EQ 9", "Future.thing"),
        (f"INSTANCE_EXTENSION VK_EXT_absent\n{FOUR}EXPECT b IDX 0 EQ 9", "VK_EXT_absent"),
        ("[require]\nVK_EXT_absent\n[compute shader]\nnot even GLSL", "VK_EXT_absent"),
        ("[compute shader]\n#version 450\n#extension GL_EXT_future : require", "GL_EXT_future"),
    ],
)
def test_skip_names_what_is_missing(run, text, reason):
    with pytest.raises(Skip, match=f"needs .*{reason}"):
        run(text)

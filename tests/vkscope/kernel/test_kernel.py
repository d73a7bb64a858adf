"""vkscope.Kernel: loading, arguments, constants and refusals."""

import struct

import numpy as np
import pytest

import vkscope
from tests import harness

SCALE = """#version 450
layout(local_size_x = 4) in;
layout(constant_id = 3) const int BIAS = 0;
layout(constant_id = 4) const bool NEGATE = false;
layout(binding = 0) readonly buffer Source { float x[]; };
layout(binding = 1) buffer Unused { float unused[]; };
layout(set = 1, binding = 2) buffer Result { float values[]; } result;
layout(push_constant) uniform Push { float factor; uint count; };
void main() {
    uint i = gl_GlobalInvocationID.x;
    if (i < count) result.values[i] = (NEGATE ? -factor : factor) * x[i] + BIAS;
}
"""
PUSH = {"factor": 2, "count": 3}
DOUBLE = """#version 450
layout(local_size_x = 4) in;
layout(binding = 0) buffer Values { float values[]; };
void main() { values[gl_GlobalInvocationID.x] *= 2; }
"""


@pytest.fixture(scope="module")
def scale():
    return vkscope.Kernel(SCALE)


@pytest.fixture(scope="module")
def double():
    return vkscope.Kernel(DOUBLE)


def floats(*values):
    return np.array(values, np.float32)


def test_a_shaders_unit_test_is_five_lines():
    values = np.arange(8, dtype=np.float32)
    vkscope.Kernel(DOUBLE).dispatch(values, groups=2)
    assert values.tolist() == [0, 2, 4, 6, 8, 10, 12, 14]


@pytest.mark.parametrize("form", ["glsl", "windows", "spv", "bytes", "spvasm", "assembly text"])
def test_every_form_of_a_shader_loads(tmp_path, form):
    binary = harness.compile_glsl(DOUBLE)
    assembly = harness.run("spirv-dis", binary).stdout
    windows = b"\xef\xbb\xbf" + DOUBLE.replace("\n", "\r\n").encode() + b"// caf\xe9\r\n"
    source = {"bytes": binary.read_bytes(), "assembly text": assembly, "spv": binary}.get(form)
    if source is None:
        content = {"glsl": DOUBLE.encode(), "windows": windows, "spvasm": assembly.encode()}[form]
        (tmp_path / "a shader").write_bytes(content)
        source = str(tmp_path / "a shader")
    vkscope.Kernel(source).dispatch(values := floats(1, 2, 3, 4))
    assert values.tolist() == [2, 4, 6, 8]


def test_a_file_includes_its_neighbours_and_sees_macros(tmp_path):
    (tmp_path / "factor.h").write_text("const float FACTOR = BASE + 1;\n")
    include = '#extension GL_GOOGLE_include_directive : require\n#include "factor.h"\nvoid main'
    (tmp_path / "main.comp").write_text(
        DOUBLE.replace("void main", include).replace("= 2;", "= FACTOR;")
    )
    kernel = vkscope.Kernel(tmp_path / "main.comp", defines={"BASE": 4})
    kernel.dispatch(values := floats(1, 2, 3, 4))
    assert (values.tolist(), kernel.shader.name) == ([5, 10, 15, 20], "main.comp")


@pytest.mark.parametrize("key", ["result", "Result", (1, 2)])
def test_arrays_go_by_position_binding_or_name(scale, key):
    out = floats(9, 9, 9, 9)
    scale.dispatch(floats(1, 2, 3, 4), floats(0), bindings={key: out}, push=PUSH)
    assert out.tolist() == [2, 4, 6, 9]
    scale.dispatch(x=floats(5, 6), result=out, push=struct.pack("fI", 3, 2))
    assert out.tolist() == [15, 18, 6, 9]


def test_specialisation_constants_go_by_number_or_name():
    kernel = vkscope.Kernel(SCALE, specialization={3: -1, "NEGATE": True})
    kernel.dispatch(floats(1, 2, 3), result=(out := floats(0, 0, 0)), push=PUSH)
    assert out.tolist() == [-3, -5, -7]


def test_a_strided_array_changes_in_place_and_its_gaps_do_not(double):
    values = np.arange(8, dtype=np.float32).reshape(2, 4)
    double.dispatch(values[:, ::2].T)
    assert values.tolist() == [[0, 1, 4, 3], [8, 5, 12, 7]]


def test_one_array_may_be_two_bindings_and_a_read_only_one_an_input(scale):
    values = floats(1, 0, 2, 0, 3, 0)
    scale.dispatch(values[::2], result=values[::2], push=PUSH)
    scale.dispatch(np.broadcast_to(floats(7), 1), result=values, push=PUSH | {"count": 1})
    assert values.tolist() == [14, 0, 4, 0, 6, 0]


def test_a_shader_never_reaches_past_its_array(double):
    values = floats(1, 1, 1, 1)
    double.dispatch(values[:2], groups=3)
    double.dispatch(values[:0])
    double.dispatch(values, groups=(1, 0))
    assert values.tolist() == [2, 2, 1, 1]


ONES = floats(1, 1, 1, 1)
ONES.flags.writeable = False
SPARE = np.zeros(8, np.float32)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x": np.ones(4)}, "Source holds float32, not float64"),
        ({"x": np.ones(4, np.int32)}, "Source holds float32, not int32"),
        ({"x": np.ones(4, ">f4")}, "cannot be an array of >f4"),
        ({"x": [1.0]}, "needs a NumPy array, not list"),
        ({"x": None}, "no array is given for Source at set 0, binding 0"),
        ({"y": ONES}, "no binding is 'y'"),
        ({"Source": ONES}, "set 0, binding 0 is given twice"),
        (
            {"result": floats(1, 1, 1, 1).view()[::-1].astype(object)},
            "cannot be an array of object",
        ),
        ({"result": ONES}, "wrote to .* whose array is read-only"),
        ({"x": SPARE[:4], "result": SPARE[2:]}, "overlaps"),
        ({"push": None}, r"push needs a dictionary of \['factor', 'count'\]"),
        ({"push": PUSH | {"count": -1}}, "push.count is uint32, and cannot hold -1"),
        ({"push": PUSH | {"count": 1.5}}, "cannot hold 1.5"),
        ({"push": PUSH | {"factor": "2"}}, "cannot hold '2'"),
        ({"push": b"1234"}, "push needs 8 bytes, and has 4"),
        ({"groups": -1}, "groups must be"),
        ({"groups": 4 / 2}, "groups must be"),
        ({"groups": (1, 1, 1, 1)}, "groups must be"),
    ],
)
def test_a_wrong_argument_is_named(scale, change, message):
    with pytest.raises(vkscope.InvalidUsageError, match=message):
        scale.dispatch(**{"x": ONES, "result": floats(0, 0, 0, 0), "push": PUSH} | change)


@pytest.mark.parametrize(
    ("source", "options", "error", "message"),
    [
        (DOUBLE.replace("*= 2", "*= two"), {}, vkscope.CompileError, "kernel.comp:4: 'two'"),
        ("OpCapability Shader\nOpNonsense\n", {}, vkscope.CompileError, "OpNonsense"),
        (b"\0" * 20, {}, vkscope.InvalidShaderError, "not SPIR-V"),
        ("missing.comp", {}, FileNotFoundError, "missing.comp"),
        (DOUBLE, {"entry_point": "other"}, vkscope.InvalidShaderError, 'there is GLCompute "main"'),
        (DOUBLE, {"specialization": {7: 1}}, vkscope.InvalidUsageError, "no specialisation const"),
        (DOUBLE, {"subgroup_size": 5}, vkscope.InvalidUsageError, "must be one of 4, 8"),
        (DOUBLE, {"plugins": [vkscope.Plugin]}, vkscope.InvalidUsageError, "Plugin instances"),
    ],
)
def test_what_cannot_be_loaded_is_named(source, options, error, message):
    with pytest.raises(error, match=message):
        vkscope.Kernel(source, **options)


def test_a_missing_compiler_is_named(monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(vkscope.CompileError, match="install glslang-tools"):
        vkscope.Kernel(DOUBLE)


def test_a_timeout_ends_a_loop_that_does_not():
    kernel = vkscope.Kernel(
        DOUBLE.replace("{ values[", "{ while (values[4] == 0) values["), timeout=0.05
    )
    with pytest.raises(vkscope.DeviceLostError, match="timeout"):
        kernel.dispatch(np.zeros(5, np.float32))


def test_uniform_blocks_descriptor_arrays_addresses_and_the_subgroup_size():
    kernel = vkscope.Kernel(
        """#version 460
        #extension GL_EXT_buffer_reference : require
        #extension GL_KHR_shader_subgroup_basic : require
        layout(buffer_reference) buffer Far { float value; };
        layout(binding = 0) uniform Given { vec3 weights; layout(row_major) mat2 m; float a[2]; };
        layout(binding = 1) buffer Part { float value; } parts[2];
        layout(push_constant) uniform Push { Far far; };
        void main() {
            parts[1].value = parts[0].value + weights.z + m[1][0] + a[1];
            far.value = gl_SubgroupSize;
        }""",
        subgroup_size=8,
    )
    settings = {"weights": (1, 2, 3), "m": [[10, 20], [30, 40]], "a": [100, 200]}
    parts, far = [floats(1000), floats(0)], floats(0)
    kernel.dispatch(settings, parts, push={"far": far})
    assert (parts[1][0], far[0]) == (1233, 8)
    with pytest.raises(vkscope.InvalidUsageError, match="parts needs a list of 2 arrays"):
        kernel.dispatch(settings, parts[:1], push={"far": far})


def test_arrays_are_images():
    kernel = vkscope.Kernel("""#version 450
        layout(local_size_x = 3, local_size_y = 2) in;
        layout(binding = 0) uniform sampler2D photo;
        layout(binding = 1) uniform utexture2DArray layers;
        layout(binding = 2) uniform sampler nearest;
        layout(binding = 3) uniform samplerBuffer row;
        layout(binding = 4, r32f) uniform image2D result;
        void main() {
            ivec2 at = ivec2(gl_GlobalInvocationID);
            float sum = texture(photo, (at + 0.5) / vec2(3, 2)).g + texelFetch(row, at.x).r;
            sum += texelFetch(usampler2DArray(layers, nearest), ivec3(at, 1), 0).r;
            imageStore(result, at, vec4(sum));
        }""")
    photo, result = np.zeros((2, 3, 4), np.uint8), np.zeros((2, 3), np.float32)
    photo[1, 2, 1] = 255
    layers = np.arange(0, 120, 10, np.uint16).reshape(2, 2, 3)
    kernel.dispatch(photo, layers, row=floats(100, 200, 300), result=result)
    assert result.tolist() == [[160, 270, 380], [190, 300, 411]]
    with pytest.raises(vkscope.InvalidUsageError, match="needs 2 axes"):
        kernel.dispatch(photo.ravel(), layers, row=floats(1), result=result)


class Failing(vkscope.Plugin):
    armed, closed = True, 0

    def memory_store(self, memory, address, size, data, invocation):
        if self.armed:
            raise LookupError("mine")

    def close(self):
        self.closed += 1


def test_a_plugins_exception_reaches_the_caller_and_the_kernel_goes_on(capfd):
    plugin = Failing()
    with vkscope.Kernel(DOUBLE, plugins=[plugin]) as kernel:
        with pytest.raises(LookupError, match="mine"):
            kernel.dispatch(floats(1, 2, 3, 4))
        plugin.armed = False
        kernel.dispatch(values := floats(1, 2, 3, 4))
    kernel.close()
    assert (values.tolist(), plugin.closed, capfd.readouterr().err) == ([2, 4, 6, 8], 1, "")


def test_without_plugins_of_its_own_it_has_the_processes():
    program = f"import vkscope, numpy; vkscope.Kernel({DOUBLE!r}).dispatch(numpy.ones(4, 'f4'))"
    printed = harness.run_python(program, VKSCOPE_PLUGINS=harness.EXAMPLES / "opcode_histogram.py")
    assert "4 OpFMul\n" in printed.stdout

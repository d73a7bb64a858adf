"""The modules that get damaged: small, so that a case is cheap, and unlike one another."""

import functools
from dataclasses import dataclass

from tests import harness
from tests.fuzz.mutation import Words
from vkscope.cts_subset.cases.matrices import MatrixShader
from vkscope.cts_subset.harness.shaders import compile_glsl, optimize
from vkscope.runtime.compiler.ir.stages import Stage

_EXTENSIONS = """EXT_buffer_reference EXT_debug_printf EXT_nonuniform_qualifier
    EXT_shader_explicit_arithmetic_types EXT_shader_atomic_float EXT_shared_memory_block
    KHR_memory_scope_semantics KHR_shader_subgroup_arithmetic KHR_shader_subgroup_ballot
    KHR_shader_subgroup_clustered KHR_shader_subgroup_quad KHR_shader_subgroup_shuffle"""
_HEAD = "#version 460\n" + "".join(f"#extension GL_{x} : enable\n" for x in _EXTENSIONS.split())
_COMPUTE = "layout(local_size_x = 6) in;\n#define I gl_LocalInvocationIndex\n"
_WORDS = "layout(binding = 0) buffer W { uint w[]; };"
_FLOATS = "layout(binding = 0) buffer F { vec4 f[]; };"

_GLSL = {
    "branches": _WORDS
    + "void main() { uint x = w[I]; if (x > 2u) x *= I; else if (I == 1u) return; w[x] = x / I; }",
    "loops": _WORDS
    + """void main() { uint s = 1u; for (uint n = 0u; n < I; n++) {
        if (w[n] == 2u) continue; s += w[n]; if (s > 9u) break; } w[I] = s; }""",
    "switch": _WORDS
    + """void main() { uint x = I; switch (w[x]) { case 1u: x++; case 4u: x <<= x; break;
        case 2u: return; default: x = w[9]; } w[I] = x; }""",
    "calls": _WORDS
    + """uint f(inout uint a) { if (a > 3u) return a; a++; return 7u; }
        void main() { uint x = I; w[f(x)] = f(x); }""",
    "arrays": _WORDS
    + """layout(constant_id = 0) const uint N = 2u; const uint T[3] = uint[](3u, 1u, 99u);
        void main() { uint a[N + 1u]; for (int n = 0; n < 3; n++) a[n] = T[I]; w[I] = a[w[I]]; }""",
    "shared": _WORDS
    + """shared uint t[6];
        void main() { t[I] = w[I]; barrier(); w[I] = atomicAdd(t[5u - I], 1u); }""",
    "shared blocks": _WORDS
    + """shared A { uint a[4]; }; shared B { uint16_t b[8]; };
        void main() { a[I] = I; barrier(); w[I] = b[I]; }""",
    "locks": """layout(binding = 0) coherent buffer W { uint w[]; }; void main() {
        uint old; do { old = w[0]; } while (atomicCompSwap(w[0], old, old + I) != old);
        atomicStore(w[I], 1u, gl_ScopeDevice, gl_StorageSemanticsBuffer, gl_SemanticsRelease); }""",
    "memory model": """#pragma use_vulkan_memory_model
        layout(binding = 0) devicecoherent buffer W { uint w[]; }; void main() { w[I] = w[0];
        memoryBarrier(gl_ScopeDevice, gl_StorageSemanticsBuffer, gl_SemanticsRelease); }""",
    "structures": """struct S { vec2 v; uint8_t k; double d[2]; };
        layout(binding = 0) buffer A { S s[]; };
        void main() { S x = s[I]; x.d[I] += double(s.length()); s[I + 1u] = x; }""",
    "matrices": _FLOATS
    + """layout(binding = 1) uniform U { layout(row_major) mat2 m; };
        void main() { f[I].zy = inverse(m) * f[I].xy * transpose(m)[I]; }""",
    "functions": _FLOATS
    + """void main() { int e; vec2 v = frexp(f[I].x, e) * normalize(f[0].xy);
        f[I].x = ldexp(pow(v.x, v.y), e) + float(packHalf2x16(v)); }""",
    "bits": _WORDS
    + """layout(push_constant) uniform P { f16vec2 h; int s; }; void main() { uint c;
        w[I] = uaddCarry(bitfieldExtract(I, s, 3), uint(h[I]), c) + uint(int64_t(s) % c); }""",
    "subgroups": _WORDS
    + """void main() { w[I] = subgroupClusteredAdd(I, 2) + subgroupShuffle(I, w[I])
        + subgroupBallotBitCount(subgroupBallot(I > 1u)) + subgroupQuadSwapDiagonal(I); }""",
    "descriptors": """layout(binding = 0) buffer B { float x[]; } b[2];
        void main() { atomicAdd(b[nonuniformEXT(I)].x[I], b[1].x[2]); }""",
    "addresses": """layout(buffer_reference) buffer Far;
        layout(buffer_reference) buffer Far { uint w[4]; Far next; };
        layout(push_constant) uniform P { Far far; };
        void main() { far.w[I] = far.next.w[0]; Far(uint64_t(far) + 4u).w[I] = I; }""",
    "storage image": """layout(binding = 0, r32ui) uniform uimage2D m; void main() {
        imageStore(m, imageSize(m) - int(I), imageLoad(m, ivec2(I)));
        imageAtomicAdd(m, ivec2(I), I); }""",
    "sampled image": _FLOATS
    + """layout(binding = 1) uniform sampler2D s; void main() {
        f[I] = textureLod(s, f[I].xy, 1.0) + texelFetchOffset(s, ivec2(I), 0, ivec2(1)); }""",
    "printf": 'void main() { if (I == 5u) debugPrintfEXT("%u %1.2v2f", I, vec2(I)); }',
}
_DRAWING = {
    Stage.VERTEX: """layout(location = 0) in vec4 p; layout(location = 1) out vec2 v[2];
        void main() { gl_Position = p; v[gl_VertexIndex] = p.xy; gl_ClipDistance[0] = p.z; }""",
    Stage.FRAGMENT: """layout(location = 1) in vec2 v; layout(location = 0) out vec4 c;
        layout(binding = 0) uniform sampler2D s;
        void main() { if (v.x < 0.0) discard; c = texture(s, dFdx(v)) * gl_FragCoord; }""",
}
_WITH_PHIS = ("branches", "loops", "switch", "calls", "locks")

# No GLSL makes variable pointers.
_POINTERS = """
    OpCapability Shader OpCapability VariablePointers OpMemoryModel Logical GLSL450
    OpEntryPoint GLCompute %main "main" %a %b OpExecutionMode %main LocalSize 2 1 1
    OpDecorate %a DescriptorSet 0 OpDecorate %a Binding 0 OpDecorate %b DescriptorSet 0
    OpDecorate %b Binding 1 OpDecorate %block Block OpMemberDecorate %block 0 Offset 0
    OpDecorate %words ArrayStride 4 OpDecorate %to_word ArrayStride 4
    %void = OpTypeVoid %procedure = OpTypeFunction %void %bool = OpTypeBool %uint = OpTypeInt 32 0
    %zero = OpConstant %uint 0 %one = OpConstant %uint 1 %words = OpTypeRuntimeArray %uint
    %block = OpTypeStruct %words %to_block = OpTypePointer StorageBuffer %block
    %to_word = OpTypePointer StorageBuffer %uint %null = OpConstantNull %to_word
    %a = OpVariable %to_block StorageBuffer %b = OpVariable %to_block StorageBuffer
    %unknown = OpUndef %uint
    %main = OpFunction %void None %procedure %entry = OpLabel
    %p = OpAccessChain %to_word %a %zero %one %q = OpAccessChain %to_word %b %zero %zero
    %x = OpLoad %uint %p %is = OpIEqual %bool %x %one %r = OpSelect %to_word %is %p %q
    %s = OpPtrAccessChain %to_word %r %x %same = OpPtrEqual %bool %s %null
    %d = OpPtrDiff %uint %s %r %y = OpSelect %uint %same %unknown %d
    OpStore %s %y OpCopyMemory %q %r OpReturn OpFunctionEnd
"""


@dataclass(frozen=True)
class Seed:
    name: str
    code: bytes
    stage: Stage = Stage.COMPUTE

    @functools.cached_property
    def words(self):
        return Words(self.code)


def _compiled(source, *options, **more):
    return compile_glsl(_HEAD + source, "vulkan1.3", *options, **more)


def _cooperative_matrices():
    shader = MatrixShader(32)
    shader.buffer("data", "u32")
    shader.shared("tile", "v4u32", 64)
    a, b, c = (shader.matrix("bf16", 16, 16, use) for use in range(3))
    left, right = shader.load(a, shader.at("data"), 0, 8), shader.load(b, shader.at("tile"), 0, 2)
    total = shader.emit(c, "OpCooperativeMatrixMulAddKHR", left, right, f"%null_{c}")
    shader.store(total, shader.at("data"), 1, "%subgroup")
    return shader.assemble()


def _matrices_with_strides(kind, total_kind, flags):
    """The stride comes from memory, and the product is worked on."""
    shader = MatrixShader(32)
    shader.buffer("data", "u32")
    a, b = (shader.matrix(kind, 8, 8, use) for use in range(2))
    c, start = shader.matrix(total_kind, 8, 8, 2), shader.at("data")
    stride = shader.read("u32", shader.at("data", "%u32_3"))
    left, right = shader.load(a, start, 1, stride), shader.load(b, start, 0, 2)
    product = shader.emit(
        c, "OpCooperativeMatrixMulAddKHR", left, right, shader.load(c, start, 0, stride), flags
    )
    part = shader.emit(total_kind, "OpCompositeExtract", product, "0")
    scaled = shader.emit(c, "OpMatrixTimesScalar", product, part)
    shader.store(shader.emit(c, "OpCompositeInsert", part, scaled, "0"), start, 1, stride)
    return shader.assemble()


@functools.cache
def matrices():
    codes = {
        "bfloat16": _cooperative_matrices(),
        "halves": _matrices_with_strides("f16", "f32", ""),
        "saturated bytes": _matrices_with_strides("s8", "s32", "!31"),
    }
    return [Seed(f"cooperative matrices of {name}", code) for name, code in codes.items()]


@functools.cache
def modules():
    compute = {name: _compiled(_COMPUTE + source, "-g0") for name, source in _GLSL.items()}
    compute |= {f"{name} with phis": optimize(compute[name], "-O") for name in _WITH_PHIS}
    compute["lines"] = _compiled(_COMPUTE + _GLSL["shared"], "-g")
    compute["debug information"] = _compiled(_COMPUTE + _GLSL["calls"], "-gV")
    compute["variable pointers"] = harness.assemble(_POINTERS).read_bytes()
    drawing = [
        Seed(str(stage), _compiled(source, "-g0", stage=str(stage)[:4]), stage)
        for stage, source in _DRAWING.items()
    ]
    return [Seed(name, code) for name, code in compute.items()] + matrices() + drawing

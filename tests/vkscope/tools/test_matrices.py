"""Cooperative matrices and bfloat16 in each tool. The verdicts are model-labelled."""

import sys

import numpy as np
import pytest

import vkscope
from tests import harness
from tests.vkscope.tools.debug.conftest import debug  # noqa: F401
from tests.vkscope.tools.profile.conftest import profile  # noqa: F401
from vkscope.cts_subset.cases.matrices import (
    ACCUMULATOR,
    COLUMN_MAJOR,
    ROW_MAJOR,
    SUBGROUP,
    WORKGROUP,
    A,
    B,
    MatrixShader,
)
from vkscope.cts_subset.harness import Device, Instance, run

SIDE, ELEMENTS = 16, 256
RACE, BOUNDS, UNINITIALIZED = "data-race", "out-of-bounds", "uninitialized"
ANY_INVOCATION = "any invocation of the subgroup may access"


class Scene(MatrixShader):
    """`given` is the matrix in `data`, `tile` is shared, and `%lane` is the local index."""

    def __init__(self, subgroups=1, tile="f16"):
        super().__init__(32, subgroups)
        self.buffer("data", "f16")
        self.buffer("out", "f16")
        self.shared("tile", tile, ELEMENTS)
        self.add("%lane = OpLoad %u32 %LocalInvocationIndex")
        self.of = self.matrix("f16", SIDE, SIDE, A)
        self.given = self.get("data")

    def get(self, name, layout=ROW_MAJOR, stride=SIDE, start="%u32_0", use=A):
        return self.load(self.matrix("f16", SIDE, SIDE, use), self.at(name, start), layout, stride)

    def put(self, value, name, layout=ROW_MAJOR, stride=SIDE):
        self.store(value, self.at(name), layout, stride)

    def open_branch(self, condition):
        self.add(f"""
            OpSelectionMerge %after None
            OpBranchConditional {condition} %inside %after
            %inside = OpLabel
        """)

    def close_branch(self):
        self.add("OpBranch %after\n%after = OpLabel")


def findings(scene, size=ELEMENTS):
    checker = vkscope.Checker()
    data, out = np.ones(size, np.float16), np.zeros(ELEMENTS, np.float16)
    vkscope.Kernel(scene.assemble(), plugins=[checker]).dispatch(data, out)
    return [(each.kind, f"{each.message}; {each.advice}") for each in checker.findings]


# In each, invocation 0 alone makes the plain access, to the element that it holds here.
def plain_load(scene, name):
    scene.open_branch(scene.emit("bool", "OpIEqual %lane %u32_0"))
    scene.write(scene.read("f16", scene.at(name)), scene.at("data", "%u32_256"))
    scene.close_branch()


def plain_store(scene, name):
    scene.open_branch(scene.emit("bool", "OpIEqual %lane %u32_0"))
    scene.write("%null_f16", scene.at(name))
    scene.close_branch()


def matrix_load(scene, name):
    scene.get(name)


def matrix_store(scene, name):
    scene.put(scene.given, name)


@pytest.mark.parametrize("exactly", [False, True], ids=["by stamps", "by the model"])
@pytest.mark.parametrize("memory", ["tile", "out"])
@pytest.mark.parametrize(
    ("first", "second", "needs_barrier"),
    [
        (matrix_store, plain_load, True),
        (matrix_store, plain_store, True),
        (matrix_store, matrix_load, True),
        (plain_store, matrix_load, True),
        (plain_load, matrix_store, True),
        (matrix_load, plain_store, True),
        (matrix_load, matrix_store, False),
        (matrix_store, matrix_store, False),
    ],
)
def test_no_invocation_can_count_on_holding_an_element(
    first, second, needs_barrier, memory, exactly
):
    def verdict(scope):
        scene = Scene()
        scene.put(scene.given, memory)
        scene.barrier()
        if exactly:  # A release is beyond the stamps, and this race sends the shader on.
            scene.shared("flag", "u32", 1)
            scene.emit("u32", "OpAtomicIAdd", scene.at("flag"), "%u32_2 %u32_260 %u32_1")
            scene.write("%lane", scene.at("flag"))
        first(scene, memory)
        if scope:
            scene.barrier(scope)
        second(scene, memory)
        return [each for each in findings(scene, ELEMENTS + 1) if "flag" not in each[1]]

    unordered = verdict(None)
    assert [kind for kind, _ in unordered] == [RACE] * needs_barrier
    assert all(ANY_INVOCATION in text for _, text in unordered)
    if needs_barrier:
        assert verdict(SUBGROUP) == []


@pytest.mark.parametrize(("scope", "kinds"), [(SUBGROUP, [RACE]), (WORKGROUP, [])])
def test_another_subgroups_matrix_needs_a_workgroup_barrier(scope, kinds):
    scene = Scene(subgroups=2)
    scene.open_branch(scene.emit("bool", "OpIEqual %subgroup %u32_0"))
    scene.put(scene.given, "tile")
    scene.close_branch()
    scene.barrier(scope)
    scene.get("tile")
    assert [kind for kind, _ in findings(scene)] == kinds


@pytest.mark.parametrize("layout", [ROW_MAJOR, COLUMN_MAJOR])
def test_the_last_element_is_held_to_its_range_or_variable(layout):
    scene = Scene()
    scene.put(scene.get("data", layout, stride=24), "out")
    assert findings(scene, 15 * 24 + SIDE) == []
    assert [kind for kind, _ in findings(scene, 15 * 24 + SIDE - 1)] == [BOUNDS]
    scene.store(scene.given, scene.at("tile", "%u32_8"), layout, SIDE)
    assert [kind for kind, _ in findings(scene, 15 * 24 + SIDE)] == [BOUNDS]


def load_past_the_end(*features):
    scene = Scene()
    scene.put(scene.given, "out")
    robust = "robustBufferAccess", "robustBufferAccess2", *features
    with Instance() as instance, Device(instance, *scene.requirements, *robust) as device:
        run(device, scene.assemble(), np.ones(8, np.float16), np.ones(ELEMENTS, np.float16))


@pytest.mark.parametrize("features", [(), ("cooperativeMatrixRobustBufferAccess",)])
def test_robustness_covers_a_matrix_only_with_its_own_feature(features):
    program = harness.python_command(load_past_the_end, *features)
    done = harness.run(sys.executable, "-m", "vkscope", "check", "--", *program, check=False)
    assert done.returncode == (0 if features else 1), done.stderr
    assert ("out-of-bounds read" in done.stderr) == (not features)


@pytest.mark.parametrize("use", [A, B])
@pytest.mark.parametrize(("line", "kinds"), [(3, []), (8, [UNINITIALIZED])])
def test_an_unwritten_line_spoils_only_its_own_row_or_column(use, line, kinds):
    """Of the shared factor's lines, only the first 8 are written."""
    scene = Scene(tile="v4u32")
    scene.shared("results", "f16", ELEMENTS)
    scene.write("%null_v4u32", scene.at("tile", "%lane"))
    scene.barrier()
    factors = {each: scene.get("data", use=each) for each in (A, B)}
    layout = ROW_MAJOR if use == A else COLUMN_MAJOR
    factors[use] = scene.get("tile", layout, stride=4, use=use)
    of = scene.matrix("f16", SIDE, SIDE, ACCUMULATOR)
    total = scene.emit(of, "OpCooperativeMatrixMulAddKHR", factors[A], factors[B], f"%null_{of}")
    scene.put(total, "results", layout)
    scene.barrier()
    element = scene.read("f16", scene.at("results", f"%u32_{line * SIDE + 12}"))
    scene.write(element, scene.at("out", "%lane"))
    assert [kind for kind, _ in findings(scene)] == kinds


def test_a_whole_subgroup_must_give_one_aligned_pointer_and_stride():
    parted, unequal, odd_start, odd_stride = (Scene() for _ in range(4))
    odd_start.get("data", start="%u32_4")
    odd_stride.get("data", stride=20)
    parted.open_branch(parted.emit("bool", "OpULessThan %lane %u32_16"))
    parted.get("data")
    parted.close_branch()
    unequal.get("data", start="%lane")
    for scene, message in (
        (parted, "only part of a subgroup"),
        (unequal, "different addresses"),
        (odd_start, "misaligned"),
        (odd_stride, "misaligned"),
    ):
        ((kind, text),) = findings(scene, 2 * ELEMENTS)
        assert kind == "undefined-result" and message in text


def transposing():
    scene = Scene()
    scene.put(scene.given, "out", COLUMN_MAJOR)
    return scene.assemble()


def test_a_plugin_sees_every_byte_once():
    class Watcher(vkscope.Plugin):
        loaded, stored = 0, {}

        def memory_load(self, memory, address, size, invocation):
            self.loaded += size if memory.scope == "device" else 0

        def memory_store(self, memory, address, size, data, invocation):
            self.stored[address] = data

    watcher, data = Watcher(), np.arange(ELEMENTS, dtype=np.float16).reshape(SIDE, SIDE)
    vkscope.Kernel(transposing(), plugins=[watcher]).dispatch(data, np.zeros_like(data))
    assert watcher.loaded == data.nbytes
    assert b"".join(x for _, x in sorted(watcher.stored.items())) == data.T.tobytes()


def test_the_profile_counts_each_matrix_once(profile):  # noqa: F811
    arrays = [np.zeros(ELEMENTS, np.float16) for _ in range(2)]
    (kernel,) = profile(transposing(), arrays=arrays)["kernels"]
    assert [kernel["counts"][f"storage_{x}_bytes"] for x in ("load", "store")] == [512, 512]
    assert kernel["counts"]["sectors"] == 2 * 512 // 32


def test_instructions_show_their_matrices():
    instructions = vkscope.Kernel(transposing()).shader.instructions
    load, store = (each for each in instructions if "Cooperative" in each.opname)
    assert (load.category, store.category, store.float_width) == ("load", "store", 16)
    assert "coopmat<float16, 16x16, A>" in load.disassembly
    assert load.coherence[0].scope is vkscope.Scope.WORKGROUP


def scaling():
    """Sets its buffer's bfloat16 to a specialisation constant and a push constant."""
    shader = MatrixShader(32)
    shader.buffer("out", "bf16")
    shader.add("""
        %special = OpSpecConstant %bf16 !49184
        OpDecorate %special SpecId 0
        OpName %out "out"
        %Push = OpTypeStruct %bf16
        OpDecorate %Push Block
        OpMemberDecorate %Push 0 Offset 0
        OpMemberName %Push 0 "pushed"
        %push = OpVariable %PushConstant_Push PushConstant
        %member = OpAccessChain %PushConstant_bf16 %push %u32_0
    """)
    shader.write("%special", shader.at("out"))
    shader.write(shader.emit("bf16", "OpLoad %member"), shader.at("out", "%u32_1"))
    return shader.assemble()


def test_a_kernel_takes_numbers_for_bfloat16_constants():
    out = np.zeros(2, np.uint16)
    vkscope.Kernel(scaling(), specialization={0: 1.5}).dispatch(out, push={"pushed": 259})
    assert out.tolist() == [0x3FC0, 0x4382]  # 259 is halfway between 258 and 260


def test_the_debugger_shows_bfloat16_as_numbers(debug):  # noqa: F811
    shader = MatrixShader(32)
    shader.buffer("data", "u32")
    shader.add(f"""
        %held = OpVariable %Function_{(of := shader.matrix("bf16", SIDE, SIDE, A))} Function
        OpName %held "held"
        %number = OpConstant %bf16 !49184
        %filled = OpCompositeConstruct %{of} %number
        OpStore %held %filled
    """)
    shader.barrier()
    shader.write("%u32_1", shader.at("data"))
    commands = "start", "stepi 3", "print held", "print held[1] * 2"
    *_, whole, doubled = debug(*commands, shader=shader.assemble(), groups=1, bindings=(0,))
    assert whole == ["held = {" + ", ".join(["-2.5"] * 8) + "}"]
    assert doubled == ["held[1] * 2 = -5.0"]

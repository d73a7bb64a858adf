"""Inserted calls: each kind of argument, and what a call may change."""

import sys

import numpy as np
import pytest

import vkscope
from tests import harness
from tests.runtime import shaders
from tests.runtime.observation.tools import WORDS, both_ways, find, kernel, plugin, words
from vkscope import Argument, DefinednessOf, ValueOf, ValuesOf

ODD = f"{WORDS} void main() {{ if (id % 2 == 1) words[id] = id * 10; }}"
LOOP = f"""{WORDS}
void main() {{
    uint sum = 0;
    for (uint n = 0; n < id; n++) sum += n * 100;
    words[id] = sum;
}}"""


def calls(source, choose, *arrays, size=4, optimize=None, **options):
    """The arguments of each call. `choose` gives an instruction and what to ask for after it."""
    seen = []

    def instrument(shader):
        instruction, *arguments = choose(shader)
        instruction.insert_after(lambda *given: seen.append(given), *arguments)

    kernel(source, size, optimize, instrument=instrument).dispatch(*arrays, **options)
    return seen


@both_ways
def test_each_kind_of_argument_arrives_for_the_active_lanes(optimize):
    host = object()

    def choose(shader):
        (multiply,) = find(shader, "OpIMul")
        ids = ValueOf(multiply.result_id), ValuesOf([*multiply.sources, multiply.block.label])
        return multiply, 7, host, *ids, *(x for x in Argument if x is not Argument.SHARED_MEMORY)

    (given,) = calls(ODD, choose, words(*[0] * 12), size=6, groups=2, optimize=optimize)
    immediate, same, product, factors, lanes, mask, global_id, local_id, workgroup_id, subgroup = (
        given
    )
    assert (immediate, same, lanes.count, product.flags.writeable) == (7, host, 6, False)
    assert product.tolist() == [10, 30, 50, 70, 90, 110]
    assert [each.tolist() for each in factors.values()] == [[1, 3, 5, 7, 9, 11], [10] * 6]
    assert mask.tolist() == [[False, True] * 3] * 2
    assert global_id.tolist() == [[x, 0, 0] for x in (1, 3, 5, 7, 9, 11)]
    assert local_id.tolist() == [[1, 0, 0], [3, 0, 0], [5, 0, 0]] * 2
    assert workgroup_id.tolist() == [[0, 0, 0]] * 3 + [[1, 0, 0]] * 3
    assert subgroup.tolist() == [0, 0, 1] * 2


@pytest.mark.parametrize("groups", [(1, 1, 1), (1, 3, 1), (2, 3, 4)])
def test_global_ids_are_the_shaders_own(groups):
    source = "layout(local_size_z = 3) in; void main() { uvec3 own = gl_GlobalInvocationID; }"

    def choose(shader):
        (load,) = find(shader, "OpLoad")
        return load, ValueOf(load.result_id), Argument.GLOBAL_ID

    ((own, told),) = calls(source, choose, size=2, groups=groups)
    assert len(np.unique(own, axis=0)) == 6 * np.prod(groups)
    assert np.array_equal(own, told)


@both_ways
def test_a_profile_slot_starts_each_dispatch_at_zero(optimize):
    slot, totals = vkscope.ProfileSlot(4), []

    def instrument(shader):
        def count(counts, ids):
            np.add.at(counts, ids[:, 0], 1)

        find(shader, "OpIMul")[0].insert_before(count, slot, Argument.LOCAL_ID)

    def complete(dispatch):
        totals.append(dispatch.profile[slot].tolist())

    run = kernel(LOOP, optimize=optimize, instrument=instrument, dispatch_complete=complete)
    run.dispatch(words(0), groups=2)
    run.dispatch(words(0))
    assert totals == [[4, 6, 8, 10], [0, 1, 2, 3]]


@both_ways
def test_shared_memory_is_each_workgroups_own(optimize):
    source = "shared uint pad, tile[2]; void main() { pad = 1; tile[id % 2] = id + 5; barrier(); }"
    seen = []

    def instrument(shader):
        (tile,) = [each for each in shader.symbols.values() if each.name == "tile"]

        def read(memories):
            seen.extend(tile.type.unpack(x.read(tile.address, 8)).tolist() for x in memories)

        find(shader, "OpControlBarrier")[0].insert_after(read, Argument.SHARED_MEMORY)

    kernel(source, 2, optimize, instrument=instrument).dispatch(groups=2)
    assert seen == [[5, 6], [7, 8]]


@both_ways
@pytest.mark.parametrize(
    ("replace", "expected"),
    [
        (lambda values: values + 1, [0, 1, 102, 303]),
        (lambda values: 5, [0, 5, 10, 15]),
        (lambda values: None, [0, 0, 100, 300]),
    ],
)
def test_a_returned_value_replaces_the_result_in_a_loop(optimize, replace, expected):
    def instrument(shader):
        (multiply,) = find(shader, "OpIMul")
        multiply.insert_after(replace, ValueOf(multiply.result_id))

    kernel(LOOP, optimize=optimize, instrument=instrument).dispatch(out := words(9, 9, 9, 9))
    assert out.tolist() == expected


@both_ways
@pytest.mark.parametrize("is_away", [False, True])
@pytest.mark.parametrize(("change", "expected"), [(0, 2050), (-1024, 1025)])
def test_a_chain_of_fma_on_halves_is_rounded_once_unless_a_call_changes_it(
    optimize, is_away, change, expected
):
    source = f"""#extension GL_EXT_shader_explicit_arithmetic_types : require
        {WORDS}
        void main() {{
            words[id] = uint(fma(1.hf, 1.hf, fma(1.hf, 1.hf, float16_t(words[id]))));
        }}"""

    def instrument(shader):
        def add(values):
            values += change

        inner, outer = (each for each in shader.instructions if "Fma" in each.disassembly)
        insert = outer.insert_before if is_away else inner.insert_after
        insert(add, ValueOf(inner.result_id, writable=True))

    kernel(source, 1, optimize, instrument=instrument).dispatch(out := words(2048))
    assert out[0] == expected  # 2049 lies between two halves


@both_ways
def test_a_replaced_condition_steers_the_branch_and_a_calls_result_can_be_replaced(optimize):
    source = f"""{WORDS} uvec2 f() {{ return uvec2(1); }}
        void main() {{ if (id == 9) words[id] = f().y; }}"""

    def instrument(shader):
        find(shader, "OpIEqual")[0].insert_after(lambda ids: ids[:, 0] > 1, Argument.GLOBAL_ID)
        find(shader, "OpFunctionCall")[0].insert_after(lambda: [[3, 4], [5, 6]])

    kernel(source, optimize=optimize, instrument=instrument).dispatch(out := words(0, 0, 0, 0))
    assert out.tolist() == [0, 0, 4, 6]


@both_ways
def test_a_change_to_an_earlier_result_lasts_beyond_its_loop_and_branch(optimize):
    """The sum's left operand is computed before the call, and used after it."""
    source = f"""{WORDS}
        void spin() {{}}
        void main() {{ words[id] = id * 100 + (id > 1 ? (spin(), 1) : 2); }}"""

    def instrument(shader):
        def bump(values):
            values[product] += 50

        product = find(shader, "OpIMul")[0].result_id
        find(shader, "OpFunctionCall")[0].insert_before(bump, ValuesOf([product], writable=True))

    kernel(source, optimize=optimize, instrument=instrument).dispatch(out := words(0, 0, 0, 0))
    assert out.tolist() == [2, 102, 251, 351]


@both_ways
def test_a_value_from_before_a_loop_can_be_changed_on_each_pass(optimize):
    body = """
        %10 = OpLoad %uint %word
        OpBranch %head
        %head = OpLabel
        %n = OpPhi %uint %zero %entry %11 %head
        %11 = OpIAdd %uint %n %one
        %more = OpULessThan %bool %11 %three
        OpLoopMerge %done %head None
        OpBranchConditional %more %head %done
        %done = OpLabel
        OpStore %word %10"""

    def instrument(shader):
        def double(values):
            values *= 2

        loaded = ValueOf(find(shader, "OpLoad")[0].result_id, writable=True)
        find(shader, "OpIAdd")[0].insert_before(double, loaded)

    code = shaders.module(body, "%three = OpConstant %uint 3")
    run = vkscope.Kernel(code, plugins=[plugin(instrument=instrument)], optimize=optimize)
    run.dispatch(word := words(5))
    assert word[0] == 40


def first_access(name, **facts):
    return lambda shader: (found := find(shader, name, **facts)[0], *found.addresses)


@both_ways
def test_each_descriptor_of_an_array_gets_a_call_and_a_dead_load_is_seen(optimize):
    source = """layout(binding = 0) buffer B { uint w[]; } b[2];
        void main() { uint dead = b[nonuniformEXT(id % 3)].w[id]; }"""
    arrays = [words(0, 0, 0), words(0, 0)]
    seen = calls(source, first_access("OpLoad", segment="storage"), arrays, optimize=optimize)
    assert [
        (x.element, x.memory and x.memory.name, x.offsets.tolist(), x.in_bounds.tolist())
        for (x,) in seen
    ] == [(0, "b[0]", [0, 12], [True, False]), (1, "b[1]", [4], [True]), (2, None, [8], [False])]
    (access,) = seen[0]
    assert (access.kind, access.symbol.name, access.size, access.limit) == ("load", "b", 4, 12)
    assert access.addresses.tolist() == [access.memory.base, access.memory.base + 12]


@both_ways
def test_an_index_comes_with_its_bound(optimize):
    source = "shared uint grid[2][3]; void main() { grid[0][int(id) * 2 - 1] = 1; }"
    ((access,),) = calls(source, first_access("OpStore"), size=3, optimize=optimize)
    assert [(x.values.tolist(), x.length) for x in access.indices] == [([-1, 1, 3], 3)]
    assert access.in_bounds.tolist() == [False, True, True]


@both_ways
def test_a_device_address_is_resolved_to_its_allocation(optimize):
    source = """layout(buffer_reference) buffer Far { uint w[]; };
        layout(push_constant) uniform Push { Far far[2]; };
        void main() { far[id / 2].w[id] = 1; }"""
    push = {"far": [words(0, 0), words(0, 0, 0)]}
    seen = calls(source, first_access("OpStore"), push=push, optimize=optimize)
    assert [
        (x.symbol, x.memory.name, x.offsets.tolist(), x.in_bounds.tolist()) for (x,) in seen
    ] == [
        (None, "push.far[0]", [0, 4], [True, True]),
        (None, "push.far[1]", [8, 12], [True, False]),
    ]


@both_ways
@pytest.mark.parametrize(
    ("statement", "name", "kind"),
    [
        ("imageStore(picture, ivec2(id, 1), uvec4(1))", "OpImageWrite", "store"),
        ("imageLoad(picture, ivec2(id, 1))", "OpImageRead", "load"),
        ("imageAtomicAdd(picture, ivec2(id, 1), 1)", "OpAtomicIAdd", "atomic"),
    ],
)
def test_a_texel_has_coordinates_and_an_address(optimize, statement, name, kind):
    source = f"layout(binding = 0, r32ui) uniform uimage2D picture; void main() {{ {statement}; }}"
    ((access,),) = calls(source, first_access(name), np.zeros((2, 3), "u4"), optimize=optimize)
    assert (access.kind, access.segment, access.size) == (kind, "image", 4)
    assert access.coordinates.tolist() == [[0, 1], [1, 1], [2, 1], [3, 1]]
    assert access.in_bounds.tolist() == [True, True, True, False]
    assert access.offsets[:3].tolist() == [12, 16, 20]


@both_ways
def test_tags_name_the_origin_of_an_undefined_value(optimize):
    source = f"""{WORDS} void main() {{
        uint maybe;
        if (id < 2) maybe = 1;
        words[id] = maybe;
        words[id] = maybe + 1;
        words[id] = 8 / (id - 1);
        words[id] = id;
    }}"""
    tags, origins = [], []

    def instrument(shader):
        divisions = find(shader, "OpUDiv")
        shader.watch_undefined_results(divisions)
        origins.extend(2 * x.result_id for x in (*find(shader, "OpVariable"), *divisions))
        for store in find(shader, "OpStore", segment="storage"):
            store.insert_before(tags.append, DefinednessOf(store.sources[1]))

    kernel(source, optimize=optimize, instrument=instrument).dispatch(words(0, 0, 0, 0))
    maybe, division = origins
    assert [None if each is None else each[:, 0].tolist() for each in tags] == [
        [0, 0, maybe, maybe],
        [0, 0, maybe + 1, maybe + 1],
        [0, division + 1, 0, 0],
        None,
    ]


@both_ways
def test_a_tools_own_tag_follows_a_value_through_shared_memory(optimize):
    source = f"""{WORDS} shared uint tile[4];
        void main() {{ tile[id] = words[id]; barrier(); words[id] = tile[3 - id]; }}"""
    seen = []

    def instrument(shader):
        def taint(tags):
            tags[0] = 1 << 30

        (load,), (store,) = (find(shader, x, segment="storage") for x in ("OpLoad", "OpStore"))
        load.insert_after(taint, DefinednessOf(load.result_id, writable=True))
        store.insert_before(seen.append, DefinednessOf(store.sources[1]))

    kernel(source, optimize=optimize, instrument=instrument).dispatch(out := words(1, 2, 3, 4))
    assert (seen[0][:, 0].tolist(), out.tolist()) == ([0, 0, 0, 1 << 30], [4, 3, 2, 1])


@pytest.mark.parametrize(
    ("insert", "error", "message"),
    [
        (lambda x: x[-1].insert_after(print), ValueError, "nothing comes after OpReturn"),
        (lambda x: x[0].insert_before("print"), TypeError, "not callable"),
        (lambda x: x[0].insert_before(print, ValueOf(9999)), ValueError, "%9999 is not a constant"),
        (lambda x: x[0].insert_after(print, ValueOf(x[0].result_id)), TypeError, "not data"),
        (
            lambda x: x[1].insert_after(print, vkscope.AddressOf(x[1].result_id)),
            TypeError,
            "no address",
        ),
        (lambda x: x[1].insert_after(lambda: [1, 2, 3]), ValueError, "shape"),
    ],
)
def test_a_bad_insertion_is_refused(insert, error, message):
    with pytest.raises(error, match=message):
        kernel(ODD, instrument=lambda shader: insert(shader.instructions)).dispatch(words(0))


def test_a_shader_is_instrumented_once_and_only_then():
    shaders_seen, counts = [], []

    def instrument(shader):
        shaders_seen.append(shader)
        shader.instructions[0].insert_before(lambda x: counts.append(x.count), Argument.LANES)

    run = kernel(ODD, instrument=instrument)
    run.start(words(0)).finish()
    run.dispatch(words(0), groups=2)
    assert (shaders_seen, counts) == ([run.shader], [4, 8])
    with pytest.raises(RuntimeError, match=r"only during Plugin\.instrument"):
        run.shader.instructions[0].insert_before(print)


def test_an_inserted_call_that_raises_is_reported_once_and_the_application_goes_on(tmp_path):
    (tmp_path / "faulty.py").write_text(
        "import vkscope\n"
        "class Faulty(vkscope.Plugin):\n"
        "    def instrument(self, shader):\n"
        "        for each in shader.instructions:\n"
        "            each.insert_before(lambda: 1 / 0)\n"
    )
    shader = harness.compile_glsl(
        "layout(binding = 1) buffer B { uint b[]; }; void main() { b[1] = 7; }", target="vulkan1.1"
    )
    command = harness.dispatch_command(shader, tmp_path / "out")
    flags = ("run", "--plugin", tmp_path / "faulty.py")
    done = harness.run(sys.executable, "-m", "vkscope", *flags, *command, check=False)
    assert (done.returncode, done.stderr.count("ZeroDivisionError")) == (1, 1)
    assert "plugin Faulty raised in an inserted call" in done.stderr
    assert np.fromfile(tmp_path / "out", np.uint32)[1] == 7

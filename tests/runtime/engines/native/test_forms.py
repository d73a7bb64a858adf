"""Common accesses take the fast forms. `test_indices` shows that every form is right."""

import itertools

import numpy as np
import pytest

from tests.runtime import shaders
from vkscope.runtime.base.settings import Engine, Settings
from vkscope.runtime.engines.launch import Launch
from vkscope.runtime.engines.native import kernel, lanewise, rows
from vkscope.runtime.engines.native.bundles import find_bundles
from vkscope.runtime.engines.native.scheduling import schedule
from vkscope.runtime.engines.native.structure import Structure

HEAD = """#extension GL_EXT_shader_explicit_arithmetic_types : require
layout(local_size_x = 64) in;
struct Block { float16_t scale; uint16_t pairs[16]; };
layout(binding = 0) buffer Blocks { Block blocks[]; };
layout(binding = 1) buffer Words { uint words[]; };
layout(binding = 2) buffer Many { uint words[]; } many[4];
layout(push_constant) uniform Push { uint base, pitch; };
shared uint tile[256];
"""


def program_of(body):
    code = shaders.glsl(f"{HEAD} void main() {{ uint i = gl_LocalInvocationIndex; {body} }}")
    return shaders.create(code).stage.program()


def main_function(body):
    text = kernel.translate(program_of(body), (64, 1, 1), 32).text
    return text[text.index("@kernel") :]


@pytest.mark.parametrize(
    ("body", "sizes"),
    [
        ("uint x = base + i; tile[i] = words[x - 1u] + words[x] + words[x + 1u];", [3, 1]),
        ("uint x = i * 8u & 31u; tile[i] = words[x / 2u] + words[(x + 4u) / 2u];", [2, 1]),
        ("uint x = base + i; tile[i] = words[x / 2u] + words[(x + 4u) / 2u];", [1, 1, 1]),
        ("uint x = words[i]; many[0].words[i] = 1u; tile[i] = x + words[i + 1u];", [1, 1, 1, 1]),
        ("uint x = words[i]; tile[i] = 1u; tile[i + 64u] = x + words[i + 1u];", [2, 2]),
        ("tile[i] = 1u; tile[i + 64u] = tile[base];", [1, 1, 1]),
        ("tile[i] = 1u; barrier(); tile[i + 64u] = 2u;", [1, 1]),
        ("tile[i] = 1u; tile[i] = 2u;", [1, 1]),
    ],
)
def test_neighbours_go_together_unless_something_comes_between(body, sizes):
    structure = Structure(program_of(body), 64, 16)
    bundles = find_bundles(structure.instructions, structure.indices).values()
    assert [len(each.members) for each in bundles if each.access.strides] == sizes


def test_rows_cover_the_fields_without_reaching_past_them():
    fields = tuple(rows.Field(0, 0, offset, 4) for offset in (0, 4, 12, 16, 20, 24))
    assert rows.plan(fields, stores=False).rows == ((0, 4, 4), (16, 4, 2), (24, 4, 1))
    assert rows.plan(fields, stores=True).rows == ((0, 4, 2), (12, 4, 4))


@pytest.mark.parametrize(
    "load",
    [
        "blocks[(base + i * 8u) / 32u].pairs[(i * 8u & 31u) / 2u]",
        "words[((i / 4u + base) * pitch) / 8u + i % 4u]",
        "words[clamp(int(base + i) - 1, 0, int(pitch))]",
        "words[base + i < pitch ? base + i : ~0u]",
        "words[(base + i) / pitch * 100u + (base + i) % pitch]",
        "words[i * pitch]",
    ],
)
def test_a_likely_pattern_is_tested_with_scalars_alone(load, monkeypatch):
    # With the fallback cut out, whatever takes a vector of indices apart is on the usual path.
    monkeypatch.setattr(
        lanewise,
        "gather_out_of_line",
        lambda plan, where: lanewise.read_words(plan, where.pointer, 16),
    )
    assert "extractelement" not in main_function(f"tile[i] = {load};")


def test_an_index_with_no_pattern_is_gathered():
    assert "extractelement" in main_function("tile[i] = words[words[i]];")


@pytest.mark.parametrize(("last", "is_checked"), [(192, False), (193, True)])
def test_an_index_that_cannot_leave_its_array_is_not_checked(last, is_checked):
    body = f"for (uint n = 0u; n <= {last}u; n++) tile[i + n] += n;"
    assert ("%buffer" in main_function(body)) == is_checked


def test_a_descriptor_is_looked_up_once_for_all_its_accesses():
    loads = "many[base].words[i] + many[base].words[i * 3u] + many[base].words[pitch]"
    assert main_function(f"tile[i] = {loads};").count("call void %resolve") == 1


def test_a_word_is_unpacked_after_the_loads_that_come_before_its_use():
    program = program_of("float x = float(words[i] >> 8); tile[i] = uint(x * float(words[base]));")
    names = [each.operation.name for each in schedule(program).instructions]
    assert "load" not in names[names.index("ushr") :]


def test_a_branch_on_the_invocations_number_packs_no_vector():
    assert "bitcast <16 x i1>" not in main_function("if (i < base) if (i != pitch) tile[i] = 1u;")


def test_branches_on_the_invocations_number_take_the_right_lanes():
    relations = {"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal}
    relations |= {"==": np.equal, "!=": np.not_equal}
    cases = list(itertools.product(relations, ("uint", "int")))
    body = "".join(
        f"if ({kind}(x) {relation} {kind}(words[1])) words[2u + i] |= {1 << bit}u;"
        for bit, (relation, kind) in enumerate(cases)
    )
    code = shaders.glsl(f"""layout(local_size_x = 64) in;
        layout(binding = 0) buffer Words {{ uint words[]; }};
        void main() {{ uint i = gl_LocalInvocationIndex, x = words[0] * 32u + i; {body} }}""")
    pipeline = shaders.create(code, Settings(engine=Engine.NATIVE))
    bounds = [0, 1, 15, 16, 37, 64, 2**31 - 3, 2**31, 2**31 + 5, 2**32 - 9, 2**32 - 1]
    for start, bound in itertools.product([0, 32, 2**31 - 32, 2**32 - 32], bounds):
        words = np.array([start // 32, bound, *[0] * 64], np.uint32)
        bound_words = {(0, 0): [shaders.Range(words.view(np.uint8))]}
        pipeline.dispatch(Launch((1, 1, 1), descriptors=bound_words))
        x = np.arange(64, dtype=np.uint32) + np.uint32(start)
        for bit, (relation, kind) in enumerate(cases):
            expected = relations[relation](x.view(f"{kind[0]}4"), words[1:2].view(f"{kind[0]}4"))
            assert ((words[2:] >> bit & 1) == expected).all(), (start, relation, kind, bound)

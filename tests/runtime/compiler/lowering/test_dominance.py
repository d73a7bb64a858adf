"""A value may be used exactly where its definition dominates."""

import random

import pytest

from tests.runtime.shaders import create, module
from vkscope.runtime.base.errors import InvalidShaderError
from vkscope.runtime.compiler.lowering.dominance import Dominance


def reached_without(removed, successors):
    reached, pending = set(), [0]
    while pending:
        if (block := pending.pop()) != removed and block not in reached:
            reached.add(block)
            pending += successors[block]
    return reached


def test_a_block_dominates_those_that_cannot_be_reached_without_it():
    for seeded in map(random.Random, range(500)):
        blocks = range(seeded.randint(1, 16))
        successors = {each: seeded.choices(blocks, k=seeded.randint(1, 3)) for each in blocks}
        dominance = Dominance(0, successors)
        for first in blocks:
            others = {each for each in blocks if not dominance.dominates(first, each)}
            assert others == reached_without(first, successors), (successors, first)


def selection(in_else, at_merge):
    return module(f"""%x = OpLoad %uint %word %is = OpIEqual %bool %x %one
        OpSelectionMerge %end None OpBranchConditional %is %then %else
        %then = OpLabel %y = OpIAdd %uint %x %x OpBranch %end
        %else = OpLabel {in_else} %end = OpLabel {at_merge}""")


@pytest.mark.parametrize(
    ("in_else", "at_merge"),
    [
        ("OpBranch %end", "OpStore %word %y"),
        ("OpStore %word %y OpBranch %end", ""),
        ("OpBranch %end", "%z = OpPhi %uint %y %then %y %else"),
    ],
)
def test_a_use_that_a_path_reaches_without_the_definition_is_refused(in_else, at_merge):
    with pytest.raises(InvalidShaderError, match="does not dominate"):
        create(selection(in_else, at_merge))


@pytest.mark.parametrize(
    ("in_else", "at_merge"),
    [
        ("OpReturn", "OpStore %word %y"),
        ("OpBranch %end", "%z = OpPhi %uint %y %then %x %else"),
        ("OpBranch %end %unreached = OpLabel OpStore %word %y OpReturn", ""),
    ],
)
def test_other_uses_outside_the_construct_are_valid(in_else, at_merge):
    create(selection(in_else, at_merge))

"""`@frozen` must compare, hash and print as a frozen dataclass does."""

from dataclasses import dataclass, field

import pytest

from vkscope.runtime.base.frozen import frozen


def family(decorate):
    @decorate
    class Base:
        first: int
        remark: str = field(default="", compare=False)

    @decorate
    class Derived(Base):
        last: tuple = field(default=(), repr=False)

    @decorate
    class Twin(Base):
        pass

    return [Base(1), Base(1, "a"), Base(2), Twin(1), Derived(1), Derived(1, last=(2,)), (1,)]


@pytest.mark.parametrize(
    "observe",
    [
        lambda objects: [a == b for a in objects for b in objects],
        lambda objects: len(set(objects)),
        lambda objects: [*map(repr, objects)],
    ],
)
def test_it_behaves_as_the_standard_one(observe):
    assert observe(family(frozen)) == observe(family(dataclass(frozen=True)))

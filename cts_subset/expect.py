"""Expectations. Each raises `Failure` with the index, the value and the expected value."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vkscope.cts_subset.harness import vk
from vkscope.cts_subset.verdicts import Failure

SHOWN = 4


def that(condition: object, otherwise: str) -> None:
    if not condition:
        raise Failure(otherwise)


def _index(*at: int) -> str:
    return f"index {', '.join(map(str, at))}"


def each(
    good: ArrayLike,
    actual: ArrayLike,
    expected: ArrayLike,
    what: str = "",
    relation: str = "",
    place: Callable[..., str] = _index,
) -> None:
    """Require `good` everywhere. The other arguments only word the failure."""
    good, actual, expected = np.broadcast_arrays(good, actual, expected)
    wrong = np.argwhere(np.logical_not(good))
    if not len(wrong):
        return
    prefix = f"{what}: " if what else ""
    if not good.ndim:
        raise Failure(f"{prefix}got {actual[()]!s}, expected {relation}{expected[()]!s}")
    lines = [
        f"  {place(*at)}: got {actual[at]!s}, expected {relation}{expected[at]!s}"
        for at in map(tuple, wrong[:SHOWN])
    ]
    raise Failure("\n".join([f"{prefix}{len(wrong)} of {good.size} values are wrong", *lines]))


def _arrays(actual: ArrayLike, expected: ArrayLike, what: str) -> tuple[NDArray[Any], NDArray[Any]]:
    got, wanted = np.asarray(actual), np.asarray(expected)
    try:
        return got, np.broadcast_to(wanted, got.shape)
    except ValueError:
        raise Failure(f"{what or 'result'}: shape {got.shape}, expected {wanted.shape}") from None


def same(actual: NDArray[Any], expected: NDArray[Any]) -> Any:
    return (actual == expected) | ((actual != actual) & (expected != expected))


def equal(actual: ArrayLike, expected: ArrayLike, what: str = "") -> None:
    """Scalars or arrays; `expected` is broadcast, and NaN equals NaN."""
    got, wanted = _arrays(actual, expected, what)
    each(same(got, wanted), got, wanted, what)


def close(
    actual: ArrayLike,
    expected: ArrayLike,
    what: str = "",
    *,
    absolute: ArrayLike = 0,
    relative: ArrayLike = 0,
    ulps: ArrayLike = 0,
) -> None:
    """Within the sum of the three allowances. `ulps` are of `actual`'s type, at `expected`."""
    got, wanted = _arrays(actual, expected, what)
    exact = wanted.astype(np.float64)
    with np.errstate(all="ignore"):
        allowed = np.add(absolute, np.multiply(relative, np.abs(exact)))
        if np.any(ulps):
            allowed = allowed + np.multiply(ulps, np.spacing(np.abs(exact).astype(got.dtype)))
        near = np.isfinite(exact) & (np.abs(got - exact) <= allowed)
    each(near | same(got, wanted), got, wanted, what, "about ")


@contextmanager
def result(*codes: type[Exception]) -> Iterator[None]:
    """The block must end in one of these `VkResult`s, such as `vk.VkTimeout`."""
    names = " or ".join(code.__name__ for code in codes)
    try:
        yield
    except codes:
        return
    except (vk.VkError, vk.VkException) as other:
        raise Failure(f"got {type(other).__name__}, expected {names}") from None
    raise Failure(f"got VK_SUCCESS, expected {names}")

"""A render pass object's subpass dependencies and automatic layout transitions, as barriers.

Only tools read them. A dependency becomes a barrier where its destination begins, and names the
subpass that it follows.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from vkscope.runtime.base.frozen import frozen
from vkscope.runtime.resources.barriers import (
    AccessType,
    Barrier,
    ImageBarrier,
    PipelineStage,
    Scope,
)
from vkscope.runtime.resources.images.formats import Aspect
from vkscope.runtime.resources.images.layouts import is_read_only
from vkscope.runtime.resources.images.view import ImageView

_ATTACHMENT_WRITES = AccessType.COLOR_ATTACHMENT_WRITE | AccessType.DEPTH_STENCIL_ATTACHMENT_WRITE
_ATTACHMENT_READS = (
    AccessType.INPUT_ATTACHMENT_READ
    | AccessType.COLOR_ATTACHMENT_READ
    | AccessType.DEPTH_STENCIL_ATTACHMENT_READ
)
# The specification's implicit dependencies.
_ENTRY = Barrier(
    Scope(0),
    Scope(PipelineStage.ALL_COMMANDS, _ATTACHMENT_READS | _ATTACHMENT_WRITES),
    subpasses=(None,),
)
_EXIT = Barrier(Scope(PipelineStage.ALL_COMMANDS, _ATTACHMENT_WRITES), Scope(0))
_READING = (
    PipelineStage.FRAGMENT_SHADER
    | PipelineStage.EARLY_FRAGMENT_TESTS
    | PipelineStage.LATE_FRAGMENT_TESTS
)
_BETWEEN_READERS = Barrier(Scope(_READING), Scope(_READING, _ATTACHMENT_READS))


@frozen
class SubpassDependency:
    source: int | None  # None is VK_SUBPASS_EXTERNAL
    destination: int | None
    barrier: Barrier


class Dependencies:
    def __init__(self, dependencies: Sequence[SubpassDependency]) -> None:
        # One of a subpass on itself only allows pipeline barriers there.
        self._all = [
            replace(each, barrier=replace(each.barrier, subpasses=(each.source,)))
            for each in dependencies
            if each.source != each.destination
        ]
        self.pattern = frozenset(dependencies)

    def into(self, subpass: int | None) -> list[Barrier]:
        return [each.barrier for each in self._all if each.destination == subpass]

    def around_transition(
        self, users: Sequence[int], user: int | None, layouts: tuple[int, int]
    ) -> Barrier:
        """The scopes of an attachment's transition into one of its `users`, or its final layout."""
        if user is None:
            after = self._between(users, [None])
            if not self._between(users[-1:], [None]):
                after.append(_EXIT)
            before = after + self._between(users[-1:], self._destinations())
        elif user == users[0]:
            after = self.into(user)
            if not self._between([None], [user]):
                after.append(_ENTRY)
            before = after + self._between([None], users)
        else:
            after, previous = self.into(user), users[users.index(user) - 1]
            if all(map(is_read_only, layouts)):
                after.append(_BETWEEN_READERS)
            before = after + self._between([previous], self._destinations())
        earlier = [each for each in users if user is None or each < user]
        followed = {*earlier, *(each for barrier in before for each in barrier.subpasses)}
        return Barrier(
            _union(each.source for each in before),
            _union(each.destination for each in after),
            subpasses=tuple(followed or [None]),
        )

    def _destinations(self) -> list[int | None]:
        return [each.destination for each in self._all]

    def _between(
        self, sources: Sequence[int | None], destinations: Sequence[int | None]
    ) -> list[Barrier]:
        return [
            each.barrier
            for each in self._all
            if each.source in sources and each.destination in destinations
        ]


def transition(scopes: Barrier, view: ImageView, aspect: Aspect, old: int, new: int) -> Barrier:
    subresources = replace(view.subresources, aspects=view.image_aspect(aspect))
    same_family = 0, 0
    return ImageBarrier(
        scopes.source,
        scopes.destination,
        same_family,
        view.image,
        (old, new),
        subresources,
        subpasses=scopes.subpasses,
    )


def _union(scopes: Iterable[Scope]) -> Scope:
    stages = accesses = 0
    for scope in scopes:
        stages, accesses = stages | scope.stages, accesses | scope.accesses
    return Scope(int(stages), int(accesses))

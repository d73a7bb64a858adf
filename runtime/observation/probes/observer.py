"""What the probes of one running batch share."""

from functools import lru_cache, partial

from vkscope.runtime.observation.views.execution import Batch, Lanes
from vkscope.runtime.observation.views.memories import BatchVariables
from vkscope.runtime.observation.views.reachable import Reachable

OBSERVER = object()  # as an argument of the driver's own calls, it stands for the batch's observer


class Observer:
    def __init__(self, batch: Batch, variables: BatchVariables, reachable: Reachable) -> None:
        self.batch, self.variables, self.reachable = batch, variables, reachable
        # Cached, so that calls share what one has worked out.
        self.public = lru_cache(maxsize=4)(partial(Lanes, batch=batch))

"""How an inspector is declared, and how it reports."""

import functools
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from vkscope.icd.boundary import handles, registry
from vkscope.runtime.base import messages
from vkscope.runtime.base.errors import Cause, Failure, notice_of
from vkscope.runtime.capabilities.features import FEATURES
from vkscope.runtime.device.device import Device

Inspector = TypeVar("Inspector", bound=Callable[..., None])

# Enabling one of these extensions, which has no structure of features, enables its feature.
_ENABLED_BY = {
    "VK_KHR_draw_indirect_count": "drawIndirectCount",
    "VK_KHR_push_descriptor": "pushDescriptor",
    "VK_KHR_sampler_mirror_clamp_to_edge": "samplerMirrorClampToEdge",
    "VK_EXT_sampler_filter_minmax": "samplerFilterMinmax",
}


class Watch:
    """What one device reported, what was enabled on it, and what has been said."""

    def __init__(self, device: Device) -> None:
        extensions = device.extensions
        self.description, self.record = device.description, device.description.record
        self.features = device.context.features.union(
            feature for name, feature in _ENABLED_BY.items() if name in extensions
        )
        self.capabilities = registry.spirv_capabilities(
            self.record["apiVersion"],
            extensions,
            {**self.record, **{name: name in self.features for name in FEATURES}},
        )
        self.live: Counter[str] = Counter()  # objects, by the limit on their number
        self._plugins = device.events.plugins
        self._said: set[tuple[str, str]] = set()

    def report(self, command: str, limit: str, message: str) -> None:
        failure = Failure(command, Cause.INVALID, message, limit)
        if self._plugins.wants("limit_exceeded"):
            self._plugins.send("limit_exceeded", failure)
        elif (command, limit) not in self._said:
            self._said.add((command, limit))
            messages.say(f"{command}: {message}")
            messages.post(notice_of(failure))


watches: WeakKeyDictionary[Device, Watch] = WeakKeyDictionary()
INSPECTORS: dict[str, Callable[..., None]] = {}


@dataclass(slots=True)
class Inspection:
    """Of one call. Each `what` is a clause, in which {} stands for the amount."""

    watch: Watch
    command: str

    @property
    def device_name(self) -> str:
        return (
            str(self.watch.record["deviceName"]) if self.watch.description.profile else "the device"
        )

    def report(self, limit: str, message: str) -> None:
        self.watch.report(self.command, limit, message)

    def at_most(self, amount: int, limit: str, what: str, axis: int | None = None) -> None:
        most = self.watch.record[limit] if axis is None else self.watch.record[limit][axis]
        if amount > most:
            name = limit if axis is None else f"{limit}[{axis}]"
            clause = f"{amount:,}".join(what.rsplit("{}", 1))
            self.report(limit, f"{clause}, and {self.device_name} reports {name} = {most:,}")

    def aligned(self, offset: int, limit: str, what: str) -> None:
        if offset % (alignment := self.watch.record[limit]):
            clause = f"{offset:,}".join(what.rsplit("{}", 1))
            self.report(limit, f"{clause}, and {self.device_name} reports {limit} = {alignment:,}")

    def needs(self, feature: str, what: str) -> None:
        if feature not in self.watch.features:
            self.report(feature, f"{what} needs the feature {feature}, {self.why_absent(feature)}")

    def why_absent(self, *features: str) -> str:
        if any(map(self.watch.record.get, features)):
            return "which vkCreateDevice did not enable"
        return f"which {self.device_name} does not report"


def inspects(*commands: str) -> Callable[[Inspector], Inspector]:
    """The function gets an `Inspection`, the entry point's result, and its arguments."""

    def register(inspector: Inspector) -> Inspector:
        for command in commands:
            if command not in registry.GATE_INDICES or command in INSPECTORS:
                raise NameError(f"{command} is not a Vulkan command, or has two inspectors")
            INSPECTORS[command] = functools.partial(_inspect, inspector, command)
        return inspector

    return register


def _inspect(inspector: Callable[..., None], command: str, result: Any, *arguments: Any) -> None:
    device = handles.owner_of(arguments[0], "VkDevice")
    if device and (watch := watches.get(device)):
        inspector(Inspection(watch, command), result, *arguments)

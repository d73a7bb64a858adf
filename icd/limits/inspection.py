"""How an inspector is declared, and how it reports."""

import functools
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from vkscope.icd.boundary import Struct, handles, registry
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

    def __init__(self, device: Device, feature_structs: Iterable[Struct]) -> None:
        extensions = device.extensions
        self.description, self.record = device.description, device.description.record
        self.minor_version: int = self.record["apiVersion"] >> 12 & 0x3FF
        self.features = {feature for name, feature in _ENABLED_BY.items() if name in extensions}
        self.lacking_extensions: dict[str, str] = {}  # by the feature that was asked for in vain
        present = registry.present(self.record["apiVersion"], extensions)
        for struct in feature_structs:
            asked = [name for name, is_enabled in struct.members().items() if is_enabled]
            ways = registry.struct_requirement(struct.type_name)
            if registry.satisfied(ways, present):
                self.features.update(asked)
            else:
                self.lacking_extensions |= dict.fromkeys(asked, ways[-1][0])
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
_declared: dict[str, list[Callable[..., None]]] = {}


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

    def _beyond(self, limit: str, amount: float, what: str, axis: int | None = None) -> None:
        name, bound = limit, self.watch.record[limit]
        if axis is not None:
            name, bound = f"{limit}[{axis}]", bound[axis]
        clause = f"{amount:,}".join(what.rsplit("{}", 1))
        self.report(limit, f"{clause}, and {self.device_name} reports {name} = {bound:,}")

    def at_most(self, amount: float, limit: str, what: str, axis: int | None = None) -> None:
        if amount > (self.watch.record[limit] if axis is None else self.watch.record[limit][axis]):
            self._beyond(limit, amount, what, axis)

    def at_least(self, amount: float, limit: str, what: str, axis: int | None = None) -> None:
        if amount < (self.watch.record[limit] if axis is None else self.watch.record[limit][axis]):
            self._beyond(limit, amount, what, axis)

    def aligned(self, offset: int, limit: str, what: str) -> None:
        if offset % self.watch.record[limit]:
            self._beyond(limit, offset, what)

    def needs(self, name: str, what: str, bit: int = 1) -> None:
        """A feature that is enabled, or a property that is true or has that bit."""
        if name not in FEATURES:
            if not self.watch.record.get(name, 0) & bit:
                self.report(name, f"{what}, which {name} of {self.device_name} does not allow")
        elif name not in self.watch.features:
            self.report(name, f"{what}, and so needs the feature {name}, {self.why_absent(name)}")

    def why_absent(self, *features: str) -> str:
        if not any(map(self.watch.record.get, features)):
            return f"which {self.device_name} does not report"
        for feature in features:
            if extension := self.watch.lacking_extensions.get(feature):
                return f"which vkCreateDevice asked for without {extension}"
        return "which vkCreateDevice did not enable"


def inspects(*commands: str) -> Callable[[Inspector], Inspector]:
    """The function gets an `Inspection`, the entry point's result, and its arguments."""

    def register(inspector: Inspector) -> Inspector:
        for command in commands:
            if command not in registry.GATE_INDICES:
                raise NameError(f"{command} is not a Vulkan command")
            _declared.setdefault(command, []).append(inspector)
            INSPECTORS[command] = functools.partial(_inspect, command)
        return inspector

    return register


def _inspect(command: str, result: Any, *arguments: Any) -> None:
    device = handles.owner_of(arguments[0], "VkDevice")
    if device and (watch := watches.get(device)):
        for inspector in _declared[command]:
            inspector(Inspection(watch, command), result, *arguments)

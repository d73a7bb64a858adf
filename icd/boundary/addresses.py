"""GetProcAddr: which names lead to a gate, by the registry's rules."""

import threading

from vkscope.icd.boundary import advertised, calls, handles, registry, shim
from vkscope.icd.boundary.calls import entry_point

# Two threads must not make a callback each: the loser's would be freed while in the table.
_opening = threading.Lock()


def open_gate(command: str) -> int:
    """Put the command's callback behind its gate, and return what the loader should call."""
    index = registry.GATE_INDICES[command]
    callbacks, gates, natives = (
        shim.function(f"vkscope_{table}", "uintptr_t *")
        for table in ("callbacks", "gates", "natives")
    )
    with _opening:
        callbacks[index] = shim.address(calls.callback(command))
    return int(natives[index] or gates[index])


def _address(name: str, levels: set[str], available: frozenset[str]) -> int:
    offer = registry.offer(name)
    if offer and offer.level in levels and registry.satisfied(offer.requires, available):
        return open_gate(offer.command)
    return 0


def _enabled(parent: object) -> frozenset[str]:
    return handles.entries[handles.handle_of(parent)].enabled


@entry_point
def vkGetInstanceProcAddr(instance: object, name: str) -> int:
    if name == "vkGetInstanceProcAddr":
        return open_gate(name)
    if instance is None:
        return _address(name, {"global"}, advertised.DEVICE)
    levels = {"instance", "physical device", "device"}
    return _address(name, levels, advertised.DEVICE | _enabled(instance))


@entry_point
def vk_icdGetPhysicalDeviceProcAddr(instance: object, name: str) -> int:
    if instance is None:
        return 0
    return _address(name, {"physical device"}, advertised.DEVICE | _enabled(instance))


@entry_point
def vkGetDeviceProcAddr(device: object, name: str) -> int:
    return _address(name, {"device"}, _enabled(device))

"""A logical device: it owns every object made through it, records commands and submits them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

from vkscope.cts_subset.harness import features
from vkscope.cts_subset.harness.binding import ffi, vk
from vkscope.cts_subset.harness.instance import Instance
from vkscope.cts_subset.verdicts import Skip

FOREVER = 2**64 - 1


def barrier(commands: Any) -> None:
    """Order everything before against everything after, the host included."""
    stages = vk.VK_PIPELINE_STAGE_ALL_COMMANDS_BIT
    access = vk.VK_ACCESS_MEMORY_READ_BIT | vk.VK_ACCESS_MEMORY_WRITE_BIT
    memory = vk.VkMemoryBarrier(
        srcAccessMask=access, dstAccessMask=access | vk.VK_ACCESS_HOST_READ_BIT
    )
    later = stages | vk.VK_PIPELINE_STAGE_HOST_BIT
    vk.vkCmdPipelineBarrier(commands, stages, later, 0, 1, [memory], 0, None, 0, None)


def _by_address(argument: Any) -> Any:
    is_structure = isinstance(argument, ffi.CData) and ffi.typeof(argument).kind == "struct"
    return ffi.addressof(argument) if is_structure else argument


class Device:
    """Has the requirements (see `Instance.supports`) enabled and nothing else, or raises `Skip`.

    All queues of all families are created; `queue` is the first that can compute.
    """

    def __init__(self, instance: Instance, *requirements: str) -> None:
        if instance.census:
            requirements += instance.census.REQUIREMENTS
        instance.require(*requirements)
        self.instance, self.physical = instance, instance.physical
        self.properties = instance.properties
        homes = {instance.feature_homes[name] for name in instance.features & {*requirements}}
        enabled = {*requirements, *(home.extension for home in homes if home.extension)}
        self.enabled = enabled | {features.IMPLIED.get(name, name) for name in enabled}
        chain = [home.new(self.enabled) for home in homes | {features.BASE_FEATURES}]
        for link, following in pairwise(chain):
            features.header(link).pNext = features.header(following)
        queues = [
            vk.VkDeviceQueueCreateInfo(
                queueFamilyIndex=index, pQueuePriorities=[1.0] * family.queueCount
            )
            for index, family in enumerate(instance.queue_families)
        ]
        info = vk.VkDeviceCreateInfo(
            pNext=chain[0],
            pQueueCreateInfos=queues,
            ppEnabledExtensionNames=sorted(self.enabled & instance.extensions),
        )
        self.handle = vk.vkCreateDevice(self.physical, info, None)
        self.family = next(
            index
            for index, family in enumerate(instance.queue_families)
            if family.queueFlags & vk.VK_QUEUE_COMPUTE_BIT
        )
        self.queue = vk.vkGetDeviceQueue(self.handle, self.family, 0)
        self._owned: list[tuple[Any, Callable[..., None]]] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with suppress(vk.VkErrorDeviceLost):
            vk.vkDeviceWaitIdle(self.handle)
        while self._owned:
            self.destroy(self._owned[-1][0])
        vk.vkDestroyDevice(self.handle, None)

    def command(self, name: str) -> Any:
        """An extension's command, in the binding's style. Core commands are on `vk`."""
        return vk.vkGetDeviceProcAddr(self.handle, name)

    def call(self, command: str, *arguments: Any) -> Any:
        """Any command as its C function, except that structures are passed by address."""
        return self.instance.raw(command)(*map(_by_address, arguments))

    def own(self, handle: Any, destroy: Callable[..., None]) -> Any:
        """Have `destroy(device, handle, None)` called when the device closes."""
        self._owned.append((handle, destroy))
        return handle

    def destroy(self, handle: Any) -> None:
        """Destroy an owned object now."""
        index = next(i for i in reversed(range(len(self._owned))) if self._owned[i][0] == handle)
        self._owned.pop(index)[1](self.handle, handle, None)

    def create(self, kind: str, **members: Any) -> Any:
        """`create("Fence", flags=1)` calls `vkCreateFence` with that `VkFenceCreateInfo`."""
        info = getattr(vk, f"Vk{kind}CreateInfo")(**members)
        if kind.endswith("Pipeline"):
            return self.create_pipeline(kind, info)
        handle = getattr(vk, f"vkCreate{kind}")(self.handle, info, None)
        return self.own(handle, getattr(vk, f"vkDestroy{kind}"))

    def create_pipeline(self, kind: str, info: Any, cache: Any = None) -> Any:
        made = getattr(vk, f"vkCreate{kind}s")(self.handle, cache, 1, [info], None)
        census = self.instance.census if kind == "ComputePipeline" else None
        return self.own(made[0], census.count_and_destroy if census else vk.vkDestroyPipeline)

    def allocate(self, size: int, flags: int = 0, type_bits: int = -1, chain: Any = None) -> Any:
        """Memory of the first type among `type_bits` that has these property flags."""
        for index, offered in enumerate(self.instance.memory_types):
            if type_bits >> index & 1 and offered & flags == flags:
                info = vk.VkMemoryAllocateInfo(
                    pNext=chain, allocationSize=size, memoryTypeIndex=index
                )
                return self.own(vk.vkAllocateMemory(self.handle, info, None), vk.vkFreeMemory)
        raise Skip(f"needs a memory type with property flags {flags:#x}")

    @cached_property
    def pool(self) -> Any:
        flags = vk.VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT
        return self.create("CommandPool", flags=flags, queueFamilyIndex=self.family)

    @contextmanager
    def record(self, flags: int = 0, *, secondary: bool = False, **inherited: Any) -> Iterator[Any]:
        """A new command buffer, begun, and ended with the block."""
        info = vk.VkCommandBufferAllocateInfo(
            commandPool=self.pool, level=int(secondary), commandBufferCount=1
        )
        commands = vk.vkAllocateCommandBuffers(self.handle, info)[0]
        inheritance = vk.VkCommandBufferInheritanceInfo(**inherited) if secondary else None
        begin = vk.VkCommandBufferBeginInfo(flags=flags, pInheritanceInfo=inheritance)
        vk.vkBeginCommandBuffer(commands, begin)
        yield commands
        vk.vkEndCommandBuffer(commands)

    def submit(self, *commands: Any, queue: Any = None, **members: Any) -> Any:
        """Submit without waiting, with further members of `VkSubmitInfo`. Returns a new fence."""
        fence = self.create("Fence")
        info = vk.VkSubmitInfo(pCommandBuffers=list(commands), **members)
        vk.vkQueueSubmit(queue or self.queue, 1, [info], fence)
        return fence

    def wait(self, *fences: Any, timeout: int = FOREVER) -> None:
        vk.vkWaitForFences(self.handle, len(fences), list(fences), True, timeout)

    @contextmanager
    def execute(self) -> Iterator[Any]:
        """Record the block's commands between two barriers, submit them and wait."""
        with self.record() as commands:
            barrier(commands)
            yield commands
            barrier(commands)
        self.wait(self.submit(commands))

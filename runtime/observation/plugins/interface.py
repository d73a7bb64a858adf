"""What a plugin is. Its callbacks are in groups, by what the driver has to do to make them.

Plugins get read-only views, never the runtime's own objects, so the runtime is free to change.
"""

from __future__ import annotations

from contextvars import ContextVar
from typing import TYPE_CHECKING

from vkscope.runtime.base import messages

if TYPE_CHECKING:  # The command line looks for plugins without loading NumPy.
    from vkscope.runtime.base.errors import Failure
    from vkscope.runtime.base.spans import Spans
    from vkscope.runtime.observation.views.execution import Batch, Dispatch
    from vkscope.runtime.observation.views.invocations import Invocation, Workgroup
    from vkscope.runtime.observation.views.memory import Memory
    from vkscope.runtime.observation.views.shader import Instruction, Shader
    from vkscope.runtime.observation.views.synchronization import (
        Barrier,
        Command,
        Derivation,
        Footprint,
        HostAccess,
        ImageUse,
        Object,
        Overrun,
        Signal,
        Submission,
        Subpass,
    )

current_access: ContextVar[HostAccess] = ContextVar("current_access")


class DriverCallbacks:
    def device_create(self) -> None:
        """The application has created a device."""

    def shader_module_create(self, code: bytes) -> None:
        """It has given the driver this SPIR-V in a shader module, which may never run."""

    def device_destroy(self, abandons_work: bool) -> None:
        """It has destroyed one, or is exiting. Work that was still queued will never run."""

    def device_lost(self, failure: Failure) -> None:
        """A device is lost, and will execute nothing more. The application learns of it next."""

    def call_failed(self, failure: Failure) -> None:
        """The driver has refused a call, or could not carry it out."""

    def limit_exceeded(self, failure: Failure) -> None:
        """A call has gone past what the device reported. The driver carries it out all the same."""


class HostCallbacks:
    def command_begin(self, command: Command) -> None:
        """A queue is about to execute `command`."""

    def command_complete(self, command: Command) -> None:
        """A queue has executed `command`."""

    def memory_map(self, memory: Memory, base: int, offset: int, size: int) -> None:
        """The application has mapped `size` bytes, from the address `base + offset`."""

    def memory_unmap(self, memory: Memory, base: int) -> None:
        """The application has unmapped `memory`, or is freeing it while it is mapped."""

    def host_memory_load(self, memory: Memory, address: int, size: int) -> None:
        """A transfer command or the application has read these bytes."""

    def host_memory_store(self, memory: Memory, address: int, size: int, data: bytes) -> None:
        """A transfer command or the application has written `data`."""

    def mapped_load(self, memory: Memory, spans: Spans, access: HostAccess) -> None:
        """All that one look has found the application to have read of `memory`."""

    def mapped_store(self, memory: Memory, spans: Spans, access: HostAccess) -> None:
        """All that one look has found it to have written, at one granularity."""

    def indirect_load(self, memory: Memory, address: int, size: int) -> None:
        """The running command has read its arguments from these bytes."""

    def memory_flush(self, memory: Memory, address: int, size: int) -> None:
        """The application has flushed these bytes. Its stores to them have been reported."""

    def memory_invalidate(self, memory: Memory, address: int, size: int) -> None:
        """The application has invalidated these bytes. Its earlier loads have been reported."""

    def memory_free(self, memory: Memory) -> None:
        """This is the last event that can read `memory`."""


class OrderingCallbacks:
    def object_destroy(self, object: Object) -> None:
        """The application has destroyed or freed `object`, or its pool."""

    def object_change(self, object: Object) -> None:
        """It has reset a command buffer or a fence, or updated a set as no bound one may be."""

    def resource_bind(self, resource: Object) -> None:
        """It has bound a buffer or an image to memory."""

    def queue_submit(self, submission: Submission) -> None:
        """The application is submitting work."""

    def submission_begin(self, submission: Submission) -> None:
        """Its waits have cleared, and its commands are next."""

    def submission_complete(self, submission: Submission) -> None:
        """Its commands have executed, and its signals are next."""

    def pipeline_barrier(self, barriers: tuple[Barrier, ...]) -> None:
        """The running command makes these dependencies. They do not chain with one another."""

    def command_access(self, footprint: Footprint) -> None:
        """The running command has made these accesses, other than by a shader or an attachment."""

    def command_derive(self, derivation: Derivation) -> None:
        """The running blit or resolve has written one region."""

    def fetch_overrun(self, overrun: Overrun) -> None:
        """The running draw has fetched from beyond an index or a vertex buffer."""

    def command_images(self, images: tuple[ImageUse, ...]) -> None:
        """The command that is beginning takes these images to be in these layouts."""

    def subpass_begin(self, subpass: Subpass) -> None:
        """Its dependencies are next, and then its load operations."""

    def subpass_end(self, subpass: Subpass) -> None:
        """It has been resolved. Its store operations are next, and then its dependencies."""

    def attachment_read(self, memory: Memory, spans: Spans) -> None:
        """These bytes of an attachment decide a draw's test, or a colour that it blends."""

    def attachment_write(self, memory: Memory, spans: Spans) -> None:
        """A draw, a clear or a resolve has written these bytes of an attachment."""

    def image_present(self, image: Object) -> None:
        """The running command hands `image` to the presentation engine."""

    def image_acquire(self, image: Object, signals: tuple[Signal, ...]) -> None:
        """The presentation engine has done with `image`, and gives these signals."""

    def host_signal(self, signal: Signal) -> None:
        """The application has signalled a semaphore, or set an event."""

    def event_set(self, event: Object, barriers: tuple[Barrier, ...]) -> None:
        """The running command sets `event`, after the source stages of `barriers`."""

    def event_wait(self, event: Object, barriers: tuple[Barrier, ...]) -> None:
        """The running command has found `event` set."""

    def event_reset(self, event: Object, stages: int) -> None:
        """The running command resets `event`, after those stages."""

    def queries_reset(self, pool: Object, queries: range) -> None:
        """The running command or the application resets them."""

    def queries_begin(self, pool: Object, queries: range) -> None:
        """The running command begins them, or writes a timestamp."""

    def wait_complete(self, signal: Signal) -> None:
        """By waiting or asking, the application has learnt that the device gave `signal`."""

    def wait_any_complete(self, signals: tuple[Signal, ...]) -> None:
        """It has learnt that the device gave at least one of `signals`, and not which."""


class ShaderCallbacks:
    def instrument(self, shader: Shader) -> None:
        """A pipeline is being prepared for its first dispatch. Insert calls into it here."""

    def dispatch_begin(self, dispatch: Dispatch) -> None:
        """A shader is about to run."""

    def dispatch_complete(self, dispatch: Dispatch) -> None:
        """All its workgroups have finished."""

    def batch_begin(self, batch: Batch) -> None:
        """Some workgroups are about to run together."""

    def batch_complete(self, batch: Batch) -> None:
        """They have finished."""


class InvocationCallbacks:
    def workgroup_begin(self, workgroup: Workgroup) -> None:
        """None of its invocations has executed anything yet."""

    def workgroup_barrier(self, workgroup: Workgroup) -> None:
        """Its invocations are leaving a barrier."""

    def workgroup_complete(self, workgroup: Workgroup) -> None:
        """All its invocations have finished."""

    def invocation_begin(self, invocation: Invocation) -> None:
        """It has not executed anything yet."""

    def invocation_complete(self, invocation: Invocation) -> None:
        """It has returned from the entry point."""

    def instruction_executed(self, invocation: Invocation, instruction: Instruction) -> None:
        """This follows the instruction's memory events."""

    def memory_load(self, memory: Memory, address: int, size: int, invocation: Invocation) -> None:
        """An invocation has read these bytes."""

    def memory_store(
        self, memory: Memory, address: int, size: int, data: bytes, invocation: Invocation
    ) -> None:
        """An invocation has written `data`."""

    def atomic_access(
        self,
        memory: Memory,
        address: int,
        size: int,
        opcode: str,
        scope: str,
        semantics: int,
        invocation: Invocation,
    ) -> None:
        """Such as "OpAtomicIAdd" in the scope "Device", with SPIR-V's memory semantics bits."""


class Plugin(
    DriverCallbacks, HostCallbacks, OrderingCallbacks, ShaderCallbacks, InvocationCallbacks
):
    """Override a callback to subscribe to its event.

    Callbacks run one at a time, on the application's threads or the driver's. They must not call
    Vulkan. Addresses are device addresses: `address - memory.base` is the offset.
    """

    def is_thread_safe(self) -> bool:
        """If so, shaders that run on different devices may call it at the same time."""
        return False

    def wants_lockstep(self) -> bool:
        """If so, a submit or a host signal returns only once the queues have done all they can."""
        return False

    def close(self) -> None:
        """The process is done with Vulkan. This is the last callback, and comes once."""

    @staticmethod
    def tell_application(text: str, name: str, *, is_error: bool = True) -> None:
        """Have its VK_EXT_debug_utils messengers called, as its next Vulkan call returns."""
        messages.post(messages.Notice(text, name, is_error=is_error))

    @staticmethod
    def audience() -> int | None:
        """A number for the instance whose messengers `tell_application` reaches. None is all."""
        return messages.current_instance()

    @staticmethod
    def host_access() -> HostAccess:
        """Inside `host_memory_load` or `host_memory_store`: who made the access."""
        try:
            return current_access.get()
        except LookupError:
            raise RuntimeError(
                "host_access() works only inside host_memory_load and host_memory_store"
            ) from None


def _callbacks(*groups: type) -> tuple[str, ...]:
    return tuple(name for group in groups for name in vars(group) if not name.startswith("_"))


CALLBACKS = _callbacks(*Plugin.__bases__)
ORDERING = _callbacks(OrderingCallbacks)
FROM_SHADERS = _callbacks(ShaderCallbacks, InvocationCallbacks)
PER_BATCH = "batch_begin", "batch_complete"
PER_INVOCATION = _callbacks(InvocationCallbacks)

"""Commands and objects that need a feature."""

from vkscope.icd.boundary import Struct
from vkscope.icd.limits.inspection import Inspection, inspects
from vkscope.runtime.resources.sync import TimelineSemaphore

_FEATURES = {
    "vkCmdDrawIndexedIndirectCount": "drawIndirectCount",
    "vkCmdDrawIndirectCount": "drawIndirectCount",
    "vkCmdPipelineBarrier2": "synchronization2",
    "vkCmdResetEvent2": "synchronization2",
    "vkCmdSetEvent2": "synchronization2",
    "vkCmdWaitEvents2": "synchronization2",
    "vkCmdWriteTimestamp2": "synchronization2",
    "vkCreatePrivateDataSlot": "privateData",
    "vkCreateSamplerYcbcrConversion": "samplerYcbcrConversion",
    "vkGetBufferDeviceAddress": "bufferDeviceAddress",
    "vkQueueSubmit2": "synchronization2",
    "vkResetQueryPool": "hostQueryReset",
}


@inspects(*_FEATURES)
def _command(call: Inspection, *_: object) -> None:
    call.needs(_FEATURES[call.command], "this command")


@inspects("vkCreateSemaphore")
def _semaphore(call: Inspection, semaphore: object, *_: object) -> None:
    if isinstance(semaphore, TimelineSemaphore):
        call.needs("timelineSemaphore", "a timeline semaphore")


@inspects("vkCmdBeginRendering")
def _rendering(call: Inspection, _: None, recorder: object, info: Struct) -> None:
    call.needs("dynamicRendering", "this command")
    what = "it renders to {} colour attachments"
    call.at_most(info.colorAttachmentCount, "maxColorAttachments", what)

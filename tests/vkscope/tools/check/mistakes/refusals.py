"""Scenes of calls that the driver refuses."""

from contextlib import suppress

from tests.vkscope.tools.check import scenes
from tests.vkscope.tools.check.mistakes.writing import PRELUDE, compiled
from vkscope.cts_subset.harness import Buffer, Pipeline, vk


@scenes.scene("invalid-usage", "cannot be bound at bind point", is_single=True)
def what_follows_from_a_refused_command_is_no_second_finding(device, bug):
    code = compiled(PRELUDE + "void main() {}")
    pipeline = Pipeline(device, code, {0: Buffer(device, 4).descriptor()})
    point = vk.VK_PIPELINE_BIND_POINT_GRAPHICS if bug else vk.VK_PIPELINE_BIND_POINT_COMPUTE
    with suppress(vk.VkErrorUnknown), device.execute() as commands:
        vk.vkCmdBindPipeline(commands, point, pipeline.handle)
        vk.vkCmdDispatch(commands, 1, 1, 1)

"""The runtime spells out some of Vulkan's enumerations, since it knows nothing of the registry."""

import pytest

import vkscope
from vkscope.icd import constants

SPELLINGS = {
    vkscope.PipelineStage: "VK_PIPELINE_STAGE_2_{}_BIT",
    vkscope.AccessType: "VK_ACCESS_2_{}_BIT",
    vkscope.ImageLayout: "VK_IMAGE_LAYOUT_{}",
    vkscope.LoadOperation: "VK_ATTACHMENT_LOAD_OP_{}",
    vkscope.StoreOperation: "VK_ATTACHMENT_STORE_OP_{}",
}


@pytest.mark.parametrize("enumeration", SPELLINGS)
def test_values_are_the_registrys(enumeration):
    for name, member in enumeration.__members__.items():
        assert member == getattr(constants, SPELLINGS[enumeration].format(name)), name

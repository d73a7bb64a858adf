"""A profile's cooperative matrices, and devices that are left with none."""

from tests.icd.profiles.test_profiles import described, document, saved
from vkscope.icd import instance
from vkscope.runtime.base.settings import Settings

EXTENSION = "VK_KHR_cooperative_matrix"


def shape(m, n, k, component="FLOAT16"):
    types = {f"{x}Type": f"VK_COMPONENT_TYPE_{component}_KHR" for x in ("A", "B", "C", "Result")}
    return {"MSize": m, "NSize": n, "KSize": k, "scope": "VK_SCOPE_SUBGROUP_KHR", **types}


def device(folder, *shapes):
    profile = document(
        "1.3.0",
        extensions={EXTENSION: 2},
        properties={"VkCooperativeMatrixPropertiesKHR": list(shapes)},
    )
    return described(saved(folder, profile))


def test_only_the_shapes_that_can_run_are_kept(tmp_path):
    kept = device(tmp_path, shape(16, 8, 8), shape(4, 4, 4), shape(16, 16, 16, "FLOAT64"))
    assert [(x["MSize"], x["NSize"], x["KSize"]) for x in kept.matrix_shapes] == [(16, 8, 8)]
    assert EXTENSION in kept.extensions and kept.record["cooperativeMatrix"]


def test_with_no_shape_there_is_no_extension(tmp_path):
    ours = [instance.describe(Settings(subgroup_size=size)) for size in (8, 128)]
    for each in (device(tmp_path, shape(4, 4, 4)), *ours):
        assert EXTENSION not in each.extensions and not each.record["cooperativeMatrix"]

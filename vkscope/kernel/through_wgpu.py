"""A program that compiles WGSL: wgpu makes a pipeline here, and a plugin keeps the module.

    python -m vkscope.kernel.through_wgpu SOURCE OPTIONS OUTPUT

wgpu has no call that gives naga's SPIR-V. OPTIONS is JSON for the pipeline's compute stage.
"""

import json
import os
import sys
from pathlib import Path

from vkscope import manifest
from vkscope.runtime.observation.plugins.interface import Plugin

_FEATURES = {"immediates", "shader-f16", "shader-f64", "shader-int64", "subgroup"}


class Keeper(Plugin):
    def shader_module_create(self, code: bytes) -> None:
        Path(sys.argv[-1]).write_bytes(code)  # Any of wgpu's own come earlier.


def main(source: str, options: str) -> None:
    for name in [x for x in os.environ if x.startswith(("VK_", "VKSCOPE_", "WGPU"))]:
        del os.environ[name]
    driver = str(manifest.find())
    os.environ.update(VK_DRIVER_FILES=driver, VK_ICD_FILENAMES=driver, VKSCOPE_PLUGINS=__file__)
    import wgpu
    from wgpu.backends.wgpu_native.extras import set_instance_extras

    set_instance_extras(backends=["Vulkan"], flags=["Debug"])
    adapter = wgpu.gpu.request_adapter_sync()
    device = adapter.request_device_sync(required_features=_FEATURES & adapter.features)
    try:
        module = device.create_shader_module(label=source, code=Path(source).read_text("utf-8"))
        device.create_compute_pipeline(
            layout="auto", compute={"module": module, **json.loads(options)}
        )
    except wgpu.GPUError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main(*sys.argv[1:3])

"""Runs shaders as their users do, each in four workgroups: `python hosts.py [--plain] FILE...`.

Each reads `src` and writes `dst`, which is saved beside it. `--plain` asks for no lines.
"""

import re
import sys
from pathlib import Path

import numpy as np


def values(name):
    return np.random.default_rng(1).integers(0, 256, 250 if "scan" in name else 256, np.uint32)


def through_wgpu(paths, has_lines):
    import wgpu
    from wgpu.backends.wgpu_native.extras import set_instance_extras

    set_instance_extras(backends=["Vulkan"], flags=["Debug" if has_lines else "Default"])
    device = wgpu.gpu.request_adapter_sync().request_device_sync()
    for path in paths:
        module = device.create_shader_module(label=path.name, code=path.read_text())
        pipeline = device.create_compute_pipeline(layout="auto", compute={"module": module})
        src, dst = (
            device.create_buffer_with_data(data=values(path.name), usage="STORAGE|COPY_SRC")
            for _ in range(2)
        )
        numbers = map(int, re.findall(r"@binding\((\d)\)", path.read_text()))
        entries = [
            {"binding": n, "resource": {"buffer": x}}
            for n, x in zip(numbers, (src, dst), strict=True)
        ]
        group = device.create_bind_group(layout=pipeline.get_bind_group_layout(0), entries=entries)
        encoder = device.create_command_encoder()
        work = encoder.begin_compute_pass()
        work.set_pipeline(pipeline)
        work.set_bind_group(0, group)
        work.dispatch_workgroups(4)
        work.end()
        device.queue.submit([encoder.finish()])
        Path(f"{path}.out").write_bytes(device.queue.read_buffer(dst))


def through_slangpy(paths, has_lines):
    import slangpy

    options = {"debug_info": slangpy.SlangDebugInfoLevel.standard} if has_lines else {}
    device = slangpy.Device(type=slangpy.DeviceType.vulkan, compiler_options=options)
    usage = slangpy.BufferUsage.shader_resource | slangpy.BufferUsage.unordered_access
    for path in paths:
        kernel = device.create_compute_kernel(device.load_program(str(path.absolute()), ["main"]))
        src, dst = (device.create_buffer(usage=usage, data=values(path.name)) for _ in range(2))
        buffers = {"src": src, "dst": dst}
        given = buffers if "scan" in path.name else {"vars": buffers}
        kernel.dispatch(thread_count=[32, 8, 1] if "matmul" in path.name else [256, 1, 1], **given)
        dst.to_numpy().tofile(f"{path}.out")


def through_kernel(paths, _):
    import vkscope

    for path in paths:
        dst = values(path.name)
        vkscope.Kernel(path).dispatch(values(path.name), dst, groups=4)
        dst.tofile(f"{path}.out")


if __name__ == "__main__":
    paths = [Path(each) for each in sys.argv[1:] if each != "--plain"]
    hosts = {".wgsl": through_wgpu, ".slang": through_slangpy, ".hlsl": through_kernel}
    hosts[paths[0].suffix](paths, "--plain" not in sys.argv)

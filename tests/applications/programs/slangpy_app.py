"""SlangPy: a function and its autodiff gradient over tensors.  --alt: a shared-memory scan."""

import numpy as np
import slangpy as spy
from appcheck import ALT, error, finish

WAVE = """
[Differentiable]
float wave(float x, float k) { return exp(-x * x) * sin(k * x); }
"""
SCAN = """
groupshared uint tile[64];
[shader("compute")] [numthreads(64, 1, 1)]
void scan(uint3 g: SV_DispatchThreadID, uint3 l: SV_GroupThreadID,
          StructuredBuffer<uint> src, RWStructuredBuffer<uint> dst) {
    tile[l.x] = src[g.x];
    for (uint step = 1; step < 64; step *= 2) {
        GroupMemoryBarrierWithGroupSync();
        uint left = l.x >= step ? tile[l.x - step] : 0;
        GroupMemoryBarrierWithGroupSync();
        tile[l.x] += left;
    }
    dst[g.x] = tile[l.x];
}
"""
rng = np.random.default_rng(4)
device = spy.create_device(spy.DeviceType.vulkan)


def gradient():
    module = spy.Module.load_from_source(device, "wave", WAVE)
    values = rng.normal(size=1024).astype(np.float32)
    x = spy.Tensor.from_numpy(device, values).with_grads(zero=True)
    y = module.wave(x, 3.0, _result="tensor").with_grads()
    y.grad.copy_from_numpy(np.ones_like(values))
    module.wave.bwds(x, 3.0, _result=y)
    bell = np.exp(-values * values)
    slope = bell * (3 * np.cos(3 * values) - 2 * values * np.sin(3 * values))
    return {
        "value": error(y.to_numpy(), bell * np.sin(3 * values)),
        "gradient": error(x.grad.to_numpy(), slope),
    }


def scan():
    module = device.load_module_from_source("scan", SCAN)
    kernel = device.create_compute_kernel(
        device.link_program([module], [module.entry_point("scan")])
    )
    values = rng.integers(0, 100, 1024, np.uint32)
    src = device.create_buffer(usage=spy.BufferUsage.shader_resource, data=values)
    dst = device.create_buffer(usage=spy.BufferUsage.unordered_access, size=values.nbytes)
    kernel.dispatch(thread_count=[values.size, 1, 1], src=src, dst=dst)
    return {"scan": error(dst.to_numpy().view(np.uint32), values.reshape(-1, 64).cumsum(1).ravel())}


finish(
    "slangpy " + ("scan" if ALT else "autodiff"),
    device.info.adapter_name,
    scan() if ALT else gradient(),
    1e-4,
)

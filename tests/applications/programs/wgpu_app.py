"""wgpu: a tiled matmul in workgroup memory.  --alt: texture Sobel with an atomic edge count.

--draw: the scene in wgpu_scene.py.
"""

import os
import sys

import numpy as np
import wgpu_scene
from appcheck import ALT, error, finish

os.environ["WGPU_BACKEND_TYPE"] = "Vulkan"
import wgpu
from wgpu.backends.wgpu_native.extras import set_instance_extras

MATMUL = """
const N = 64u;
@group(0) @binding(0) var<storage, read> a: array<f32>;
@group(0) @binding(1) var<storage, read> b: array<f32>;
@group(0) @binding(2) var<storage, read_write> c: array<f32>;
var<workgroup> ta: array<array<f32, 8>, 8>;
var<workgroup> tb: array<array<f32, 8>, 8>;
@compute @workgroup_size(8, 8)
fn main(@builtin(global_invocation_id) g: vec3u, @builtin(local_invocation_id) l: vec3u) {
    var sum = 0.0;
    for (var t = 0u; t < N; t += 8u) {
        ta[l.y][l.x] = a[g.y * N + t + l.x];
        tb[l.y][l.x] = b[(t + l.y) * N + g.x];
        workgroupBarrier();
        for (var k = 0u; k < 8u; k++) { sum += ta[l.y][k] * tb[k][l.x]; }
        workgroupBarrier();
    }
    c[g.y * N + g.x] = sum;
}"""
SOBEL = """
@group(0) @binding(0) var src: texture_2d<f32>;
@group(0) @binding(1) var dst: texture_storage_2d<r32float, write>;
@group(0) @binding(2) var<storage, read_write> edges: atomic<u32>;
fn at(p: vec2i, x: i32, y: i32) -> f32 {
    let last = vec2i(textureDimensions(src)) - 1;
    return textureLoad(src, clamp(p + vec2i(x, y), vec2i(0), last), 0).g;
}
@compute @workgroup_size(8, 8)
fn main(@builtin(global_invocation_id) g: vec3u) {
    let p = vec2i(g.xy);
    let slope = at(p, 1, -1) + 2 * at(p, 1, 0) + at(p, 1, 1)
        - at(p, -1, -1) - 2 * at(p, -1, 0) - at(p, -1, 1);
    textureStore(dst, p, vec4f(slope));
    if abs(slope) > 255.5 / 255.0 { atomicAdd(&edges, 1u); }
}"""
N = 64
rng = np.random.default_rng(3)
set_instance_extras(backends=["Vulkan"])
adapter = wgpu.gpu.request_adapter_sync()
if adapter.info["backend_type"] != "Vulkan":
    sys.exit("wgpu is not on Vulkan")
device = adapter.request_device_sync()


def storage(array):
    return device.create_buffer_with_data(data=array, usage="STORAGE|COPY_SRC")


def launch(code, resources):
    module = device.create_shader_module(code=code)
    pipeline = device.create_compute_pipeline(
        layout="auto", compute={"module": module, "entry_point": "main"}
    )
    entries = [{"binding": i, "resource": r} for i, r in enumerate(resources)]
    encoder = device.create_command_encoder()
    compute = encoder.begin_compute_pass()
    compute.set_pipeline(pipeline)
    compute.set_bind_group(
        0, device.create_bind_group(layout=pipeline.get_bind_group_layout(0), entries=entries)
    )
    compute.dispatch_workgroups(N // 8, N // 8)
    compute.end()
    device.queue.submit([encoder.finish()])


def matmul():
    a, b = rng.normal(size=(2, N, N)).astype(np.float32)
    buffers = [storage(x) for x in (a, b, np.zeros_like(a))]
    launch(MATMUL, [{"buffer": x} for x in buffers])
    got = np.frombuffer(device.queue.read_buffer(buffers[2]), np.float32).reshape(N, N)
    return {"product": error(got, a.astype(float) @ b)}


def sobel():
    pixels = rng.integers(0, 256, (N, N, 4), np.uint8)
    size, rows = (N, N, 1), {"bytes_per_row": 4 * N}
    src = device.create_texture(size=size, format="rgba8unorm", usage="TEXTURE_BINDING|COPY_DST")
    dst = device.create_texture(size=size, format="r32float", usage="STORAGE_BINDING|COPY_SRC")
    edges = storage(np.zeros(1, np.uint32))
    device.queue.write_texture({"texture": src}, pixels, rows, size)
    launch(SOBEL, [src.create_view(), dst.create_view(), {"buffer": edges}])
    got = np.frombuffer(
        device.queue.read_texture({"texture": dst}, rows, size), np.float32
    ).reshape(N, N)
    green = np.pad(pixels[..., 1].astype(int), 1, "edge")
    dx = green[:, 2:] - green[:, :-2]
    want = dx[:-2] + 2 * dx[1:-1] + dx[2:]
    count = np.frombuffer(device.queue.read_buffer(edges), np.uint32)[0]
    return {"slope": error(got, want / 255), "edges": error(count, (abs(want) > 255).sum())}


if "--draw" in sys.argv:
    finish("wgpu scene", adapter.info["device"], wgpu_scene.compare(device), 1e-3)
finish(
    "wgpu " + ("sobel" if ALT else "matmul"),
    adapter.info["device"],
    sobel() if ALT else matmul(),
    1e-5,
)

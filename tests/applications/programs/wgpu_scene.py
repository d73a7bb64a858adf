"""For wgpu --draw: textured cubes that pass through one another, drawn off screen."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np

SHADER = """
@group(0) @binding(0) var image: texture_2d<f32>;
@group(0) @binding(1) var filtering: sampler;
struct Corner { @builtin(position) at: vec4f, @location(0) uv: vec2f, @location(1) light: f32 }
fn turned(p: vec2f, angle: f32) -> vec2f {
    return mat2x2f(cos(angle), sin(angle), -sin(angle), cos(angle)) * p;
}
@vertex
fn place(@location(0) at: vec3f, @location(1) uv: vec2f, @location(2) shift: vec4f) -> Corner {
    let xz = turned(at.xz, shift.w);
    let p = vec3f(xz.x, turned(vec2f(at.y, xz.y), 0.5)) + shift.xyz;
    return Corner(vec4f(1.5 * p.xy, 1.1 * (p.z - 1), p.z), uv, 0.7 + 0.3 * at.y);
}
@fragment fn paint(corner: Corner) -> @location(0) vec4f {
    return vec4f(textureSample(image, filtering, corner.uv).rgb * corner.light, 1);
}"""
SIZE, TEXELS = 256, 16
CUBES = np.float32([[-1, 0, 5, 0.6], [0.4, 0.5, 5.5, 1.9], [1.6, -1.4, 6, 0.2], [0, 0, 9, 1]])


def _cube():
    square = [(-1, -1), (1, -1), (-1, 1), (1, 1)]
    corners = [
        [*np.roll([side, u, v], axis), u, v]
        for axis in range(3)
        for side in (-1, 1)
        for u, v in square
    ]
    return np.float32(corners), np.uint16(4 * np.arange(6)[:, None] + [0, 1, 2, 2, 1, 3])


def _layout(stride, step_mode, *attributes):
    members = [
        dict(zip(("shader_location", "format", "offset"), x, strict=True)) for x in attributes
    ]
    return {"array_stride": stride, "step_mode": step_mode, "attributes": members}


def draw(device):
    def texture(side, format, usage):
        return device.create_texture(size=(side, side, 1), format=format, usage=usage)

    color = texture(SIZE, "rgba8unorm", "RENDER_ATTACHMENT|COPY_SRC")
    depth = texture(SIZE, "depth24plus", "RENDER_ATTACHMENT")
    image = texture(TEXELS, "rgba8unorm", "TEXTURE_BINDING|COPY_DST")
    texels = np.random.default_rng(5).integers(0, 256, (TEXELS, TEXELS, 4), np.uint8)
    device.queue.write_texture(
        {"texture": image}, texels, {"bytes_per_row": 4 * TEXELS}, image.size
    )
    module = device.create_shader_module(code=SHADER)
    buffers = [
        _layout(20, "vertex", (0, "float32x3", 0), (1, "float32x2", 12)),
        _layout(16, "instance", (2, "float32x4", 0)),
    ]
    pipeline = device.create_render_pipeline(
        layout="auto",
        vertex={"module": module, "buffers": buffers},
        fragment={"module": module, "targets": [{"format": color.format}]},
        depth_stencil={
            "format": depth.format,
            "depth_write_enabled": True,
            "depth_compare": "less",
        },
    )
    sampler = device.create_sampler(
        mag_filter="linear", min_filter="linear", address_mode_u="repeat", address_mode_v="repeat"
    )
    entries = [{"binding": n, "resource": x} for n, x in enumerate((image.create_view(), sampler))]
    group = device.create_bind_group(layout=pipeline.get_bind_group_layout(0), entries=entries)
    vertices, indices = _cube()
    encoder = device.create_command_encoder()
    scene = encoder.begin_render_pass(
        color_attachments=[{"view": color.create_view(), "load_op": "clear", "store_op": "store"}],
        depth_stencil_attachment={
            "view": depth.create_view(),
            "depth_clear_value": 1.0,
            "depth_load_op": "clear",
            "depth_store_op": "discard",
        },
    )
    scene.set_pipeline(pipeline)
    scene.set_bind_group(0, group)
    for slot, data in enumerate((vertices, CUBES)):
        scene.set_vertex_buffer(slot, device.create_buffer_with_data(data=data, usage="VERTEX"))
    scene.set_index_buffer(device.create_buffer_with_data(data=indices, usage="INDEX"), "uint16")
    scene.draw_indexed(indices.size, len(CUBES))
    scene.end()
    device.queue.submit([encoder.finish()])
    return device.queue.read_texture({"texture": color}, {"bytes_per_row": 4 * SIZE}, color.size)


def compare(device):
    """The share of pixels that are more than 2/255 from those of the system's lavapipe."""
    if "--pixels" in sys.argv:
        sys.stdout.buffer.write(draw(device))
        sys.exit()
    manifests = os.pathsep.join(map(str, Path("/usr/share/vulkan/icd.d").glob("lvp_icd*.json")))
    environment = os.environ | {"VK_DRIVER_FILES": manifests}
    theirs = subprocess.check_output([sys.executable, *sys.argv, "--pixels"], env=environment)
    got, want = (
        np.frombuffer(x, np.uint8).reshape(-1, 4).astype(int) for x in (draw(device), theirs)
    )
    return {"pixels": float(np.mean(abs(got - want).max(axis=1) > 2))}

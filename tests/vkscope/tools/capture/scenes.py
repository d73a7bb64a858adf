"""Applications to capture. Each runs in a process of its own."""

import numpy as np

from vkscope.cts_subset.cases import matrices
from vkscope.cts_subset.harness import (
    Buffer,
    Descriptor,
    Device,
    Image,
    Instance,
    Pipeline,
    Sampler,
    run,
    vk,
)

SECRET = b"out of the dispatch's reach....."

SCALE = """#version 450
layout(local_size_x = 8) in;
layout(constant_id = 3) const float FACTOR = 1;
layout(push_constant) uniform Push { float bias; };
layout(binding = 0) buffer Source { float src[]; };
layout(binding = 1) buffer Target { float dst[]; };
void main() { uint i = gl_GlobalInvocationID.x; dst[i] += src[i] * FACTOR + bias; }
"""

IMAGES = """#version 450
layout(local_size_x = 4, local_size_y = 4) in;
layout(binding = 0) uniform sampler2DArray layers;
layout(binding = 1) uniform usamplerBuffer table;
layout(binding = 2, rgba32f) uniform image2D targets[2];
void main() {
    ivec2 at = ivec2(gl_GlobalInvocationID.xy);
    vec4 texel = textureLod(layers, vec3(vec2(at) / 2 + 0.125, 1), 1);
    vec4 old = imageLoad(targets[0], at);
    imageStore(targets[0], at, old + texel + texelFetch(table, at.x).x);
}
"""

LIST = """#version 450
#extension GL_EXT_buffer_reference : require
layout(buffer_reference) buffer Node;
layout(buffer_reference, buffer_reference_align = 8) buffer Node { Node next; uint value; };
layout(push_constant) uniform Push { Node head; uint steps; };
layout(binding = 0) buffer Sum { uint sum[]; };
void main() {
    Node node = head;
    for (uint i = 0; i < steps; i++) {
        sum[0] += atomicAdd(node.value, 100);
        node = node.next;
    }
}
"""

ENDLESS = """#version 450
layout(binding = 0) buffer Counter { uint counter[]; };
void main() { while (counter[0] != 1) counter[0] += 2; }
"""


def endless():
    with Instance() as instance, Device(instance) as device:
        run(device, ENDLESS, np.uint32([8]))


def scale(counts=(16,), written=16):
    """Adds 2 * (0, 1, 2...) + 0.5 to ones, of which only the first `written` exist."""
    with Instance() as instance, Device(instance) as device:
        source = Buffer(device, 256)
        source.array[:64] = np.arange(16, dtype=np.float32).view(np.uint8)
        source.array[64:96] = list(SECRET)
        target = device.create("Buffer", size=64, usage=0x23)
        vk.vkBindBufferMemory(device.handle, target, device.allocate(64), 0)
        info = vk.VkDescriptorBufferInfo(target, 0, 64)
        bindings = {
            0: source.descriptor(size=64),
            1: Descriptor(vk.VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, "pBufferInfo", info),
        }
        pipeline = Pipeline(device, SCALE, bindings, push_size=4, specialization={3: 2.0})
        with device.execute() as commands:
            vk.vkCmdFillBuffer(commands, target, 0, 4 * written, 0x3F800000)
        for count in counts:
            with device.execute() as commands:
                pipeline.dispatch(commands, count // 8, np.float32([0.5]))


def images():
    with Instance() as instance, Device(instance, "descriptorBindingPartiallyBound") as device:
        usage = vk.VK_IMAGE_USAGE_SAMPLED_BIT
        layers = Image(device, "R32_SFLOAT", (8, 8), usage, levels=2, layers=2)
        layers.write(np.arange(32, dtype=np.float32), level=1)
        layers.write(np.frombuffer(SECRET * 16, np.float32))
        part = vk.VkImageSubresourceRange(1, 1, 1, 0, 2)
        swizzle = vk.VkComponentMapping(g=vk.VK_COMPONENT_SWIZZLE_R)
        view = layers.view(subresourceRange=part, components=swizzle)
        white = vk.VK_BORDER_COLOR_FLOAT_OPAQUE_WHITE
        mirror = vk.VK_SAMPLER_ADDRESS_MODE_MIRRORED_REPEAT
        border = vk.VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_BORDER
        sampler = Sampler(device, addressModeU=border, addressModeV=mirror, borderColor=white)
        table = Buffer(device, np.uint16([100, 200, 300, 400])).texels("R16_UINT", "uniform")
        target = Image(device, "R32G32B32A32_SFLOAT", (4, 4))
        target.write(np.full(64, 0.5, np.float32))
        unwritten = Descriptor(vk.VK_DESCRIPTOR_TYPE_STORAGE_IMAGE, "pImageInfo", None)
        run(
            device,
            IMAGES,
            layers.descriptor(sampler, view),
            table,
            [target.descriptor(), unwritten],
        )


def linked_list(steps=3):
    """Of 1, 2 and 3, each in an allocation of its own. A fourth step finds nothing."""
    with Instance() as instance, Device(instance, "bufferDeviceAddress") as device:
        Buffer(device, np.frombuffer(SECRET, np.uint8))
        # Lavapipe 26 follows the last address even where the shader does not.
        address = 0x7000_0000_0000 if steps > 3 else Buffer(device, 16).address
        for value in (3, 2, 1):
            address = Buffer(device, np.uint64([address, value])).address
        run(device, LIST, np.uint32([0]), push=np.uint64([address, steps]), target="vulkan1.2")


def matrix():
    """Copies 0, 1, 2... as one cooperative matrix."""
    shader = matrices.MatrixShader(32)
    shader.buffer("source", "f16")
    shader.buffer("target", "f16")
    of = shader.matrix("f16", 16, 16, matrices.A)
    loaded = shader.load(of, shader.at("source"), matrices.ROW_MAJOR, 16)
    shader.store(loaded, shader.at("target"), matrices.ROW_MAJOR, 16)
    with Instance() as instance, Device(instance, "cooperativeMatrix") as device:
        shader.dispatch(device, np.arange(256, dtype=np.float16), np.zeros(256, np.float16))

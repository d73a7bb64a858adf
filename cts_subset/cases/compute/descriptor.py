"""Arrays of descriptors, and accesses beyond what a descriptor covers."""

import numpy as np

from vkscope.cts_subset import expect
from vkscope.cts_subset.case import case
from vkscope.cts_subset.cases.glsl import glsl
from vkscope.cts_subset.cases.operands import Array
from vkscope.cts_subset.harness import Buffer, Descriptor, Device, Image, Sampler, run, vk

# How each kind of resource is declared, and how its first word is read.
RESOURCES = {
    "StorageBuffer": ("buffer B { uint word; }", "{}.word"),
    "UniformBuffer": ("uniform B { uint word; }", "{}.word"),
    "StorageTexelBuffer": ("layout(r32ui) uniform uimageBuffer", "imageLoad({}, 0).x"),
    "UniformTexelBuffer": ("uniform utextureBuffer", "texelFetch({}, 0).x"),
    "StorageImage": ("layout(r32ui) uniform uimage2D", "imageLoad({}, ivec2(0)).x"),
    "SampledImage": ("uniform usampler2D", "textureLod({}, vec2(0.5), 0).x"),
}


def _holding(device: Device, kind: str, words: Array) -> Descriptor:
    if kind.endswith("Image"):
        usage = vk.VK_IMAGE_USAGE_STORAGE_BIT | vk.VK_IMAGE_USAGE_SAMPLED_BIT
        image = Image(device, "R32_UINT", (1, 1), usage)
        image.write(words)
        return image.descriptor("storage" if kind == "StorageImage" else Sampler(device))
    buffer, use = Buffer(device, words), kind[:7].lower()
    return buffer.texels("R32_UINT", use) if "Texel" in kind else buffer.descriptor(use)


@case(
    lambda kind, index: [
        f"shader{kind}ArrayDynamicIndexing",
        *[f"shader{kind}ArrayNonUniformIndexing", "runtimeDescriptorArray"] * ("non" in index),
    ],
    kind=RESOURCES.keys(),
    index={"per_workgroup": "gl_WorkGroupID.x", "per_invocation": "nonuniformEXT(i % 3)"},
)
def indexing(device: Device, kind: str, index: str) -> None:
    declaration, read = RESOURCES[kind]
    uniform = "non" not in index
    array = f"layout(binding = 1) {declaration} array[{'3' * uniform}];"
    body = f"results[i] = {read.format(f'array[{index}]')};"
    source = glsl(body, array, extensions="EXT_nonuniform_qualifier")
    descriptors = [_holding(device, kind, np.full(4, 10 + n, np.uint32)) for n in range(3)]
    (got,) = run(device, source, np.zeros(192, np.uint32), descriptors, groups=3)
    expect.equal(got, 10 + (np.arange(192) // 64 if uniform else np.arange(192) % 3))


@case("shaderStorageBufferArrayNonUniformIndexing")
def stores_and_lengths_through_an_array(device: Device) -> None:
    body = """
        atomicAdd(array[nonuniformEXT(i % 3)].words[0], 1);
        array[nonuniformEXT(i % 3)].words[1 + i / 3] = i;
        results[i] = array[gl_NumWorkGroups.x].words.length();
    """
    array = "layout(binding = 1) buffer B { uint words[]; } array[3];"
    buffers = [Buffer(device, np.zeros(21 + n, np.uint32)) for n in range(3)]
    source = glsl(body, array, size=(60,), extensions="EXT_nonuniform_qualifier")
    (lengths,) = run(device, source, np.zeros(60, np.uint32), [b.descriptor() for b in buffers])
    expect.equal(lengths, 22, "length of buffer 1")
    for n, buffer in enumerate(buffers):
        expect.equal(buffer.array[:21], [20, *range(n, 60, 3)], f"buffer {n}")


@case("robustBufferAccess2", access=("load", "store", "atomic"))
def beyond_the_range(device: Device, access: str) -> None:
    """Loads give zero and stores are lost, even where the buffer goes on."""
    statement = {
        "load": "results[i] = words[at];",
        "store": "words[at] = 7; results[i] = 0;",
        "atomic": "atomicExchange(words[at], 7); results[i] = 0;",
    }[access]
    block = "layout(binding = 1) buffer B { uint words[]; };"
    data, at = np.arange(1, 257, dtype=np.uint32), np.r_[-60:130:3].astype(np.int32)
    at[:2] = 2**20, -(2**20)
    buffer, inside = Buffer(device, data), (at >= 0) & (at < 64)
    source = glsl(f"int at = int(results[i]); {statement}", block)
    (got,) = run(device, source, at, buffer.descriptor(offset=256, size=256))
    if access == "load":
        expect.equal(got, (at + 65) * inside, "loaded")
    else:
        data[64 + at[inside]] = 7
    expect.equal(buffer.array, data, "buffer")


@case("nullDescriptor")
def null_reads_zero(device: Device) -> None:
    declarations = """
        layout(binding = 1) buffer B { uint words[]; };
        layout(binding = 2, rgba32ui) uniform uimage2D picture;
    """
    body = """
        words[i] = 1;
        imageStore(picture, ivec2(i), uvec4(1));
        results[i] = words[i + 64] + words.length() + imageLoad(picture, ivec2(i, 99)).x
            + imageSize(picture).x;
    """
    nothing = vk.VkDescriptorBufferInfo(range=vk.VK_WHOLE_SIZE)
    buffer = Descriptor(vk.VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, "pBufferInfo", nothing)
    image = Descriptor(
        vk.VK_DESCRIPTOR_TYPE_STORAGE_IMAGE, "pImageInfo", vk.VkDescriptorImageInfo()
    )
    (got,) = run(device, glsl(body, declarations), np.ones(64, np.uint32), buffer, image)
    expect.equal(got, 0)

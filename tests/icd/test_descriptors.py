"""Descriptor layouts, pools and updates, seen through what a shader then reads."""

import numpy as np

from tests import harness
from tests.icd.refusals import refused, says
from vkscope.cts_subset.harness import Buffer, Image, Pipeline, Sampler, ffi, vk

COMPUTE = vk.VK_PIPELINE_BIND_POINT_COMPUTE
STORAGE = vk.VK_DESCRIPTOR_TYPE_STORAGE_BUFFER
INLINE = vk.VK_DESCRIPTOR_TYPE_INLINE_UNIFORM_BLOCK
PUSH = vk.VK_DESCRIPTOR_SET_LAYOUT_CREATE_PUSH_DESCRIPTOR_BIT_KHR
VARIABLE = vk.VK_DESCRIPTOR_BINDING_VARIABLE_DESCRIPTOR_COUNT_BIT
HEADER = """#version 450
#extension GL_EXT_nonuniform_qualifier : enable
layout(binding = 0) buffer Result { uint result; };
"""
# Shows which buffer is where, as the digits of a number.
DIGITS = f"""{HEADER}
layout(binding = 1) buffer A {{ uint value; }} a[2];
layout(binding = 3) buffer B {{ uint value; }} b;
void main() {{ result = 100 * a[0].value + 10 * a[1].value + b.value; }}"""
DIGIT_BINDINGS = [(0, STORAGE, 1), (1, STORAGE, 2), (2, STORAGE, 0), (3, STORAGE, 1)]


def word(device, value=0):
    return Buffer(device, np.array([value], np.uint32))


def layout_members(bindings, binding_flags=None, flags=0):
    """`bindings` are rows of number, type, count and perhaps immutable samplers."""
    rows = [
        vk.VkDescriptorSetLayoutBinding(*row[:3], vk.VK_SHADER_STAGE_COMPUTE_BIT, *row[3:])
        for row in bindings
    ]
    chain = binding_flags and vk.VkDescriptorSetLayoutBindingFlagsCreateInfo(
        pBindingFlags=binding_flags
    )
    return {"pNext": chain, "flags": flags, "pBindings": rows}


def set_layout(device, *arguments, **options):
    return device.create("DescriptorSetLayout", **layout_members(*arguments, **options))


def pool_of(device, sizes, max_sets=4, flags=0):
    inline = vk.VkDescriptorPoolInlineUniformBlockCreateInfo(maxInlineUniformBlockBindings=4)
    rows = [vk.VkDescriptorPoolSize(*size) for size in sizes]
    return device.create(
        "DescriptorPool", pNext=inline, flags=flags, maxSets=max_sets, pPoolSizes=rows
    )


def allocate(device, pool, *layouts, counts=None):
    chain = counts and vk.VkDescriptorSetVariableDescriptorCountAllocateInfo(
        pDescriptorCounts=counts
    )
    info = vk.VkDescriptorSetAllocateInfo(pNext=chain, descriptorPool=pool, pSetLayouts=layouts)
    return list(vk.vkAllocateDescriptorSets(device.handle, info))


def writing(target, binding, buffers, element=0):
    infos = [vk.VkDescriptorBufferInfo(b and b.handle, 0, vk.VK_WHOLE_SIZE) for b in buffers]
    return vk.VkWriteDescriptorSet(
        dstSet=target,
        dstBinding=binding,
        dstArrayElement=element,
        descriptorType=STORAGE,
        pBufferInfo=infos,
    )


def update(device, *writes, copies=()):
    vk.vkUpdateDescriptorSets(device.handle, len(writes), writes, len(copies), copies)


def copying(source, source_at, target, target_at, count):
    return vk.VkCopyDescriptorSet(
        srcSet=source,
        srcBinding=source_at[0],
        srcArrayElement=source_at[1],
        dstSet=target,
        dstBinding=target_at[0],
        dstArrayElement=target_at[1],
        descriptorCount=count,
    )


def pipeline_for(device, shader, layout):
    return Pipeline(device, shader, layout=device.create("PipelineLayout", pSetLayouts=[layout]))


def dispatch(commands, pipeline, descriptor_set):
    vk.vkCmdBindDescriptorSets(commands, COMPUTE, pipeline.layout, 0, 1, [descriptor_set], 0, None)
    pipeline.dispatch(commands)


def evaluate(device, shader, layout, descriptor_set):
    result = word(device, 0xDEAD)
    update(device, writing(descriptor_set, 0, [result]))
    with device.execute() as commands:
        dispatch(commands, pipeline_for(device, shader, layout), descriptor_set)
    return result.array[0]


def template_for(device, buffers, **members):
    """A template that fills DIGITS from binding 0 on, and its data: every other row is padding."""
    data = np.full((len(buffers), 2, 3), 0xBAD, np.uint64)
    data[:, 1] = [[int(ffi.cast("uint64_t", buffer.handle)), 0, 4] for buffer in buffers]
    entry = vk.VkDescriptorUpdateTemplateEntry(0, 0, len(buffers), STORAGE, 24, 48)
    template = device.create(
        "DescriptorUpdateTemplate", pDescriptorUpdateEntries=[entry], **members
    )
    return template, data


@harness.hosted(VKSCOPE_ENGINE="native")
def test_a_repeated_write_notices_a_changed_element_and_a_destroyed_buffer(device):
    layout = set_layout(device, [(0, STORAGE, 1), (1, STORAGE, 1)])
    (target,) = allocate(device, pool_of(device, [(STORAGE, 2)]), layout)
    source = HEADER + "layout(binding = 1) buffer A { uint a; }; void main() { result += a; }"
    pipeline = pipeline_for(device, source, layout)
    result, one, ten = word(device), word(device, 1), word(device, 10)
    for added in (one, one, one, ten, ten, one):
        update(device, writing(target, 0, [result, added]))
        with device.execute() as commands:
            dispatch(commands, pipeline, target)
    assert result.array[0] == 24
    device.destroy(one.handle)
    with says("was destroyed"):
        update(device, writing(target, 0, [result, one]))


@harness.hosted()
def test_writes_and_copies_roll_over_into_the_next_binding(device):
    layout = set_layout(device, DIGIT_BINDINGS)
    first, second = allocate(device, pool_of(device, [(STORAGE, 8)]), layout, layout)
    one, two, three, four = (word(device, value) for value in (1, 2, 3, 4))
    update(device, writing(first, 1, [one, two, three]))
    assert evaluate(device, DIGITS, layout, first) == 123
    copy = copying(first, (1, 1), second, (1, 0), 2)
    update(device, writing(second, 1, [four, four], element=1), copies=[copy])
    assert evaluate(device, DIGITS, layout, second) == 234
    with says("1 elements past the end"):
        update(device, writing(second, 1, [one] * 4))
    assert evaluate(device, DIGITS, layout, second) == 234


@harness.hosted()
def test_a_template_follows_its_offset_and_stride(device):
    layout = set_layout(device, DIGIT_BINDINGS)
    (target,) = allocate(device, pool_of(device, [(STORAGE, 4)]), layout)
    buffers = [word(device, value) for value in (0, 7, 8, 9)]
    template, data = template_for(device, buffers, descriptorSetLayout=layout)
    vk.vkUpdateDescriptorSetWithTemplate(device.handle, target, template, ffi.from_buffer(data))
    assert evaluate(device, DIGITS, layout, target) == 789


@harness.hosted("VK_KHR_push_descriptor")
def test_pushes_accumulate_and_do_not_reach_earlier_dispatches(device):
    pipeline = pipeline_for(device, DIGITS, set_layout(device, DIGIT_BINDINGS, flags=PUSH))
    early, late, *digits = (word(device, value) for value in (0, 0, 1, 2, 3))
    template, data = template_for(
        device,
        [early, *digits],
        templateType=vk.VK_DESCRIPTOR_UPDATE_TEMPLATE_TYPE_PUSH_DESCRIPTORS_KHR,
        pipelineBindPoint=COMPUTE,
        pipelineLayout=pipeline.layout,
    )
    with device.execute() as commands:
        push = device.instance.raw("vkCmdPushDescriptorSetWithTemplateKHR")
        push(commands, template, pipeline.layout, 0, ffi.from_buffer(data))
        pipeline.dispatch(commands)
        write = writing(None, 0, [late, digits[2]])
        push = device.instance.raw("vkCmdPushDescriptorSetKHR")
        push(commands, COMPUTE, pipeline.layout, 0, 1, [write])
        pipeline.dispatch(commands)
    assert [early.array[0], late.array[0]] == [123, 323]


@harness.hosted()
def test_dynamic_offsets_go_in_binding_order_and_move_a_fixed_window(device):
    result, table = word(device), Buffer(device, np.arange(16, dtype=np.uint32) // 4)

    def window(offset, dynamic):
        return table.descriptor(offset=offset, size=4, dynamic=dynamic)

    bindings = {3: window(0, 16), 1: [window(16, 32), window(0, 32)], 0: result.descriptor()}
    pipeline = Pipeline(device, DIGITS, bindings)
    with device.execute() as commands:
        pipeline.dispatch(commands)
    assert result.array[0] == 321
    for offsets, complaint in (([0], "1 dynamic offsets for 3"), ([48, 0, 0], "do not fit")):
        pipeline.sets.dynamic_offsets = offsets
        with refused(complaint), device.record() as commands:
            pipeline.bind(commands)


@harness.hosted("inlineUniformBlock")
def test_inline_blocks_are_written_and_copied_by_the_byte(device):
    layout = set_layout(device, [(0, STORAGE, 1), (1, INLINE, 12)])
    source, target = allocate(device, pool_of(device, [(STORAGE, 2), (INLINE, 24)]), layout, layout)

    def write(destination, *values):
        data = np.array(values, np.uint32)
        block = vk.VkWriteDescriptorSetInlineUniformBlock(dataSize=12, pData=ffi.from_buffer(data))
        members = {"dstBinding": 1, "descriptorCount": 12, "descriptorType": INLINE}
        update(device, vk.VkWriteDescriptorSet(pNext=block, dstSet=destination, **members))

    write(source, 1, 2, 3)
    write(target, 4, 5, 6)
    update(device, copies=[copying(source, (1, 0), target, (1, 4), 8)])
    shader = f"""{HEADER} layout(binding = 1) uniform Block {{ uint a, b, c; }};
        void main() {{ result = 100 * a + 10 * b + c; }}"""
    assert evaluate(device, shader, layout, target) == 412


@harness.hosted(
    "descriptorBindingStorageBufferUpdateAfterBind",
    "descriptorBindingPartiallyBound",
    "descriptorBindingVariableDescriptorCount",
    "runtimeDescriptorArray",
    "nullDescriptor",
)
def test_a_sparse_variable_array_is_read_at_execution(device):
    late = vk.VK_DESCRIPTOR_BINDING_UPDATE_AFTER_BIND_BIT
    layout = set_layout(
        device,
        [(0, STORAGE, 1), (1, STORAGE, 100_000)],
        [0, late | VARIABLE | vk.VK_DESCRIPTOR_BINDING_PARTIALLY_BOUND_BIT],
        vk.VK_DESCRIPTOR_SET_LAYOUT_CREATE_UPDATE_AFTER_BIND_POOL_BIT,
    )
    pool = pool_of(device, [(STORAGE, 9)], flags=vk.VK_DESCRIPTOR_POOL_CREATE_UPDATE_AFTER_BIND_BIT)
    (target,) = allocate(device, pool, layout, counts=[8])
    shader = f"""{HEADER} layout(binding = 1) buffer A {{ uint value; }} a[];
        void main() {{ result = a[7].value; }}"""
    result = word(device)
    update(device, writing(target, 0, [result]))
    with device.record() as commands:
        dispatch(commands, pipeline_for(device, shader, layout), target)
    for buffer, expected in ((word(device, 5), 5), (word(device, 6), 6), (None, 0)):
        update(device, writing(target, 1, [buffer], element=7))
        device.wait(device.submit(commands))
        assert result.array[0] == expected


@harness.hosted()
def test_an_immutable_sampler_overrides_whatever_is_written(device):
    combined = vk.VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER
    clamping = Sampler(device, addressModeU=vk.VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_EDGE)
    layout = set_layout(device, [(0, STORAGE, 1), (1, combined, 1, [clamping.handle])])
    (target,) = allocate(device, pool_of(device, [(STORAGE, 1), (combined, 1)]), layout)
    image = Image(device, "R32_UINT", (2, 1), vk.VK_IMAGE_USAGE_SAMPLED_BIT)
    image.write(np.array([10, 20], np.uint32))
    info = image.descriptor("sampled").info
    info.sampler = ffi.cast("VkSampler", 0xBAD)
    members = {"dstBinding": 1, "descriptorType": combined, "pImageInfo": [info]}
    update(device, vk.VkWriteDescriptorSet(dstSet=target, **members))
    shader = f"""{HEADER} layout(binding = 1) uniform usampler2D texels;
        void main() {{ result = textureLod(texels, vec2(1.25, 0.5), 0).x; }}"""
    assert evaluate(device, shader, layout, target) == 20


@harness.hosted()
def test_a_pool_runs_out_silently_and_takes_back_what_is_freed(device):
    two, empty = set_layout(device, [(0, STORAGE, 2)]), set_layout(device, [])
    flags = vk.VK_DESCRIPTOR_POOL_CREATE_FREE_DESCRIPTOR_SET_BIT
    pool = pool_of(device, [(STORAGE, 3), (STORAGE, 1)], max_sets=3, flags=flags)

    def runs_out(*layouts):
        info = vk.VkDescriptorSetAllocateInfo(descriptorPool=pool, pSetLayouts=layouts)
        sets = ffi.new("VkDescriptorSet[]", [ffi.cast("VkDescriptorSet", 1)] * len(layouts))
        code = vk.lib.vkAllocateDescriptorSets(device.handle, [info], sets)
        return code == vk.lib.VK_ERROR_OUT_OF_POOL_MEMORY and not any(sets)

    assert runs_out(two, two, two)
    first, *_ = allocate(device, pool, two, two, empty)
    assert runs_out(empty)
    vk.vkFreeDescriptorSets(device.handle, pool, 2, [first, ffi.NULL])
    allocate(device, pool, two)
    vk.vkResetDescriptorPool(device.handle, pool, 0)
    allocate(device, pool, two, two, empty)


@harness.hosted("descriptorBindingVariableDescriptorCount")
def test_layout_support_ends_at_the_limit(device):
    def support(count):
        members = layout_members([(0, STORAGE, 5), (1, STORAGE, count)], [0, VARIABLE])
        variable = vk.VkDescriptorSetVariableDescriptorCountLayoutSupport()
        answer = vk.VkDescriptorSetLayoutSupport(pNext=variable)
        info = vk.VkDescriptorSetLayoutCreateInfo(**members)
        vk.lib.vkGetDescriptorSetLayoutSupport(device.handle, [info], ffi.addressof(answer))
        return answer.supported, variable.maxVariableDescriptorCount

    most = device.properties["maxPerSetDescriptors"] - 5
    assert support(1) == support(most) == (True, most)
    assert not support(most + 1)[0]
    with refused("descriptors in one set"):
        set_layout(device, [(0, STORAGE, 2**32 - 1)])

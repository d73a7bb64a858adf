/* Bugs on the host's side, each with its mended twin (model-labelled). */
#include "harness.h"

static void dispatch_barrier(void) { /* none between two dispatches */
    Buffer between = fresh(LOCAL), out = fresh(COHERENT);
    begin();
    run(doubler(), set_of(counting(), between));
    if (!bug) full();
    run(doubler(), set_of(between, out));
    finish(out);
}

static void upload_two_submits(void) { /* an upload and its user are two submissions to one queue, with nothing between */
    Buffer local = fresh(LOCAL), out = fresh(COHERENT);
    VkPipeline p = doubler();
    begin();
    copy(counting(), local);
    if (!bug) barrier(STAGE(TRANSFER), ACCESS(TRANSFER_WRITE), STAGE(COMPUTE_SHADER), ACCESS(SHADER_READ));
    send(0, 0, 0);
    once(p, set_of(local, out), out);
}

static void timeline_skip(void) { /* the twin waits for 5, which the signal of 10 satisfies */
    VkSemaphore s = timeline();
    Buffer between = produced(), out = fresh(COHERENT);
    send_timed(s, 0, 10);
    begin();
    run(doubler(), set_of(between, out));
    send_timed(s, bug ? 0 : 5, 0);
    begin();
    finish(out);
}

static void source_stage_bottom(void) { /* BOTTOM_OF_PIPE makes no accesses, so nothing becomes available */
    Buffer between = produced();
    barrier(bug ? STAGE(BOTTOM_OF_PIPE) : STAGE(ALL_COMMANDS), ACCESS(MEMORY_WRITE), STAGE(COMPUTE_SHADER), ACCESS(MEMORY_READ));
    consume(between);
}

static void atomic_not_visible(void) { /* a counter is cleared, and the barrier has no destination access */
    Buffer counter = fresh(COHERENT);
    VkPipeline p = shader("", "atomicAdd(dst[0], 1u);");
    begin();
    vkCmdFillBuffer(cb, counter.buffer, 0, BYTES, 0);
    barrier(STAGE(TRANSFER), ACCESS(TRANSFER_WRITE), STAGE(COMPUTE_SHADER), bug ? 0 : ACCESS(SHADER_READ) | ACCESS(SHADER_WRITE));
    run(p, set_of(none, counter));
    finish(counter);
}

static void image_barrier_source(void) { /* the transition after a compute write names a transfer read as its source */
    Image m = image(VK_FORMAT_R32_UINT);
    Buffer out = fresh(COHERENT);
    painted(m, out);
    move(m, LAYOUT(GENERAL), LAYOUT(TRANSFER_SRC_OPTIMAL), bug ? STAGE(TRANSFER) : STAGE(COMPUTE_SHADER), bug ? ACCESS(TRANSFER_READ) : ACCESS(SHADER_WRITE));
    read_back(m, LAYOUT(TRANSFER_SRC_OPTIMAL), out);
}

static void particles(void) { /* simulate, draw, simulate: the draw fetches vertices with no barrier. The twin chains through a later stage */
    Image m = canvas();
    Buffer vertices = fresh(LOCAL);
    run(doubler(), set_of(counting(), vertices));
    if (!bug) barrier(STAGE(COMPUTE_SHADER), ACCESS(SHADER_WRITE), STAGE(VERTEX_INPUT), ACCESS(VERTEX_ATTRIBUTE_READ));
    draw(m, vertices);
    if (bug) full(); else barrier(STAGE(VERTEX_SHADER), 0, STAGE(COMPUTE_SHADER), ACCESS(SHADER_READ) | ACCESS(SHADER_WRITE));
    consume(vertices);
}

static void secondary_renders(void) { /* a secondary command buffer renders, and the picture is copied with no barrier */
    Image m = canvas();
    Buffer vertices = fresh(COHERENT), out = fresh(COHERENT);
    for (uint32_t i = 0; i < 3; i++) vertices.words[i] = 2 * i + 2;
    VkCommandBuffer primary = cb;
    OK(vkAllocateCommandBuffers(dev, &(VkCommandBufferAllocateInfo){S(COMMAND_BUFFER_ALLOCATE_INFO), 0, command_pool, VK_COMMAND_BUFFER_LEVEL_SECONDARY, 1}, &cb));
    OK(vkBeginCommandBuffer(cb, &(VkCommandBufferBeginInfo){S(COMMAND_BUFFER_BEGIN_INFO),
        .pInheritanceInfo = &(VkCommandBufferInheritanceInfo){S(COMMAND_BUFFER_INHERITANCE_INFO)}}));
    draw(m, vertices);
    OK(vkEndCommandBuffer(cb));
    vkCmdExecuteCommands(primary, 1, &cb);
    cb = primary;
    if (!bug) full();
    read_back(m, LAYOUT(GENERAL), out);
}

static void unfilled(const char *body) { /* the first dispatch comes before the host fills the mapped uniforms */
    Buffer u = placed(16, COHERENT, 0, 0), out = fresh(COHERENT);
    VkDescriptorSet set = set_of(counting(), out);
    point_at(set, UNIFORM, 0, u, 0);
    if (!bug) u.words[0] = 3;
    once(shader("layout(binding = 2) uniform U { uint steps; };", body), set, out);
}
static void uniform_unfilled(void) { unfilled("uint s = 0u;\nfor (uint k = 0u; k < steps; k++) s += src[i];\ndst[i] = s;"); }

static void unwritten(Kind kind) { /* a producer skips the tail, and a consumer reads all */
    Buffer between = fresh(kind), out = fresh(COHERENT);
    begin();
    run(shader("", "if (BUG == 0 || i < 4000u) dst[i] = i;"), set_of(none, between));
    full();
    run(doubler(), set_of(between, out));
    finish(out);
}
static void unwritten_output(void) { unwritten(LOCAL); }

static void pushed(uint32_t bytes) {
    Buffer out = fresh(COHERENT);
    VkPipeline p = shader("layout(push_constant) uniform P { uint scale, offset; };", "dst[i] = src[(i + offset) % 4096u] * scale;");
    begin();
    if (bytes) push((uint32_t[]){3, 5}, bytes);
    run(p, set_of(counting(), out));
    finish(out);
}
static void push_unset(void) { pushed(bug ? 0 : 8); } /* vkCmdPushConstants is never called */

static void layout_discard(void) { /* a transition from UNDEFINED throws away what is read next */
    Image m = image(VK_FORMAT_R32_UINT);
    Buffer out = fresh(COHERENT);
    VkDescriptorSet set = painted(m, out);
    transition(m, bug ? LAYOUT(UNDEFINED) : LAYOUT(GENERAL), LAYOUT(GENERAL));
    run(reader(), set);
    finish(out);
}

static VkMappedMemoryRange all_of(Buffer b) { return (VkMappedMemoryRange){S(MAPPED_MEMORY_RANGE), 0, b.memory, 0, VK_WHOLE_SIZE}; }
static void flush(Buffer b) { VkMappedMemoryRange r = all_of(b); OK(vkFlushMappedMemoryRanges(dev, 1, &r)); }
static void missing_flush(void) { /* an input in non-coherent memory is not flushed */
    Buffer in = fresh(CACHED), out = fresh(COHERENT);
    fill(in, 1);
    if (!bug) flush(in);
    once(doubler(), set_of(in, out), out);
}

static void invalidate_unflushed(void) { /* an output is preset and not flushed; the device writes half; the host invalidates and reads all */
    Buffer out = fresh(CACHED);
    fill(out, 7);
    if (!bug) flush(out);
    begin();
    run(shader("", "if (i < 2048u) dst[i] = i;"), set_of(none, out));
    await(submit());
    VkMappedMemoryRange r = all_of(out);
    OK(vkInvalidateMappedMemoryRanges(dev, 1, &r));
    show(out);
}

static void staging_reuse(void) { /* a staging buffer is refilled while the copy from it is pending */
    Buffer staging = counting(), first = fresh(COHERENT), second = fresh(COHERENT);
    begin();
    copy(staging, first);
    VkFence fence = submit();
    if (!bug) await(fence);
    fill(staging, 9000);
    begin();
    copy(staging, second);
    await(submit());
    await(fence);
    show(first);
}

static void descriptor_update_pending(void) { /* a set is pointed elsewhere while a submission uses it */
    Buffer in = counting(), first = counting(), second = counting();
    VkDescriptorSet set = set_of(in, first);
    begin();
    run(doubler(), set);
    VkFence fence = submit();
    if (!bug) await(fence);
    point_at(set, DST, 0, second, 0);
    await(fence);
    show(first);
}

static void reset_pending(void) { /* a command buffer is reset before the wait */
    produced();
    VkFence fence = submit();
    if (!bug) await(fence);
    vkResetCommandBuffer(cb, 0);
    await(fence);
}

static const char *POINTER = "layout(buffer_reference, buffer_reference_align = 4) buffer Words { uint at[]; };\nlayout(push_constant) uniform P { Words words; };";
static void stale(int by_address, int pooled) { /* a buffer is replaced, and the shader is still given the old one */
    Buffer block = placed(2 * BYTES, LOCAL, 0, 0), out = fresh(COHERENT);
    vkDestroyBuffer(dev, block.buffer, 0);
    Buffer old = placed(BYTES, LOCAL, pooled ? block.memory : 0, 0);
    VkDescriptorSet set = set_of(by_address ? none : old, out);
    begin();
    copy(counting(), old);
    await(submit());
    if (pooled) vkDestroyBuffer(dev, old.buffer, 0); else destroy(old);
    Buffer new = placed(BYTES, LOCAL, pooled ? block.memory : 0, pooled ? BYTES : 0);
    if (!bug && !by_address) point_at(set, SRC, 0, new, 0);
    begin();
    vkCmdFillBuffer(cb, new.buffer, 0, BYTES, 50);
    full();
    push(bug ? &old.address : &new.address, 8);
    run(by_address ? shader(POINTER, "dst[i] = words.at[i] * 2u;") : doubler(), set);
    finish(out);
}
static void stale_address(void) { stale(1, 0); }

static void stale_address_pooled(void) { stale(1, 1); }

static void address_misaligned(void) { /* buffer_reference_align is left at its default, 16, and the pointer steps by 4 */
    Buffer out = fresh(COHERENT);
    VkPipeline p = shader("#if BUG\nlayout(buffer_reference) buffer Word { uint value; };\n#else\n"
        "layout(buffer_reference, buffer_reference_align = 4) buffer Word { uint value; };\n#endif\n"
        "layout(push_constant) uniform P { uint64_t base; };", "Word(base + 4u * i).value = i;");
    begin();
    push(&out.address, 8);
    run(p, set_of(none, none));
    finish(out);
}

static void by_array(int second_written, const char *body) {
    Buffer out = fresh(COHERENT), other = fresh(COHERENT);
    fill(other, 9000);
    VkDescriptorSet set = set_of(none, out);
    point_at(set, ARRAY, 0, counting(), 0);
    if (second_written) point_at(set, ARRAY, 1, other, 0);
    once(shader("layout(binding = 4) readonly buffer T { uint at[]; } tables[2];", body), set, out);
}
static void nonuniform_index(void) { /* neighbours pick different descriptors, with no NonUniform decoration */
    by_array(1, "#if BUG\ndst[i] = tables[i % 2u].at[i];\n#else\ndst[i] = tables[nonuniformEXT(i % 2u)].at[i];\n#endif");
}

static void layout_wrong(void) { /* a storage image is read while it is still laid out for transfers */
    Image m = image(VK_FORMAT_R32_UINT);
    Buffer out = fresh(COHERENT);
    VkDescriptorSet set = painted(m, out);
    transition(m, LAYOUT(GENERAL), LAYOUT(TRANSFER_SRC_OPTIMAL));
    if (!bug) transition(m, LAYOUT(TRANSFER_SRC_OPTIMAL), LAYOUT(GENERAL));
    run(reader(), set);
    finish(out);
}

static void fp16_overflow(void) { /* a dot product is accumulated in 16 bits, and reaches infinity */
    Buffer out = fresh(COHERENT);
    once(shader("#if BUG\n#define SUM float16_t\n#else\n#define SUM float\n#endif",
        "SUM sum = SUM(0);\nfor (uint k = 0u; k < 64u; k++) sum += SUM(src[k]) * SUM(src[i % 64u]);\ndst[i] = floatBitsToUint(float(sum));"), set_of(counting(), out), out);
}

const Case cases[] = {
    CASE(dispatch_barrier, ""), CASE(upload_two_submits, ""), CASE(timeline_skip, ""), CASE(source_stage_bottom, ""),
    CASE(atomic_not_visible, ""), CASE(image_barrier_source, ""), CASE(particles, ""), CASE(secondary_renders, ""),
    CASE(uniform_unfilled, ""), CASE(unwritten_output, ""), CASE(push_unset, ""), CASE(layout_discard, ""),
    CASE(missing_flush, ""), CASE(invalidate_unflushed, ""), CASE(staging_reuse, ""), CASE(descriptor_update_pending, ""),
    CASE(reset_pending, ""), CASE(stale_address, ""), CASE(stale_address_pooled, ""), CASE(address_misaligned, ""),
    CASE(nonuniform_index, ""), CASE(layout_wrong, ""), CASE(fp16_overflow, "--not-finite"),
    {0}};

"""Device addresses among the buffers of one allocation, and the line that an address is laid to."""

import numpy as np

from tests.vkscope.tools.check import scenes
from tests.vkscope.tools.check.mistakes.writing import compiled
from tests.vkscope.tools.check.recording import WRITTEN, Local, barrier, copy_out, fill
from tests.vkscope.tools.check.scenes import scene
from vkscope.cts_subset.harness import Pipeline

BOUNDS, FEATURES = "out-of-bounds", ("bufferDeviceAddress", "shaderInt64")
PRELUDE = """#version 460
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
layout(local_size_x = 64) in;
layout(constant_id = 0) const bool BUG = false;
layout(buffer_reference, buffer_reference_align = 4) buffer Words { uint at[]; };
layout(push_constant) uniform Push { uint64_t first, second; };
#define ME int(gl_GlobalInvocationID.x)
"""


def among_neighbours(message, body):
    """Two buffers of 64 words lie side by side, and a gap follows them."""

    @scene(BOUNDS, message, *FEATURES)
    def run(device, bug):
        block = Local(device, 1024)
        device.destroy(block.handle)
        buffers = [Local(device, 256, block.memory, offset) for offset in (1024, 1280)]
        pipeline = Pipeline(device, compiled(run.source), push_size=16, specialization={0: bug})
        with device.execute() as commands:
            for each in buffers:
                fill(commands, each)
            barrier(commands, WRITTEN, "COMPUTE_SHADER:SHADER_READ|SHADER_WRITE")
            pipeline.dispatch(commands, push=np.uint64([each.address for each in buffers]))

    run.source = f"{PRELUDE}void main() {{\n{body}\n}}"
    return run


index_into_the_next_buffer = among_neighbours(
    "write .* ends 4 bytes past buffer", "Words(first).at[ME + int(BUG)] = 1; // <- here"
)
index_into_the_buffer_before = among_neighbours(
    "read .* begins 4 bytes before buffer", "uint x = Words(second).at[ME - int(BUG)]; // <- here"
)
sum_into_the_next_buffer = among_neighbours(
    "ends 256 bytes past", "Words(4 * ME + first + (BUG ? 256 : 0)).at[0] = 1; // <- here"
)
pointers_into_two_buffers_and_one_into_none = among_neighbours(
    "no buffer is bound",
    """Words chosen = Words(ME % 2 == 0 ? first : second);
    atomicAdd(chosen.at[ME + int(BUG)], 1); // <- here""",
)
back_from_the_end_of_a_buffer = among_neighbours(
    "no buffer is bound",
    """Words end = Words((BUG ? second : first) + 256);
    end.at[BUG ? ME : -1 - ME] = 1; // <- here""",
)


@scene("missing-barrier", "read after the write")
def the_line_that_wrote_one_member_of_many(device, bug):
    buffer = Local(device, 64 * 12)
    code = compiled(the_line_that_wrote_one_member_of_many.source)
    with device.execute() as commands:
        Pipeline(device, code, {0: buffer.descriptor()}).dispatch(commands)
        if not bug:
            barrier(commands, "COMPUTE_SHADER:SHADER_WRITE", "TRANSFER:TRANSFER_READ")
        copy_out(commands, buffer, 7 * 12 + 4)


the_line_that_wrote_one_member_of_many.source = """#version 450
layout(local_size_x = 64) in;
struct Score { uint start, bits, error; };
layout(binding = 0) buffer Scores { Score scores[]; };
void main() {
    scores[gl_LocalInvocationID.x].start = 1;
    scores[gl_LocalInvocationID.x].bits = 2; // <- here
    scores[gl_LocalInvocationID.x].error = 3;
}"""

SCENES, results, test_a_mistake_and_its_twin = scenes.tests(globals(), engines=True)

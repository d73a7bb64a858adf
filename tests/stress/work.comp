#version 450
layout(local_size_x = 64) in;
layout(constant_id = 0) const uint STEP = 1; // so that each pipeline is compiled afresh
layout(binding = 0) buffer Words { uint words[]; };

void main() {
    uint word = gl_GlobalInvocationID.x;
    for (uint i = 0; i < 64 + gl_GlobalInvocationID.x % 2; i++) word = word * 5 + STEP;
    words[gl_GlobalInvocationID.x] = word;
}

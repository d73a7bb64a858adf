#version 450
// The shader of ./application. docs/debugging.md stops at line 19, where it prints a sum of 200.
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Source { float source[]; };
layout(binding = 1) buffer Result { float result[]; };

uint twice(uint value) {
    return 2 * value;
}

void main() {
    uint i = gl_GlobalInvocationID.x;
    uint sum = 178;
    if (i >= result.length()) {
        return;
    }
    for (uint k = 0; k < 2; k++) {
        // i is 11 there, and k is 1
        sum += twice(i);
    }
    result[i] = source[i] + sum;
}

#version 450
layout(local_size_x = 8) in;
layout(std430, binding = 0) readonly buffer Source { uint src[]; };
layout(std430, binding = 1) buffer Result { uint dst[]; };
shared uint tile[8];
struct Pair { vec2 a; int b; };
uint twice(uint v) {
    uint r = v * 2;
    return r;
}
void main() {
    uint i = gl_GlobalInvocationID.x;
    Pair p = Pair(vec2(0.1, i), -7);
    tile[gl_LocalInvocationIndex] = src[i] + 1;
    barrier();
    uint sum = 0;
    for (uint k = 0; k < i % 4; k++) {
        uint i = k + 100;
        sum += twice(i);
    }
    dst[i] = sum + p.b;
}

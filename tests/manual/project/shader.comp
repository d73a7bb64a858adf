#version 450
layout(local_size_x_id = 0) in;
layout(binding = 0) readonly buffer Source { float source[]; };
layout(binding = 1) buffer Result { float result[]; };
void main() { result[gl_GlobalInvocationID.x] = 1 / source[gl_GlobalInvocationID.x]; }

// OpenCL twins of three kernels in examples/kernels, for timing Oclgrind on the same work:
//   oclgrind-kernel --data-races --uninitialized matmul.sim

kernel void matmul(global const float *src, global float *dst) {
    const uint N = 256;
    local float a[16][16], b[16][16];
    uint x = get_global_id(0), y = get_global_id(1), lx = get_local_id(0), ly = get_local_id(1);
    float sum = 0;
    for (uint tile = 0; tile < N; tile += 16) {
        a[ly][lx] = src[y * N + tile + lx];
        b[ly][lx] = src[N * N + (tile + ly) * N + x];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (uint k = 0; k < 16; k++) sum += a[ly][k] * b[k][lx];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    dst[y * N + x] = sum;
}

kernel void reduce(global const float *src, global float *dst) {
    local float partial[256];
    uint l = get_local_id(0);
    partial[l] = src[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint stride = 128; stride > 0; stride >>= 1) {
        if (l < stride) partial[l] += partial[l + stride];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (l == 0) dst[get_group_id(0)] = partial[0];
}

kernel void blur(global const float *src, global float *dst) {
    const int N = 512;
    int x = get_global_id(0), y = get_global_id(1);
    float sum = 0;
    for (int dy = -2; dy <= 2; dy++)
        for (int dx = -2; dx <= 2; dx++)
            sum += src[clamp(y + dy, 0, N - 1) * N + clamp(x + dx, 0, N - 1)];
    dst[y * N + x] = sum / 25;
}

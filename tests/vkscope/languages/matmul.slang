// The square of a 16 by 16 matrix, in tiles of 8 by 8.
static const uint N = 16, TILE = 8;
StructuredBuffer<uint> src;
RWStructuredBuffer<uint> dst;
groupshared uint left[8][8];
groupshared uint right[8][8];

[shader("compute")] [numthreads(8, 8, 1)]
void main(uint3 w: SV_GroupID, uint3 l: SV_GroupThreadID) {
    uint row = w.x / 2 * TILE + l.y;
    uint column = w.x % 2 * TILE + l.x;
    uint sum = 0;
    for (uint t = 0; t < N; t += TILE) {
        left[l.y][l.x] = src[row * N + t + l.x];
        right[l.y][l.x] = src[(t + l.y) * N + column];
        GroupMemoryBarrierWithGroupSync(); // once the tiles are full
        for (uint k = 0; k < TILE; k++)
            sum += left[l.y][k] * right[k][l.x];
        GroupMemoryBarrierWithGroupSync(); // before the next tiles
    }
    dst[row * N + column] = sum;
}

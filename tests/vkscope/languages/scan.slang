// An inclusive scan of each 64 values, divided by how many there have been.
groupshared uint tile[64];

uint mean(uint total, uint count) {
    return total / count;
}

[shader("compute")] [numthreads(64, 1, 1)]
void main(uint3 g: SV_DispatchThreadID, uint l: SV_GroupIndex,
          StructuredBuffer<uint> src, RWStructuredBuffer<uint> dst) {
    uint i = g.x;
    uint first = 0;
    if (i < src.getCount()) first = src[i];
    tile[l] = first;
    for (uint step = 1; step < 64; step *= 2) {
        GroupMemoryBarrierWithGroupSync();
        uint left = l >= step ? tile[l - step] : 0;
        GroupMemoryBarrierWithGroupSync(); // before the stores
        tile[l] += left;
    }
    uint sum = mean(tile[l], l + 1);
    if (i < dst.getCount()) dst[i] = sum;
}

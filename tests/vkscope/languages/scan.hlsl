// An inclusive scan of each 64 values, divided by how many there have been.
StructuredBuffer<uint> src : register(t0);
RWStructuredBuffer<uint> dst : register(u0);
groupshared uint tile[64];

[numthreads(64, 1, 1)]
void scan(uint3 g : SV_DispatchThreadID, uint l : SV_GroupIndex) {
    uint i = g.x, count, stride;
    src.GetDimensions(count, stride);
    uint first = 0;
    if (i < count) first = src[i];
    tile[l] = first;
    for (uint step = 1; step < 64; step *= 2) {
        GroupMemoryBarrierWithGroupSync();
        uint left = 0;
        if (l >= step) left = tile[l - step];
        GroupMemoryBarrierWithGroupSync(); // before the stores
        tile[l] += left;
    }
    if (i < count) dst[i] = tile[l] / (l + 1);
}

// A radix sort of each 64 keys of 8 bits, two bits at a time.
StructuredBuffer<uint> src;
RWStructuredBuffer<uint> dst;
groupshared uint keys[64];
groupshared uint counts[4];

uint digit_of(uint key, uint shift) {
    return (key >> shift) % 4;
}

[shader("compute")] [numthreads(64, 1, 1)]
void main(uint3 g: SV_DispatchThreadID, uint l: SV_GroupIndex) {
    uint key = src[g.x];
    for (uint shift = 0; shift < 8; shift += 2) {
        keys[l] = key;
        if (l < 4) counts[l] = 0;
        GroupMemoryBarrierWithGroupSync();
        uint digit = digit_of(key, shift);
        InterlockedAdd(counts[digit], 1);
        uint rank = 0;
        for (uint j = 0; j < l; j++)
            rank += uint(digit_of(keys[j], shift) == digit);
        GroupMemoryBarrierWithGroupSync(); // once all have counted
        for (uint d = 0; d < digit; d++)
            rank += counts[d];
        keys[rank] = key;
        GroupMemoryBarrierWithGroupSync(); // once all have moved
        key = keys[l];
    }
    dst[g.x] = key;
}

// A radix sort of each 64 keys of 8 bits, two bits at a time.
@group(0) @binding(0) var<storage, read> src: array<u32>;
@group(0) @binding(1) var<storage, read_write> dst: array<u32>;
var<workgroup> keys: array<u32, 64>;
var<workgroup> counts: array<atomic<u32>, 4>;

fn digit_of(key: u32, shift: u32) -> u32 {
    return (key >> shift) % 4u;
}

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) g: vec3u, @builtin(local_invocation_index) l: u32) {
    var key = src[g.x];
    for (var shift = 0u; shift < 8u; shift += 2u) {
        keys[l] = key;
        if l < 4u { atomicStore(&counts[l], 0u); }
        workgroupBarrier();
        let digit = digit_of(key, shift);
        atomicAdd(&counts[digit], 1u);
        var rank = 0u;
        for (var j = 0u; j < l; j++) {
            rank += u32(digit_of(keys[j], shift) == digit);
        }
        workgroupBarrier(); // once all have counted
        for (var d = 0u; d < digit; d++) {
            rank += atomicLoad(&counts[d]);
        }
        keys[rank] = key;
        workgroupBarrier(); // once all have moved
        key = keys[l];
    }
    dst[g.x] = key;
}

// An inclusive scan of each 64 values, divided by how many there have been.
@group(0) @binding(0) var<storage, read> src: array<u32>;
@group(0) @binding(2) var<storage, read_write> dst: array<u32>;
var<workgroup> tile: array<u32, 64>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) g: vec3u, @builtin(local_invocation_index) l: u32) {
    let i = g.x;
    let first = select(0u, src[i], i < arrayLength(&src));
    tile[l] = first;
    for (var step = 1u; step < 64u; step *= 2u) {
        workgroupBarrier();
        let left = select(0u, tile[l - step], l >= step);
        workgroupBarrier(); // before the stores
        tile[l] += left;
    }
    var sum = tile[min(l, 63u)];
    let total = sum;
    let count = l + 1u;
    sum /= count;
    if i < arrayLength(&dst) { dst[i] = sum + select(0u, total / l, false); }
}

// The square of a 16 by 16 matrix, in tiles of 8 by 8.
const N = 16u;
override TILE = 8u;
@group(0) @binding(0) var<storage, read> src: array<u32>;
@group(0) @binding(1) var<storage, read_write> dst: array<u32>;
var<workgroup> left: array<array<u32, 8>, 8>;
var<workgroup> right: array<array<u32, 8>, 8>;

@compute @workgroup_size(8, 8)
fn main(@builtin(workgroup_id) w: vec3u, @builtin(local_invocation_id) l: vec3u) {
    let row = w.x / 2u * TILE + l.y;
    let column = w.x % 2u * TILE + l.x;
    var sum = 0u;
    for (var t = 0u; t < N; t += TILE) {
        left[l.y][l.x] = src[row * N + t + l.x];
        right[l.y][l.x] = src[(t + l.y) * N + column];
        workgroupBarrier(); // once the tiles are full
        for (var k = 0u; k < TILE; k++) {
            sum += left[l.y][k] * right[k][l.x];
        }
        workgroupBarrier(); // before the next tiles
    }
    dst[row * N + column] = sum;
}

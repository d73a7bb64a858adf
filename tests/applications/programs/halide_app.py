"""Halide: a 16-bit box blur, staged in shared memory.  --alt: an integer matrix product."""

import halide as hl
import numpy as np
from appcheck import ALT, error, finish, sole_device_name

N = 64
target = hl.Target("host-vulkan-vk_v13-vk_int8-vk_int16-vk_int64")
pixels = np.random.default_rng(6).integers(0, 256, (N + 2, N + 2), np.uint8)
image = hl.Buffer(pixels)
x, y, x_outer, y_outer, x_inner, y_inner = (hl.Var() for _ in range(6))


def realize(function, shape):
    result = function.realize(shape, target)
    result.copy_to_host()
    return np.array(result)


def blur():
    across, down = hl.Func(), hl.Func()
    across[x, y] = sum(hl.u16(image[x + i, y]) for i in range(3)) / 3
    down[x, y] = hl.u8(sum(across[x, y + i] for i in range(3)) / 3)
    down.gpu_tile(x, y, x_outer, y_outer, x_inner, y_inner, 16, 8)
    across.compute_at(down, x_outer).gpu_threads(x, y)
    rows = sum(pixels[:, i : i + N].astype(int) for i in range(3)) // 3
    return {"blur": error(realize(down, [N, N]), sum(rows[i : i + N] for i in range(3)) // 3)}


def gram():
    product, k = hl.Func(), hl.RDom([(0, N)])
    product[x, y] = hl.i32(0)
    product[x, y] += hl.i32(image[k.x, x]) * image[k.x, y]
    for stage in (product, product.update()):
        stage.gpu_tile(x, y, x_outer, y_outer, x_inner, y_inner, 8, 8)
    rows = pixels[:N, :N].astype(int)
    return {"product": error(realize(product, [N, N]), rows @ rows.T)}


errors = gram() if ALT else blur()
finish("halide " + ("product" if ALT else "blur"), sole_device_name(), errors, 0)

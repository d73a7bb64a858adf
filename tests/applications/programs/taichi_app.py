"""Taichi: atomic reduction, histogram and a struct-for heat stencil.  --alt: n-body steps."""

import sys

import numpy as np
import taichi as ti
from appcheck import ALT, error, finish, sole_device_name

ti.init(arch=ti.vulkan, enable_fallback=False, offline_cache=False)
if ti.lang.impl.current_cfg().arch != ti.vulkan:
    sys.exit("Taichi is not on Vulkan")
rng = np.random.default_rng(2)


def heat():
    n, steps = 64, 4
    old, new = ti.field(ti.f32, (n, n)), ti.field(ti.f32, (n, n))
    bins = ti.field(ti.i32, 16)

    @ti.kernel
    def diffuse(src: ti.template(), dst: ti.template()):
        for i, j in src:
            around = (
                src[(i + 1) % n, j]
                + src[(i - 1) % n, j]
                + src[i, (j + 1) % n]
                + src[i, (j - 1) % n]
            )
            dst[i, j] = 0.5 * src[i, j] + 0.125 * around

    @ti.kernel
    def energy() -> ti.f32:
        total = 0.0
        for i, j in old:
            total += old[i, j] ** 2
        return total

    @ti.kernel
    def histogram():
        for i, j in old:
            ti.atomic_add(bins[ti.cast(old[i, j] * 16, ti.i32)], 1)

    want = rng.random((n, n), np.float32)
    old.from_numpy(want)
    histogram()
    counts = np.bincount((want * 16).astype(int).ravel(), minlength=16)
    for _ in range(steps // 2):
        diffuse(old, new)
        diffuse(new, old)
    for _ in range(steps):
        want = 0.5 * want + 0.125 * sum(np.roll(want, s, a) for s in (1, -1) for a in (0, 1))
    return {
        "stencil": error(old.to_numpy(), want),
        "reduction": error(energy(), (want.astype(float) ** 2).sum()),
        "histogram": error(bins.to_numpy(), counts),
    }


def nbody():
    n, steps, dt = 128, 3, 0.01
    pos, vel = ti.Vector.ndarray(3, ti.f32, n), ti.Vector.ndarray(3, ti.f32, n)

    @ti.kernel
    def step(p: ti.types.ndarray(ndim=1), v: ti.types.ndarray(ndim=1)):
        for i in p:
            pull = ti.Vector([0.0, 0.0, 0.0])
            for j in range(n):
                d = p[j] - p[i]
                pull += d * ti.rsqrt(d.norm_sqr() + 0.1) ** 3
            v[i] += dt * pull
        for i in p:
            p[i] += dt * v[i]

    p, v = rng.normal(size=(n, 3)).astype(np.float32), np.zeros((n, 3))
    pos.from_numpy(p)
    vel.fill(0)
    for _ in range(steps):
        step(pos, vel)
        d = p[None] - p[:, None]
        v = v + dt * (d * ((d * d).sum(2, keepdims=True) + 0.1) ** -1.5).sum(1)
        p = p + dt * v
    return {"position": error(pos.to_numpy(), p), "velocity": error(vel.to_numpy(), v)}


errors = nbody() if ALT else heat()
finish("taichi " + ("n-body" if ALT else "heat"), sole_device_name(), errors, 1e-4)

"""vkdispatch: a shader written in Python.  --alt: an FFT.

It keeps the GIL while threads of its own call Vulkan.
"""

import numpy as np
import vkdispatch as vd
import vkdispatch.codegen as vc
from appcheck import ALT, error, finish

vd.make_context(device_ids=[0])  # Left to itself, it takes only a GPU.
samples = np.random.default_rng(7).standard_normal((2, 256)).astype(np.float32)


def add():
    @vd.shader("values.size")
    def shift(values: vc.Buff[vc.f32], bias: vc.Const[vc.f32]):
        index = vc.global_invocation_id().x
        values[index] = values[index] + bias

    buffer = vd.asbuffer(samples[0])
    shift(buffer, 1.5)
    return {"sum": error(buffer.read(0), samples[0] + 1.5)}


def transform():
    signal = samples[0] + 1j * samples[1]
    buffer = vd.asbuffer(signal.astype(np.complex64))
    vd.fft.fft(buffer)
    got, want = buffer.read(0), np.fft.fft(signal)
    return {"real": error(got.real, want.real), "imaginary": error(got.imag, want.imag)}


errors = transform() if ALT else add()
finish("vkdispatch " + ("fft" if ALT else "add"), vd.get_devices()[0].device_name, errors, 1e-4)

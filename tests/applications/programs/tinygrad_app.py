"""tinygrad, through Dawn's WebGPU: convolution and its gradient.  --alt: attention in float16."""

import os
import platform
from importlib.resources import files

import numpy as np
from appcheck import ALT, error, finish, sole_device_name

os.environ["WEBGPU_PATH"] = str(files("pydawn") / f"lib/libwebgpu_dawn_{platform.machine()}.so")
os.environ |= {"DEV": "WEBGPU", "WEBGPU_BACKEND": "WGPUBackendType_Vulkan", "CACHELEVEL": "0"}
from tinygrad import Tensor

rng = np.random.default_rng(7)


def convolution():
    image, kernel = (
        rng.normal(size=shape).astype(np.float32) for shape in [(2, 4, 18, 18), (8, 4, 3, 3)]
    )
    weights = Tensor(kernel)
    output = Tensor(image).conv2d(weights).relu()
    [gradient] = output.sum().gradient(weights)
    windows = np.lib.stride_tricks.sliding_window_view(image, (3, 3), (2, 3))
    want = np.maximum(np.einsum("ncyxij,ocij->noyx", windows, kernel), 0)
    return {
        "output": error(output.numpy(), want),
        "gradient": error(gradient.numpy(), np.einsum("ncyxij,noyx->ocij", windows, want > 0)),
    }


def attention():
    inputs = rng.normal(size=(3, 2, 32, 16)).astype(np.float16)
    got = Tensor.scaled_dot_product_attention(*map(Tensor, inputs)).numpy()
    query, key, value = inputs.astype(float)
    scores = np.exp(query @ key.swapaxes(1, 2) / 4)
    return {"output": error(got, scores / scores.sum(2, keepdims=True) @ value)}


errors = attention() if ALT else convolution()
label = "tinygrad " + ("attention" if ALT else "convolution")
finish(label, sole_device_name(), errors, 1e-2 if ALT else 1e-4)

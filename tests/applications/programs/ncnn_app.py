"""ncnn: a seeded conv net on the Vulkan path against the same net on the CPU path.

Default: fp32 classifier.  --alt: a depthwise/residual/upsampling net with ncnn's
default options (fp16 and so on when the device offers them).  --matrices: wide
convolutions in fp16, which ncnn runs on cooperative matrices.
"""

import sys
import tempfile
from pathlib import Path

import ncnn
import numpy as np
from appcheck import ALT, error, finish

MATRICES = "--matrices" in sys.argv
IS_HALF = ALT or MATRICES
rng = np.random.default_rng(1)


def weights(outputs, fan_in):
    """One layer in ncnn's .bin format: fp32 tag, weights, bias."""
    w = rng.normal(0, (2 / fan_in) ** 0.5, outputs * fan_in)
    return bytes(4) + np.concatenate([w, rng.normal(0, 0.1, outputs)]).astype("<f4").tobytes()


if MATRICES:
    layers = [
        "Input in 0 1 x",
        "Convolution stem 1 1 x a 0=32 1=3 3=2 4=1 5=1 6=864 9=1",
        "Convolution winograd 1 1 a b 0=48 1=3 4=1 5=1 6=13824 9=1",
        "Convolution pointwise 1 1 b c 0=64 1=1 5=1 6=3072 9=1",
        "Convolution gemm 1 1 c y 0=32 1=3 3=2 5=1 6=18432",
    ]
    model = weights(32, 27) + weights(48, 288) + weights(64, 48) + weights(32, 576)
elif ALT:
    layers = [
        "Input in 0 1 x",
        "Convolution stem 1 1 x a 0=8 1=3 3=2 4=1 5=1 6=216",
        "Split fork 1 2 a a1 a2",
        "ConvolutionDepthWise dw 1 1 a1 b 0=8 1=3 4=1 5=1 6=72 7=8",
        "HardSwish act 1 1 b c",
        "Convolution pw 1 1 c d 0=8 1=1 5=1 6=64",
        "BinaryOp add 2 1 d a2 e 0=0",
        "Interp up 1 1 e f 0=2 1=2.0 2=2.0",
        "Sigmoid out 1 1 f y",
    ]
    model = weights(8, 27) + weights(8, 9) + weights(8, 8)
else:
    layers = [
        "Input in 0 1 x",
        "Convolution c1 1 1 x a 0=16 1=3 4=1 5=1 6=432 9=1",
        "Pooling p1 1 1 a b 0=0 1=2 2=2",
        "Convolution c2 1 1 b c 0=16 1=3 4=1 5=1 6=2304 9=1",
        "Pooling p2 1 1 c d 0=1 4=1",
        "InnerProduct fc 1 1 d e 0=10 1=1 2=160",
        "Softmax out 1 1 e y 0=0 1=1",
    ]
    model = weights(16, 27) + weights(16, 144) + weights(10, 16)
image = rng.normal(size=(3, 32, 32)).astype(np.float32)


def infer(folder, gpu):
    net = ncnn.Net()
    net.opt.use_vulkan_compute = gpu
    net.opt.num_threads = 1
    if not (gpu and IS_HALF):
        net.opt.use_fp16_packed = net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = False
    if net.load_param(f"{folder}/net.param") or net.load_model(f"{folder}/net.bin"):
        sys.exit("ncnn could not load the net")
    if gpu and not net.opt.use_vulkan_compute:
        sys.exit("ncnn fell back to its CPU path")
    with net.create_extractor() as extractor:
        extractor.input("x", ncnn.Mat(image).clone())
        status, out = extractor.extract("y")
        result = np.array(out)
    net.clear()
    if status:
        sys.exit(f"extract failed: {status}")
    return result


if ncnn.get_gpu_count() < 1:
    sys.exit("ncnn found no Vulkan device")
with tempfile.TemporaryDirectory() as folder:
    blobs = sum(int(line.split()[3]) for line in layers)
    Path(folder, "net.param").write_text(
        f"7767517\n{len(layers)} {blobs}\n" + "\n".join(layers) + "\n"
    )
    Path(folder, "net.bin").write_bytes(model)
    errors = {"output": error(infer(folder, True), infer(folder, False))}
# No destroy_gpu_instance(): like most ncnn users, leave that to ncnn's exit handler.
name = ncnn.get_gpu_info(ncnn.get_default_gpu_index()).device_name()
title = "wide net" if MATRICES else "residual net" if ALT else "classifier"
finish(f"ncnn {title}", name, errors, 2e-2 if IS_HALF else 1e-4)

"""IREE: compile matmul + softmax for Vulkan and run it.  --alt: conv2d + ReLU.

--cli runs the module in the stock iree-run-module binary instead of in this process.
--matrices: an fp16 matmul, compiled for a GPU that has cooperative matrices.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import iree.compiler
import iree.runtime as rt
import numpy as np
from appcheck import ALT, error, finish, sole_device_name

SOFTMAX = """
func.func @main(%a: tensor<32x48xf32>, %b: tensor<48x64xf32>) -> tensor<32x64xf32> {
  %zero = arith.constant dense<0.0> : tensor<32x64xf32>
  %p = linalg.matmul ins(%a, %b : tensor<32x48xf32>, tensor<48x64xf32>)
                     outs(%zero : tensor<32x64xf32>) -> tensor<32x64xf32>
  %e = tensor.empty() : tensor<32x64xf32>
  %s = linalg.softmax dimension(1) ins(%p : tensor<32x64xf32>)
                      outs(%e : tensor<32x64xf32>) -> tensor<32x64xf32>
  return %s : tensor<32x64xf32>
}"""
CONV = """
func.func @main(%x: tensor<1x18x18x4xf32>, %w: tensor<3x3x4x8xf32>) -> tensor<1x16x16x8xf32> {
  %zero = arith.constant dense<0.0> : tensor<1x16x16x8xf32>
  %c = linalg.conv_2d_nhwc_hwcf ins(%x, %w : tensor<1x18x18x4xf32>, tensor<3x3x4x8xf32>)
                                outs(%zero : tensor<1x16x16x8xf32>) -> tensor<1x16x16x8xf32>
  %r = arith.maximumf %c, %zero : tensor<1x16x16x8xf32>
  return %r : tensor<1x16x16x8xf32>
}"""
HALVES = """
func.func @main(%a: tensor<128x256xf16>, %b: tensor<256x128xf16>) -> tensor<128x128xf16> {
  %zero = arith.constant dense<0.0> : tensor<128x128xf16>
  %p = linalg.matmul ins(%a, %b : tensor<128x256xf16>, tensor<256x128xf16>)
                     outs(%zero : tensor<128x128xf16>) -> tensor<128x128xf16>
  return %p : tensor<128x128xf16>
}"""
MATRICES = "--matrices" in sys.argv
rng = np.random.default_rng(5)
shapes = [(1, 18, 18, 4), (3, 3, 4, 8)] if ALT else [(32, 48), (48, 64)]
a, b = (rng.normal(size=shape).astype(np.float32) for shape in shapes)
title, source = ("conv+relu", CONV) if ALT else ("matmul+softmax", SOFTMAX)
if MATRICES:
    title, source = "fp16 matmul", HALVES
    a, b = (rng.normal(size=shape).astype(np.float16) for shape in [(128, 256), (256, 128)])
    want = a.astype(float) @ b
elif ALT:
    want = np.maximum(
        sum(a[:, i : i + 16, j : j + 16] @ b[i, j] for i in range(3) for j in range(3)), 0
    )
else:
    want = np.exp(a.astype(float) @ b)
    want /= want.sum(1, keepdims=True)


def staged_copy(device, array):
    """to_host() in 3.14 fails on drivers that offer VK_EXT_external_memory_host."""
    source = array._buffer_view.get_buffer()
    kind = rt.MemoryType.HOST_LOCAL | rt.MemoryType.DEVICE_VISIBLE
    usage = rt.BufferUsage.TRANSFER_TARGET | rt.BufferUsage.MAPPING_SCOPED
    staging = device.allocator.allocate_buffer(int(kind), int(usage), source.byte_length())
    done = rt.HalFence.create_at(device.create_semaphore(0), 1)
    device.queue_copy(source, staging, [], done)
    done.wait()
    return staging.map().asarray(array.shape, array.dtype).copy()


def run_here(binary):
    driver = rt.get_driver("vulkan")
    chosen = driver.query_available_devices()[0]
    config = rt.Config(device=driver.create_device(chosen))
    result = rt.load_vm_module(rt.VmModule.copy_buffer(config.vm_instance, binary), config).main(
        a, b
    )
    try:
        return chosen["name"], result.to_host()
    except ValueError:
        return chosen["name"], staged_copy(config.device, result)


def run_cli(binary):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "net.vmfb").write_bytes(binary)
        np.save(Path(folder, "a"), a)
        np.save(Path(folder, "b"), b)
        options = "--device=vulkan --module=net.vmfb --function=main"
        options += " --input=@a.npy --input=@b.npy --output=@y.npy"
        subprocess.run(["iree-run-module", *options.split()], cwd=folder, check=True)
        return sole_device_name(), np.load(Path(folder, "y.npy"))


target = ["--iree-vulkan-target=ampere"] if MATRICES else []
binary = iree.compiler.compile_str(source, target_backends=["vulkan-spirv"], extra_args=target)
if MATRICES and b"SPV_KHR_cooperative_matrix" not in binary:
    sys.exit("IREE did not use cooperative matrices")
name, got = run_cli(binary) if "--cli" in sys.argv else run_here(binary)
finish(f"iree {title}", name, {"output": error(got, want)}, 1e-2 if MATRICES else 1e-4)

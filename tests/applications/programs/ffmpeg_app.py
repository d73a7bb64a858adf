"""FFmpeg (from PATH): Vulkan filters against its CPU filters, by PSNR.

Default: bilinear scale on planar YUV.  --alt: transpose and box blur on RGBA (right in
FFmpeg 9; 5.1 samples half a texel off).
"""

import re
import subprocess
import sys

import numpy as np
from appcheck import ALT

if ALT:
    layout, shape = "rgba", (64, 48, 4)
    gpu, cpu = (
        "transpose_vulkan,avgblur_vulkan=sizeX=2:sizeY=2",
        "transpose,format=gbrap,avgblur=1",
    )  # both 3x3
else:
    layout, shape = "yuv444p", (3, 24, 32)
    gpu, cpu = "scale_vulkan=w=32:h=24", "scale=32:24:flags=area"


def render(filters, *options):
    command = [
        "ffmpeg",
        "-nostdin",
        "-v",
        "verbose",
        *options,
        "-f",
        "lavfi",
        "-i",
        "testsrc2=size=64x48",
    ]
    command += [
        "-frames:v",
        "2",
        "-vf",
        f"format={layout},{filters},format={layout}",
        "-f",
        "rawvideo",
        "-",
    ]
    run = subprocess.run(command, capture_output=True)
    log = run.stderr.decode(errors="replace")
    if run.returncode:
        sys.exit(f"{log[-2000:]}\nffmpeg exited with {run.returncode}")
    frames = np.frombuffer(run.stdout, np.uint8).reshape(2, *shape).astype(float)
    return (
        frames[:, 1:-1, 1:-1] if ALT else frames
    ), log  # the two blurs treat borders differently


got, log = render(
    f"hwupload,{gpu},hwdownload", "-init_hw_device", "vulkan=vk:0", "-filter_hw_device", "vk"
)
want, _ = render(cpu)
psnr = 10 * np.log10(255**2 / max(np.mean((got - want) ** 2), 1e-6))
print("device:", re.search(r"\]\s+0: (.*) \(\w+\) \(0x", log)[1])
print(
    f"{'PASS' if psnr > 40 else 'FAIL'} ffmpeg {'transpose+blur' if ALT else 'scale'}: "
    f"psnr={psnr:.1f} dB (limit 40)"
)
sys.exit(0 if psnr > 40 else 1)

"""llama.cpp: a seeded two-layer Llama, fully offloaded to Vulkan, against NumPy.

Runs the stock llama-embedding binary (from PATH) and compares every token's final hidden
state.  --alt: Q8_0 weights and flash attention.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from appcheck import ALT, error, finish
from llama_model import write_model

WIDTH, HIDDEN, HEADS, LAYERS = 64, 128, 2, 2
PROMPT = "software-driver"


def reference():
    x = weights["token_embd"][[1] + [3 + byte for byte in f"\u2581{PROMPT}".encode()]].astype(float)
    count, size = len(x), WIDTH // HEADS
    turn = np.exp(1j * np.arange(count)[:, None, None] * 10000.0 ** (-np.arange(0, size, 2) / size))

    def norm(v, name):
        return v / np.sqrt((v * v).mean(1, keepdims=True) + 1e-5) * weights[name]

    for i in range(LAYERS):
        h = norm(x, f"blk.{i}.attn_norm")
        q, k, v = (
            (h @ weights[f"blk.{i}.attn_{part}"].T).reshape(count, HEADS, size) for part in "qkv"
        )
        q, k = ((t.view(complex) * turn).view(float) for t in (q, k))
        attention = np.tril(np.exp(np.einsum("ihd,jhd->hij", q, k) / size**0.5))
        mixed = np.einsum("hij,jhd->ihd", attention / attention.sum(2, keepdims=True), v)
        x = x + mixed.reshape(count, WIDTH) @ weights[f"blk.{i}.attn_output"].T
        h = norm(x, f"blk.{i}.ffn_norm")
        gate, up = h @ weights[f"blk.{i}.ffn_gate"].T, h @ weights[f"blk.{i}.ffn_up"].T
        x = x + (gate / (1 + np.exp(-gate)) * up) @ weights[f"blk.{i}.ffn_down"].T
    x = norm(x, "output_norm")
    return x / np.linalg.norm(x, axis=1, keepdims=True)


def embed(model):
    command = [
        "llama-embedding",
        "-m",
        model,
        "-p",
        PROMPT,
        "-t",
        "1",
        "-c",
        "256",
        "-v",
        "--no-warmup",
    ]
    command += ["--pooling", "none", "--embd-output-format", "array", "-fa", "on" if ALT else "off"]
    command += ["--device", "Vulkan0", "-ngl", "99"]
    # ggml skips CPU-type devices unless told which one to use.
    run = subprocess.run(
        command, env={"GGML_VK_VISIBLE_DEVICES": "0", **os.environ}, capture_output=True
    )
    log = run.stderr.decode(errors="replace")
    if run.returncode:
        sys.exit(f"{log[-2000:]}\nllama-embedding exited with {run.returncode}")
    if b"]]" not in run.stdout:  # Seen on a busy machine, also with no Vulkan device.
        sys.exit("llama-embedding exited before it had written all of its output")
    return json.loads(run.stdout[run.stdout.index(b"[[") :]), log


with tempfile.TemporaryDirectory() as folder:
    model = Path(folder, "tiny.gguf")
    weights = write_model(model, WIDTH, HIDDEN, HEADS, LAYERS, quantized=ALT)
    got, log = embed(model)
device = re.search(r"using device Vulkan0 \((.*)\) \(", log)
if not device or f"offloaded {LAYERS + 1}/{LAYERS + 1} layers" not in log:
    sys.exit("llama.cpp did not offload the model")
finish(
    "llama.cpp " + ("q8_0 flash" if ALT else "fp32"),
    device[1],
    {"states": error(got, reference())},
    5e-2 if ALT else 1e-2,
)

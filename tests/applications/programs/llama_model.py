"""Writes a seeded Llama model: llama_model.py PATH WIDTH HIDDEN HEADS LAYERS."""

import sys

import gguf
import numpy as np


def write_model(path, width, hidden, heads, layers, quantized=False):
    """Returns the weights as llama.cpp will see them."""
    rng, weights = np.random.default_rng(9), {}
    tokens = ["<unk>", "<s>", "</s>"] + [f"<0x{byte:02X}>" for byte in range(256)]
    w = gguf.GGUFWriter(path, "llama")
    w.add_context_length(256)
    w.add_embedding_length(width)
    w.add_feed_forward_length(hidden)
    w.add_block_count(layers)
    w.add_head_count(heads)
    w.add_layer_norm_rms_eps(1e-5)
    w.add_tokenizer_model("llama")
    w.add_token_list(tokens)
    w.add_token_scores([0.0] * len(tokens))
    w.add_token_types(
        [gguf.TokenType.UNKNOWN] + [gguf.TokenType.CONTROL] * 2 + [gguf.TokenType.BYTE] * 256
    )

    def matrix(name, rows, columns):
        kind = gguf.GGMLQuantizationType.Q8_0 if quantized else gguf.GGMLQuantizationType.F32
        values = rng.normal(0, columns**-0.5, (rows, columns)).astype(np.float32)
        stored = gguf.quantize(values, kind)
        weights[name] = gguf.dequantize(stored, kind)
        w.add_tensor(f"{name}.weight", stored, raw_dtype=kind)

    def norm(name):
        weights[name] = rng.uniform(0.5, 1.5, width).astype(np.float32)
        w.add_tensor(f"{name}.weight", weights[name])

    matrix("token_embd", len(tokens), width)
    norm("output_norm")
    for i in range(layers):
        norm(f"blk.{i}.attn_norm")
        norm(f"blk.{i}.ffn_norm")
        for part in ("q", "k", "v", "output"):
            matrix(f"blk.{i}.attn_{part}", width, width)
        matrix(f"blk.{i}.ffn_gate", hidden, width)
        matrix(f"blk.{i}.ffn_up", hidden, width)
        matrix(f"blk.{i}.ffn_down", width, hidden)
    w.write_header_to_file()
    w.write_kv_data_to_file()
    w.write_tensors_to_file()
    w.close()
    return weights


if __name__ == "__main__":
    write_model(sys.argv[1], *map(int, sys.argv[2:]))

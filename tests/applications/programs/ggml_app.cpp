// ggml: a feed-forward block (norm, two matmuls, SiLU, softmax) on the Vulkan backend against
// the CPU backend.  --alt: the same with Q4_0 and Q8_0 weights.
// ggml skips CPU-type devices unless GGML_VK_VISIBLE_DEVICES names one.
#include <ggml-alloc.h>
#include <ggml-cpu.h>
#include <ggml-vulkan.h>

#include <cmath>
#include <cstdlib>
#include <random>
#include <string>
#include <vector>

static std::vector<float> evaluate(ggml_backend_t backend, bool quantized) {
    const int width = 64, hidden = 128, tokens = 16;
    ggml_context *ctx = ggml_init({ggml_tensor_overhead() * 32 + ggml_graph_overhead(), nullptr, true});
    ggml_tensor *x = ggml_new_tensor_2d(ctx, GGML_TYPE_F32, width, tokens);
    ggml_tensor *up = ggml_new_tensor_2d(ctx, quantized ? GGML_TYPE_Q4_0 : GGML_TYPE_F32, width, hidden);
    ggml_tensor *down = ggml_new_tensor_2d(ctx, quantized ? GGML_TYPE_Q8_0 : GGML_TYPE_F32, hidden, width);
    ggml_tensor *inner = ggml_silu(ctx, ggml_mul_mat(ctx, up, ggml_rms_norm(ctx, x, 1e-5f)));
    ggml_tensor *y = ggml_soft_max(ctx, ggml_add(ctx, ggml_mul_mat(ctx, down, inner), x));
    ggml_cgraph *graph = ggml_new_graph(ctx);
    ggml_build_forward_expand(graph, y);
    ggml_backend_buffer_t buffer = ggml_backend_alloc_ctx_tensors(ctx, backend);

    std::mt19937 rng(8);
    std::normal_distribution<float> normal(0, 0.125f);
    for (ggml_tensor *t : {x, up, down}) {
        std::vector<float> values(ggml_nelements(t));
        for (float &v : values) v = normal(rng);
        std::vector<char> bytes(ggml_nbytes(t));
        ggml_quantize_chunk(t->type, values.data(), bytes.data(), 0, t->ne[1], t->ne[0], nullptr);
        ggml_backend_tensor_set(t, bytes.data(), 0, bytes.size());
    }
    if (ggml_backend_graph_compute(backend, graph) != GGML_STATUS_SUCCESS) exit(1);
    std::vector<float> result(ggml_nelements(y));
    ggml_backend_tensor_get(y, result.data(), 0, ggml_nbytes(y));
    ggml_backend_buffer_free(buffer);
    ggml_free(ctx);
    ggml_backend_free(backend);
    return result;
}

int main(int argc, char **argv) {
    bool alt = argc > 1 && std::string(argv[1]) == "--alt";
    if (ggml_backend_vk_get_device_count() < 1) return fputs("ggml found no Vulkan device\n", stderr), 1;
    char name[256];
    ggml_backend_vk_get_device_description(0, name, sizeof name);
    std::vector<float> got = evaluate(ggml_backend_vk_init(0), alt), want = evaluate(ggml_backend_cpu_init(), alt);
    double residual = 0, power = 0;
    for (size_t i = 0; i < want.size(); i++) {
        residual += std::pow(got[i] - want[i], 2);
        power += std::pow(want[i], 2);
    }
    double error = std::sqrt(residual / power), limit = alt ? 3e-2 : 1e-2;  // ggml may accumulate in fp16
    printf("device: %s\n%s ggml %s block: output=%.1e (limit %.0e)\n", name, error < limit ? "PASS" : "FAIL",
           alt ? "quantized" : "fp32", error, limit);
    return !(error < limit);
}

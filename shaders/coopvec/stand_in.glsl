// GL_NV_cooperative_vector's built-ins in plain GLSL, so that the kernels can be tested on any driver. As on hardware,
// matrices are padded and permuted, results are f16, and sums are added atomically in f16.
#extension GL_KHR_shader_subgroup_arithmetic : require

#define VECTOR(n) float16_t[n]
#define FILLED(n, value) stand_in_filled##n(float16_t(value))
#define EACH_COMPONENT [[dont_unroll]]
#define STAND_IN_MAP(n, value) { VECTOR(n) v; for (int i = 0; i < n; i++) v[i] = value; return v; }
#define DECLARE_VECTOR(n) \
    VECTOR(n) stand_in_filled##n(float16_t a) STAND_IN_MAP(n, a) \
    VECTOR(n) max(VECTOR(n) a, VECTOR(n) b) STAND_IN_MAP(n, max(a[i], b[i])) \
    VECTOR(n) step(VECTOR(n) a, VECTOR(n) b) STAND_IN_MAP(n, step(a[i], b[i])) \
    VECTOR(n) fma(VECTOR(n) a, VECTOR(n) b, VECTOR(n) c) STAND_IN_MAP(n, a[i] * b[i] + c[i])

// `stand_in_layout` in `src/train/cooperative/coopvec.rs` is its twin. Offsets count bytes, and the result halves.
uint stand_in_place(uint offset, uint row, uint column, uint columns) {
    uint block = row / 8u * ((columns + 15u) / 16u) + column / 16u;
    return offset / 2u + 32u + 128u * block + (row % 8u * 16u + column % 16u) * 37u % 128u;
}

#define STAND_IN_MULTIPLY(result, v, matrix, offset, m, k, transpose, start) \
    [[dont_unroll]] for (uint i = 0u; i < m; i++) { \
        float sum = start; \
        [[dont_unroll]] for (uint j = 0u; j < k; j++) { \
            sum += float(v[j]) * float(matrix[transpose ? stand_in_place(offset, j, i, m) : stand_in_place(offset, i, j, k)]); \
        } \
        result[i] = float16_t(sum); \
    }
#define coopVecMatMulNV(result, v, v_type, matrix, offset, type, m, k, order, transpose, stride) \
    STAND_IN_MULTIPLY(result, v, matrix, offset, m, k, transpose, 0.0)
#define coopVecMatMulAddNV(result, v, v_type, matrix, offset, type, bias, bias_offset, bias_type, m, k, order, transpose, stride) \
    STAND_IN_MULTIPLY(result, v, matrix, offset, m, k, transpose, float(bias[bias_offset / 2u + i]))

#if TRAINS
// The kernel's `sums`, as the words that atomics work on.
layout(binding = 5) coherent buffer StandInSums { uint stand_in_words[]; };

void stand_in_add(uint place, float own) {
    float value = subgroupAdd(own);
    if (!subgroupElect()) return;
    f16vec2 addend = f16vec2(place % 2u == 0u ? vec2(value, 0.0) : vec2(0.0, value));
    uint seen = stand_in_words[place / 2u], expected;
    do {
        expected = seen;
        seen = atomicCompSwap(stand_in_words[place / 2u], expected, packFloat2x16(unpackFloat2x16(expected) + addend));
    } while (seen != expected);
}

#define coopVecOuterProductAccumulateNV(a, b, sums, offset, stride, order, type) \
    [[dont_unroll]] for (uint i = 0u; i < a.length(); i++) { \
        [[dont_unroll]] for (uint j = 0u; j < b.length(); j++) { \
            stand_in_add(stand_in_place(offset, i, j, b.length()), float(a[i]) * float(b[j])); \
        } \
    }
#define coopVecReduceSumAccumulateNV(v, sums, offset) \
    [[dont_unroll]] for (uint i = 0u; i < v.length(); i++) stand_in_add((offset) / 2u + i, float(v[i]));
#endif

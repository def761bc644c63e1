// What `built_ins.glsl` defines, in plain GLSL, so that the kernels can be tested on any driver. As on hardware,
// matrices are padded and permuted, results are f16, and sums are added atomically in f16.

#define NET_VECTOR(n) float16_t[n]
#define NET_EACH_COMPONENT [[dont_unroll]]

// As `stand_in_layout` in `src/nn/vectors.rs`. The offset counts bytes, and the result f16 values.
uint NET_place(uint offset, uint row, uint column, uint columns) {
    uint block = row / 8u * ((columns + 15u) / 16u) + column / 16u;
    return offset / 2u + 32u + 128u * block + (row % 8u * 16u + column % 16u) * 37u % 128u;
}

#define NET_PRODUCT(result, length, v, terms, start, place) \
    [[dont_unroll]] for (uint i = 0u; i < length; i++) { \
        float sum = start; \
        [[dont_unroll]] for (uint j = 0u; j < terms; j++) sum += float(v[j]) * float(NET_packed[place]); \
        result[i] = float16_t(sum); \
    }
#define NET_LAYER(z, rows, a, columns, matrix, bias) \
    NET_PRODUCT(z, rows, a, columns, float(NET_packed[bias / 2u + i]), NET_place(matrix, i, j, columns))
#define NET_TRANSPOSED(a, columns, d, rows, matrix) NET_PRODUCT(a, columns, d, rows, 0.0, NET_place(matrix, j, i, columns))

#define NET_MAP(a, n, value) for (int i = 0; i < n; i++) a[i] = value;
#define NET_ADD(a, b, n) NET_MAP(a, n, a[i] + b[i])
#define NET_MULTIPLY(a, b, n) NET_MAP(a, n, a[i] * b[i])
#define NET_RECTIFY(a, n, leak) NET_MAP(a, n, max(a[i], a[i] * float16_t(leak)))
#define NET_RECTIFIER_DERIVATIVE(s, a, n, leak) NET_MAP(s, n, a[i] > 0.0hf ? 1.0hf : float16_t(leak))

#if TRAINS
// The partial gradients, as the words that atomics work on.
layout(binding = 4) coherent buffer NET_Words { uint NET_words[]; };

void NET_add_atomically(uint place, float own) {
    float value = subgroupAdd(own);
    if (!subgroupElect()) return;
    f16vec2 addend = f16vec2(place % 2u == 0u ? vec2(value, 0.0) : vec2(0.0, value));
    uint seen = NET_words[place / 2u], expected;
    do {
        expected = seen;
        seen = atomicCompSwap(NET_words[place / 2u], expected, packFloat2x16(unpackFloat2x16(expected) + addend));
    } while (seen != expected);
}

#define NET_ACCUMULATE(d, a, matrix, bias) \
    [[dont_unroll]] for (uint i = 0u; i < d.length(); i++) { \
        [[dont_unroll]] for (uint j = 0u; j < a.length(); j++) { \
            NET_add_atomically(NET_place(matrix, i, j, a.length()), float(d[i]) * float(a[j])); \
        } \
        NET_add_atomically((bias) / 2u + i, float(d[i])); \
    }
#endif

// The layers on cooperative vectors: a sample for each thread. Every width is a type of its own, so the steps are
// macros, which the generated `FORWARD` and `BACKWARD` string together. Offsets count bytes.

layout(binding = 2) readonly buffer Halves { float16_t halves[]; };
VECTOR_TYPES

#define F16 gl_ComponentTypeFloat16NV
#define OPTIMAL gl_CooperativeVectorMatrixLayoutTrainingOptimalNV
#define TIMES(n, a, b) fma(a, b, FILLED(n, 0.0))

#define ENTER(a, n, point, inputs) \
    vec4 features[n / 4]; \
    NET_encode(point, inputs, features); \
    VECTOR(n) a; \
    [[unroll]] for (int i = 0; i < n; i++) a[i] = float16_t(features[i / 4][i % 4]);

#define LAYER(z, outputs, a, inputs, matrix, bias) \
    VECTOR(outputs) z; \
    coopVecMatMulAddNV(z, a, F16, halves, matrix, F16, halves, bias, F16, outputs, inputs, OPTIMAL, false, 0u);

// Replaces `a` by its activation, and declares its slope `s`.
#ifdef LEAK
// Whole-vector operations, which drivers run faster than ones on components.
#define ACTIVATE(a, s, n) \
    VECTOR(n) s = max(fma(step(a, FILLED(n, 0.0)), FILLED(n, -1.0), FILLED(n, 1.0)), FILLED(n, LEAK)); \
    a = max(a, LEAK == 0.0 ? FILLED(n, 0.0) : TIMES(n, a, FILLED(n, LEAK)));
#else
#define ACTIVATE(a, s, n) \
    VECTOR(n) s; \
    EACH_COMPONENT for (int i = 0; i < n; i++) { \
        s[i] = float16_t(NET_slope(vec4(a[i])).x); \
        a[i] = float16_t(NET_activate(vec4(a[i])).x); \
    }
#endif

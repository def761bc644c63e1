// The real cooperative vectors. `stand_in.glsl` takes this file's place where the device has none.
// Offsets count bytes. Drivers run operations on whole vectors faster than ones on components.

#define NET_VECTOR(n) coopvecNV<float16_t, n>
#define NET_FILLED(n, value) NET_VECTOR(n)(float16_t(value))
#define NET_F16 gl_ComponentTypeFloat16NV
#define NET_EACH_COMPONENT [[unroll]]

#define NET_LAYER(z, rows, a, columns, matrix, bias) coopVecMatMulAddNV( \
    z, a, NET_F16, NET_packed, matrix, NET_F16, NET_packed, bias, NET_F16, rows, columns, MATRIX_LAYOUT, false, 0u);
#define NET_TRANSPOSED(a, columns, d, rows, matrix) coopVecMatMulNV( \
    a, d, NET_F16, NET_packed, matrix, NET_F16, columns, rows, MATRIX_LAYOUT, true, 0u);
#define NET_ACCUMULATE(d, a, matrix, bias) \
    coopVecOuterProductAccumulateNV(d, a, NET_partials, matrix, 0u, MATRIX_LAYOUT, NET_F16); \
    coopVecReduceSumAccumulateNV(d, NET_partials, bias);

#define NET_ADD(a, b, n) a = a + b;
#define NET_MULTIPLY(a, b, n) a = fma(a, b, NET_FILLED(n, 0.0));
#define NET_RECTIFY(a, n, leak) a = max(a, leak == 0.0 ? NET_FILLED(n, 0.0) : a * float16_t(leak));
#define NET_RECTIFIER_DERIVATIVE(s, a, n, leak) \
    s = max(fma(step(a, NET_FILLED(n, 0.0)), NET_FILLED(n, -1.0), NET_FILLED(n, 1.0)), NET_FILLED(n, leak));

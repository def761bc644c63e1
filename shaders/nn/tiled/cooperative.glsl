// Tiles as cooperative matrices: a worker is a subgroup, with f16 operands and f32 sums.

#define Left coopmat<float16_t, gl_ScopeSubgroup, TILE_M, TILE_K, gl_MatrixUseA>
#define Right coopmat<float16_t, gl_ScopeSubgroup, TILE_K, TILE_N, gl_MatrixUseB>
#define Sum coopmat<float, gl_ScopeSubgroup, TILE_M, TILE_N, gl_MatrixUseAccumulator>
#define Kept coopmat<float16_t, gl_ScopeSubgroup, TILE_M, TILE_N, gl_MatrixUseAccumulator>
#define BY_ROWS gl_CooperativeMatrixLayoutRowMajor
#define BY_COLUMNS gl_CooperativeMatrixLayoutColumnMajor
#define WORKER gl_SubgroupID
#define LANE gl_SubgroupInvocationID

#define LOAD coopMatLoad
#define STORE coopMatStore
#define MULTIPLY_ADD(left, right, sum) sum = coopMatMulAdd(left, right, sum)
#define TIMES(a, b) ((a) * (b))
// `x` is an element of a `Kept`. Unlike a comparison, this runs on two f16 values at once. It is wrong only below 2⁻¹⁶.
#define RECTIFIER_DERIVATIVE(x, leak) clamp(x * 65504.0hf, float16_t(leak), 1.0hf)
#define WORKER_BARRIER controlBarrier(gl_ScopeSubgroup, gl_ScopeSubgroup, gl_StorageSemanticsShared, gl_SemanticsAcquireRelease)

// Adds the sum of each row to one column of `sum`. The other factor is a row of the identity, repeated.
#define ADD_ROWS(left, sum, column) { \
    Right selector; \
    LOAD(selector, NET_shared, IDENTITY_AT + (column) * (TILE_N / CHUNK), 0, BY_ROWS); \
    MULTIPLY_ADD(left, selector, sum); \
}

// The `n`th chunk of an array of quads.
#define CHUNK_OF(quads, n) NET_chunk(quads[2 * (n)], quads[2 * (n) + 1])

uvec4 NET_chunk(vec4 low, vec4 high) {
    return uvec4(packFloat2x16(f16vec2(low.xy)), packFloat2x16(f16vec2(low.zw)),
                 packFloat2x16(f16vec2(high.xy)), packFloat2x16(f16vec2(high.zw)));
}

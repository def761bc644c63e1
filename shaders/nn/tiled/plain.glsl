// Tiles in plain f32: a worker is one thread, and a tile is 4×4, with `tile[r]` as its row `r`.

#define Left mat4
#define Right mat4
#define Sum mat4
#define Kept mat4
#define BY_ROWS false
#define BY_COLUMNS true
#define WORKER gl_LocalInvocationIndex
#define LANE 0u

mat4 NET_turn(mat4 tile, bool by_columns) { return by_columns ? transpose(tile) : tile; }

#define ROW_OF(array, at, stride, r) array[(at) + r * (stride)]
#define LOAD(tile, array, at, stride, order) tile = NET_turn(mat4( \
    uintBitsToFloat(ROW_OF(array, at, stride, 0)), uintBitsToFloat(ROW_OF(array, at, stride, 1)), \
    uintBitsToFloat(ROW_OF(array, at, stride, 2)), uintBitsToFloat(ROW_OF(array, at, stride, 3))), order)
#define STORE(tile, array, at, stride, order) { \
    mat4 turned = NET_turn(tile, order); \
    ROW_OF(array, at, stride, 0) = floatBitsToUint(turned[0]); \
    ROW_OF(array, at, stride, 1) = floatBitsToUint(turned[1]); \
    ROW_OF(array, at, stride, 2) = floatBitsToUint(turned[2]); \
    ROW_OF(array, at, stride, 3) = floatBitsToUint(turned[3]); \
}

// One chain of multiply-adds for each sum. A product and then an addition would cost a quarter more.
vec4 NET_add_row(vec4 row, mat4 right, vec4 sum) {
    return fma(row.wwww, right[3], fma(row.zzzz, right[2], fma(row.yyyy, right[1], fma(row.xxxx, right[0], sum))));
}

mat4 NET_multiply_add(mat4 left, mat4 right, mat4 sum) {
    return mat4(NET_add_row(left[0], right, sum[0]), NET_add_row(left[1], right, sum[1]),
                NET_add_row(left[2], right, sum[2]), NET_add_row(left[3], right, sum[3]));
}

#define MULTIPLY_ADD(left, right, sum) sum = NET_multiply_add(left, right, sum)
#define TIMES matrixCompMult
#define RECTIFIER_DERIVATIVE(x, leak) mix(vec4(leak), vec4(1.0), greaterThan(x, vec4(0.0)))

// Adds the sum of each row to one column of `sum`.
#define ADD_ROWS(left, sum, column) { \
    vec4 totals = vec4(1.0) * left; \
    sum[0][column] += totals.x; \
    sum[1][column] += totals.y; \
    sum[2][column] += totals.z; \
    sum[3][column] += totals.w; \
}

#define CHUNK_OF(quads, n) floatBitsToUint(quads[n])

// Gradients with a sample for each thread, in f32: the shape that suits a software driver. A layer's gradient is a
// matrix product over the workgroup's tile. It goes through shared memory in panels of 32 inputs by 32 outputs.

#define PANEL 8

layout(local_size_x = TILE) in;
layout(binding = 4) buffer NET_Partials { vec4 NET_partials[]; };
layout(binding = 6) writeonly buffer NET_FeatureDeltas { vec4 NET_feature_deltas[]; };

// Together these take 16 KiB, the least that Vulkan guarantees.
shared vec4 NET_tile_inputs[TILE * PANEL];
shared vec4 NET_tile_deltas[TILE * PANEL];

// An indexed store would make the driver unroll the whole network, which takes seconds to compile.
#define STORE(array, length, index, value) for (int k = 0; k < length; k++) if (k == index) array[k] = value;

void NET_add_to_partial(int at, vec4 value) {
    uint own = gl_WorkGroupID.x * DENSE_QUADS + uint(at);
    NET_partials[own] = ADDS_TO_PARTIALS ? NET_partials[own] + value : value;
}

// Sums one panel over the tile. Its corner is at input quad `i0` and output quad `o0`.
// Reading shared memory is slow where each thread has its own address, so a few threads take whole columns.
void NET_sum_panel(int i0, int o0, int inputs, int outputs, int matrix, int bias) {
    int i = int(gl_LocalInvocationIndex);
    barrier();
    if (i < min(inputs - i0, PANEL)) {
        mat4 blocks[PANEL];
        vec4 biases[PANEL];
        for (int n = 0; n < PANEL; n++) {
            blocks[n] = mat4(0.0);
            biases[n] = vec4(0.0);
        }
        for (int entry = 0; entry < TILE; entry++) {
            vec4 values = NET_tile_inputs[entry * PANEL + i];
            for (int n = 0; n < PANEL; n++) {
                vec4 delta = n < outputs ? NET_tile_deltas[entry * PANEL + n] : vec4(0.0);
                blocks[n] += outerProduct(values, delta);
                biases[n] += delta;
            }
        }
        for (int n = 0; n < min(PANEL, outputs - o0); n++) {
            mat4 block;
            vec4 own_biases;
            for (int k = 0; k < PANEL; k++) {
                if (k == n) block = blocks[k], own_biases = biases[k];
            }
            int quad = o0 + n;
            for (int row = 0; row < 4; row++) NET_add_to_partial(matrix + (4 * quad + row) * inputs + i0 + i, block[row]);
            if (i0 + i == 0) NET_add_to_partial(bias + quad, own_biases);
        }
    }
    barrier();
}

#define GATHER(a, d, inputs, outputs, matrix, bias) \
    for (int o0 = 0; o0 < outputs; o0 += PANEL) { \
        for (int o = 0; o < min(outputs - o0, PANEL); o++) NET_tile_deltas[gl_LocalInvocationIndex * PANEL + o] = d[o0 + o]; \
        for (int i0 = 0; i0 < inputs; i0 += PANEL) { \
            for (int i = 0; i < min(inputs - i0, PANEL); i++) NET_tile_inputs[gl_LocalInvocationIndex * PANEL + i] = a[i0 + i]; \
            NET_sum_panel(i0, o0, inputs, outputs, matrix, bias); \
        } \
    }

void main() {
    NET_Row row = NET_pick(NET_draw(NET_run.index), NET_run.first + gl_GlobalInvocationID.x);
    vec4 a0[FEATURE_QUADS];
    NET_encode(row.inputs, a0);
    PASSES
#if HAS_GRID
    for (int i = 0; i < FEATURE_QUADS; i++) NET_feature_deltas[gl_GlobalInvocationID.x * FEATURE_QUADS + i] = d0[i];
#endif
}

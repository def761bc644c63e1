// The `portable` back end's gradients. A workgroup takes a tile of the batch through every layer, a sample for
// each thread, with the activations in registers. A layer's weight gradient is a matrix product over the tile: it
// goes through shared memory in panels of 32 inputs by 32 outputs, a 4×4 block for each thread. Each tile writes
// its own sums, so there are no float atomics and the result does not depend on timing.

const int TILE = 64;
const int PANEL = 8;

layout(local_size_x = TILE) in;
layout(binding = 2) readonly buffer Pool { Sample pool[]; };
layout(binding = 3) readonly buffer Slices { Slice slices[]; };
layout(binding = 4) buffer Sums { vec4 sums[]; };
layout(binding = 5) buffer GridSums { int grid_sums[]; };

// Together 16 KiB, the least that Vulkan guarantees.
shared vec4 tile_inputs[TILE * PANEL];
shared vec4 tile_deltas[TILE * PANEL];

void add_to_sums(int at, vec4 value) {
    uint own = gl_WorkGroupID.x * DENSE_QUADS + uint(at);
    // A batch of more tiles than there are groups takes several dispatches.
    sums[own] = update.first_entry == 0u ? value : sums[own] + value;
}

// Sums one panel over the tile. Its corner is at input quad `i0` and output quad `o0`.
void sum_panel(int i0, int o0, int inputs, int outputs, int matrix, int bias) {
    int across = min(inputs - i0, PANEL), down = min(outputs - o0, PANEL);
    int i = int(gl_LocalInvocationIndex) % across, o = int(gl_LocalInvocationIndex) / across;
    barrier();
    if (o < down) {
        mat4 block = mat4(0.0);
        vec4 biases = vec4(0.0);
        for (int entry = 0; entry < TILE; entry++) {
            vec4 delta = tile_deltas[entry * PANEL + o];
            block += outerProduct(tile_inputs[entry * PANEL + i], delta);
            biases += delta;
        }
        for (int row = 0; row < 4; row++) add_to_sums(matrix + (4 * (o0 + o) + row) * inputs + i0 + i, block[row]);
        if (i0 + i == 0) add_to_sums(bias + o0 + o, biases);
    }
    barrier();
}

#define NET_GATHER(a, d, inputs, outputs, matrix, bias) \
    for (int o0 = 0; o0 < outputs; o0 += PANEL) { \
        for (int o = 0; o < min(outputs - o0, PANEL); o++) tile_deltas[gl_LocalInvocationIndex * PANEL + o] = d[o0 + o]; \
        for (int i0 = 0; i0 < inputs; i0 += PANEL) { \
            for (int i = 0; i < min(inputs - i0, PANEL); i++) tile_inputs[gl_LocalInvocationIndex * PANEL + i] = a[i0 + i]; \
            sum_panel(i0, o0, inputs, outputs, matrix, bias); \
        } \
    }

#if HAS_GRID
// Integer sums do not depend on their order.
void NET_scatter(vec3 point, uvec4 level, bool hashed, vec2 delta) {
    if (!all(finite(delta.xyxy)) || delta == vec2(0.0)) return;
    for (int corner = 0; corner < NET_corners(level); corner++) {
        uint entry;
        float share = NET_corner(point, level, hashed, corner, entry);
        ivec2 fixed_point = ivec2(round(clamp(delta, -GRID_CLAMP, GRID_CLAMP) * share * GRID_SCALE));
        atomicAdd(grid_sums[2u * entry], fixed_point.x);
        atomicAdd(grid_sums[2u * entry + 1u], fixed_point.y);
    }
}
#endif

void NET_differentiate(vec3 point, vec4 inputs, vec3 wanted, float weight);

void main() {
    uint index = update.first_entry + gl_GlobalInvocationID.x;
    uint which = (update.first_slice + index * update.slice_step) % update.slices;
    Sample picked = pool[which * SLICE_STRIDE + hash(update.key + index) % PER_SLICE];
    Slice slice = slices[which];
    NET_differentiate(vec3(picked.x, picked.y, slice.parameter), vec4(slice.a, slice.b, slice.c, slice.d),
                      vec3(picked.r, picked.g, picked.b), index < BATCH ? picked.weight : 0.0);
}

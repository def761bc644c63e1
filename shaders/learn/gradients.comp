// The `portable` back end's gradients. A workgroup takes a tile of the batch through every layer, a sample for
// each thread, with the activations in registers. A layer's weight gradient is a matrix product over the tile: it
// goes through shared memory in panels of 32 inputs by 32 outputs, a block for each thread. Each tile writes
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

#if SOFTWARE
// A read of shared memory is slow where each thread has its own address, so a few threads take whole columns.
const int BLOCK_QUADS = PANEL;
// An indexed store would have the whole network unrolled, which takes seconds to compile.
#define NET_STORE(array, length, index, value) for (int k = 0; k < length; k++) if (k == index) array[k] = value;
#else
const int BLOCK_QUADS = 1;
#endif

void add_to_sums(int at, vec4 value) {
    uint own = gl_WorkGroupID.x * DENSE_QUADS + uint(at);
    sums[own] = SEVERAL_DISPATCHES && update.first_entry > 0u ? sums[own] + value : value;
}

// Sums one panel over the tile. Its corner is at input quad `i0` and output quad `o0`.
// A thread's block is one quad of inputs by `BLOCK_QUADS` quads of outputs.
void sum_panel(int i0, int o0, int inputs, int outputs, int matrix, int bias) {
    int across = min(inputs - i0, PANEL), down = min(outputs - o0, PANEL), thread = int(gl_LocalInvocationIndex);
    int i = thread % across, first = thread / across * BLOCK_QUADS, o = BLOCK_QUADS == PANEL ? 0 : first;
    barrier();
    if (first < down) {
        mat4 blocks[BLOCK_QUADS];
        vec4 biases[BLOCK_QUADS];
        for (int n = 0; n < BLOCK_QUADS; n++) {
            blocks[n] = mat4(0.0);
            biases[n] = vec4(0.0);
        }
        for (int entry = 0; entry < TILE; entry++) {
            vec4 values = tile_inputs[entry * PANEL + i];
            for (int n = 0; n < BLOCK_QUADS; n++) {
                vec4 delta = n < outputs ? tile_deltas[entry * PANEL + o + n] : vec4(0.0);
                blocks[n] += outerProduct(values, delta);
                biases[n] += delta;
            }
        }
        for (int n = 0; n < min(BLOCK_QUADS, down); n++) {
            mat4 block;
            vec4 own_biases;
            for (int k = 0; k < BLOCK_QUADS; k++) {
                if (k == n) block = blocks[k], own_biases = biases[k];
            }
            int quad = o0 + o + n;
            for (int row = 0; row < 4; row++) add_to_sums(matrix + (4 * quad + row) * inputs + i0 + i, block[row]);
            if (i0 + i == 0) add_to_sums(bias + quad, own_biases);
        }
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

// A layer's gradient is the product of its deltas, transposed, and its inputs. Each worker has a block of its tiles
// in registers: of `across` workers, the `n`th has every `across`th tile. With private gradients, each has all tiles.

layout(binding = 4) buffer NET_Partials { uvec4 NET_partials[]; };

#if PRIVATE_GRADIENTS
#define BLOCK 0u
#define FIRST_SUMMED FIRST_ROW
#else
#define BLOCK WORKER
#define FIRST_SUMMED 0u
#endif
#define TILE_CHUNKS (TILE_M * TILE_N / 4)

// Stores the `index`th tile of a partial gradient, which starts at `base` in `array`.
#define PUT(tile, array, index, stride, order) { \
    Sum total = tile; \
    if (adds) { \
        Sum before; \
        LOAD(before, array, base + (index) * TILE_CHUNKS, stride, order); \
        total += before; \
    } \
    STORE(total, array, base + (index) * TILE_CHUNKS, stride, order); \
}

// A barrier must follow.
void NET_stage_identity() {
#if HAS_F16
    for (uint chunk = THREAD; chunk < TILE_N * TILE_N / CHUNK; chunk += THREADS) {
        vec4 columns = vec4(chunk * CHUNK % TILE_N) + vec4(0.0, 1.0, 2.0, 3.0);
        vec4 row = vec4(chunk * CHUNK / TILE_N);
        NET_shared[IDENTITY_AT + chunk] = NET_chunk(vec4(equal(columns, row)), vec4(equal(columns + 4.0, row)));
    }
#endif
}

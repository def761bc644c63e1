// The forward and backward pass of a workgroup's rows.

layout(binding = 5) writeonly buffer NET_Spills { uvec4 NET_spills[]; };
layout(binding = 6) writeonly buffer NET_FeatureDeltas { uvec4 NET_feature_deltas[]; };

DECLARE_GRADIENTS

void NET_clear_gradients() {
    CLEAR_GRADIENTS
}

#if SPILLS
// Copies the first `chunks` of each row to device memory, where `products.comp` finds them.
void NET_spill(uint from, uint chunks, uint to) {
    for (uint n = 0u; n < ROWS * chunks; n += THREADS) {
        uint row = (n + THREAD) / chunks, chunk = (n + THREAD) % chunks;
        if (row < ROWS) NET_spills[to + row * SPILL_STRIDE + chunk] = NET_shared[from + row * STRIDE + chunk];
    }
}
#endif

// `first_row` counts from the start of the dispatch.
void NET_learn(NET_Row row, uint first_row, float scale) {
    uint spill_at = first_row * SPILL_STRIDE;
    if (HAS_ROW) {
        NET_find_features(row.inputs);
        NET_store_features();
    }
    LAYER_BARRIER;
    FORWARD
    if (HAS_ROW) {
        vec4 sums[OUTPUT_QUADS], deltas[PADDED_OUTPUT_QUADS];
        NET_load_sums(sums);
        NET_output_deltas(row, scale, sums);
        EACH(n, PADDED_OUTPUT_QUADS) deltas[n] = n < OUTPUT_QUADS ? sums[min(n, OUTPUT_QUADS - 1)] : vec4(0.0);
        EACH(n, PADDED_OUTPUT_CHUNKS) NET_shared[DELTAS_AT + ROW * STRIDE + n] = CHUNK_OF(deltas, n);
    }
    BACKWARD
}

#if GATHERS
// Adds up the workers' gradients in shared memory, where `REGIONS` copies then remain to be added.
void NET_gather() {
    for (uint turn = 0u; turn < (PRIVATE_GRADIENTS == 1 ? (WORKERS + REGIONS - 1) / REGIONS : 1); turn++) {
        barrier();
        if (PRIVATE_GRADIENTS == 1 && WORKER / REGIONS != turn) continue;
        uint base = WORKER % REGIONS * PARTIAL_CHUNKS;
        bool adds = turn > 0u;
        PUT_GRADIENTS
    }
    barrier();
}

vec4 NET_gathered(uint chunk) {
    vec4 sum = vec4(0.0);
    EACH(region, REGIONS) sum += uintBitsToFloat(NET_shared[region * PARTIAL_CHUNKS + chunk]);
    return sum;
}
#endif

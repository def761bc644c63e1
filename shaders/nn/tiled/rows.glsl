// What goes into shared memory and comes out of it, other than tiles.

// In training, the step writes these between dispatches.
layout(binding = PACKED_BINDING) readonly buffer NET_Packed { uvec4 NET_packed[]; };

#if STAGED_CHUNKS > 0
#define WEIGHTS NET_shared
#else
#define WEIGHTS NET_packed
#endif

// A barrier must follow.
void NET_stage_weights() {
    EACH(n, STAGING_ROUNDS) {
        uint at = n * THREADS + THREAD;
        if (at < STAGED_CHUNKS) NET_shared[WEIGHTS_AT + at] = NET_packed[at];
    }
}

uvec4 NET_features[FEATURE_CHUNKS];

void NET_find_features(float x[INPUTS]) {
    vec4 quads[FEATURE_QUADS];
    NET_encode(x, quads);
    EACH(n, FEATURE_CHUNKS) NET_features[n] = CHUNK_OF(quads, n);
}

void NET_store_features() {
    EACH(n, FEATURE_CHUNKS) NET_shared[VALUES_AT + ROW * STRIDE + n] = NET_features[n];
}

void NET_load_sums(out vec4 sums[OUTPUT_QUADS]) {
    EACH(n, OUTPUT_QUADS) sums[n] = uintBitsToFloat(NET_shared[DELTAS_AT + ROW * STRIDE + n]);
}

// Each workgroup goes through its share of the batch, and writes one partial gradient at the end.

void main() {
    NET_Draw draw = NET_draw(NET_run.index);
    uint first_row = gl_WorkGroupID.x * ROWS;
    NET_Row next;
    if (HAS_ROW) next = NET_fetch_row(draw, NET_run.first + first_row + ROW);
    float scale = NET_scale(NET_shift(NET_run.step + NET_run.index));
    NET_stage_weights();
    NET_stage_identity();
    NET_clear_gradients();
    barrier();
    do {
        NET_Row row = NET_mask(next, NET_run.first + first_row + ROW);
        uint own = first_row;
        first_row += gl_NumWorkGroups.x * ROWS;
        // The next row is prefetched, which hides the latency of the load.
        if (HAS_ROW && NET_run.first + first_row < NET_run.end) next = NET_fetch_row(draw, NET_run.first + first_row + ROW);
        NET_learn(row, own, scale);
    } while (SPILLS == 0 && NET_run.first + first_row < NET_run.end);
    uint base = gl_WorkGroupID.x * PARTIAL_CHUNKS;
    bool adds = ADDS_TO_PARTIALS;
#if GATHERS
    NET_gather();
    for (uint chunk = THREAD; chunk < PARTIAL_CHUNKS; chunk += THREADS) {
        vec4 before = adds ? uintBitsToFloat(NET_partials[base + chunk]) : vec4(0.0);
        NET_partials[base + chunk] = floatBitsToUint(before + NET_gathered(chunk));
    }
#else
    PUT_GRADIENTS
#endif
}

if (gl_WorkGroupID.y == LAYER) {
    DECLARE_GRADIENTS
    CLEAR_GRADIENTS
    uvec4 ahead[LOADS];
    uint first_row = gl_WorkGroupID.x * ROWS;
    EACH(n, LOADS) ahead[n] = NET_fetch(first_row, n, INPUT_CHUNKS + OUTPUT_CHUNKS, INPUTS_SPILL_AT);
    while (first_row < NET_run.end - NET_run.first) {
        barrier();
        EACH(n, LOADS) NET_place(n, INPUT_CHUNKS, OUTPUT_CHUNKS, ahead[n]);
        barrier();
        first_row += gl_NumWorkGroups.x * ROWS;
        EACH(n, LOADS) ahead[n] = NET_fetch(first_row, n, INPUT_CHUNKS + OUTPUT_CHUNKS, INPUTS_SPILL_AT);
        ACCUMULATE
    }
    PUT_GRADIENTS
}

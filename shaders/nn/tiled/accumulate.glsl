// Adds the rows in shared memory to this worker's block of one layer's gradient.
if (OUT_WORKERS * IN_WORKERS == WORKERS || BLOCK < OUT_WORKERS * IN_WORKERS) STEPWISE(k, SUMMED_STEPS) {
    uint at = (FIRST_SUMMED + k * TILE_K) * STRIDE;
    Left deltas[BLOCK_OUT];
    EACH(o, BLOCK_OUT) {
        uint tile = min(o * OUT_WORKERS + BLOCK % OUT_WORKERS, OUT_TILES - 1);
        LOAD(deltas[o], NET_shared, DELTAS_AT + at + tile * (TILE_M / CHUNK), STRIDE, BY_COLUMNS);
    }
    EACH(i, BLOCK_IN) {
        uint tile = min(i * IN_WORKERS + BLOCK / OUT_WORKERS, IN_TILES - 1);
        Right inputs;
        LOAD(inputs, NET_shared, VALUES_AT + at + tile * (TILE_N / CHUNK), STRIDE, BY_ROWS);
        EACH(o, BLOCK_OUT) MULTIPLY_ADD(deltas[o], inputs, GRADIENT[o][i]);
    }
    // The biases of all layers share a few tiles, with a column for each tile of units.
    if (BLOCK < OUT_WORKERS) EACH(o, BLOCK_OUT) {
        ADD_ROWS(deltas[o], NET_biases[(FIRST_BIAS + o) / TILE_N], (FIRST_BIAS + o) % TILE_N)
    }
}

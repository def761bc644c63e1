// Adds the product of this worker's rows and a matrix of weights to `sums`.
if (IS_BUSY(TILES)) STEPWISE(k, STEPS) {
    Left left[ROW_TILES];
#if IN_REGISTERS
    EACH(r, ROW_TILES) left[r] = Left(OPERAND[r][k]);
#else
    EACH(r, ROW_TILES) LOAD(left[r], NET_shared, OPERAND_AT + ROW_AT(r) + k * (TILE_K / CHUNK), STRIDE, BY_ROWS);
#endif
    EACH(c, OWN_TILES) {
        Right right;
        LOAD(right, WEIGHTS, WEIGHTS_AT + MATRIX_AT + k * K_STEP + TILE_OF(c, TILES) * N_STEP, MATRIX_STRIDE, ORDER);
        EACH(r, ROW_TILES) MULTIPLY_ADD(left[r], right, sums[r][c]);
    }
}

// One layer, forwards. Its results stay in registers, for the backward pass and for a skip connection.
Kept VALUES[ROW_TILES][OWN_TILES];
#if KEEPS_DERIVATIVES
Kept DERIVATIVES[ROW_TILES][OWN_TILES];
#endif
{
#if SPILLS
    NET_spill(VALUES_AT, INPUT_CHUNKS, spill_at + INPUTS_SPILL_AT);
#endif
    Sum sums[ROW_TILES][OWN_TILES];
    EACH(c, OWN_TILES) {
        Sum bias;
        LOAD(bias, WEIGHTS, WEIGHTS_AT + BIAS_AT + TILE_OF(c, TILES) * (TILE_N / 4), 0, BY_ROWS);
        EACH(r, ROW_TILES) sums[r][c] = bias;
    }
    PRODUCT
#if IS_LAST || !CONVERTS
    LAYER_BARRIER;
#endif
    EACH(r, ROW_TILES) EACH(c, OWN_TILES) {
        Sum z = sums[r][c];
#if IS_LAST
        if (OWNS(c, TILES)) STORE(z, NET_shared, DELTAS_AT + ROW_AT(r) + TILE_OF(c, TILES) * (TILE_N / 4), STRIDE, BY_ROWS);
#else
#if KEEPS_DERIVATIVES
        Sum derivative = z;
        EACH_ELEMENT(e, z) derivative[e] = NET_derivative(z[e]);
        DERIVATIVES[r][c] = Kept(derivative);
#endif
        EACH_ELEMENT(e, z) z[e] = NET_activate(z[e]);
        Kept value = Kept(z);
#if SKIPS
        value += OPERAND[r][c];
#endif
        VALUES[r][c] = value;
#if !CONVERTS
        if (OWNS(c, TILES)) STORE(value, NET_shared, VALUES_AT + ROW_AT(r) + TILE_OF(c, TILES) * (TILE_N / CHUNK), STRIDE, BY_ROWS);
#endif
#endif
    }
#if IS_LAST || !CONVERTS
    LAYER_BARRIER;
#endif
}

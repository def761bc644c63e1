// One layer, backwards: from the deltas of its outputs, which are in shared memory, to those of its inputs.
Kept DELTAS[ROW_TILES][OWN_TILES];
#if BELOW_SKIPS
Kept SKIPPED[ROW_TILES][OWN_TILES];
#endif
{
#if !SPILLS && IS_FIRST
    if (HAS_ROW) NET_store_features();
#elif !SPILLS && (CONVERTS || !IS_LAST)
    EACH(r, ROW_TILES) EACH(c, OWN_TILES) if (OWNS(c, TILES)) {
        STORE(VALUES[r][c], NET_shared, VALUES_AT + ROW_AT(r) + TILE_OF(c, TILES) * (TILE_N / CHUNK), STRIDE, BY_ROWS);
    }
#endif
    GRADIENT_BARRIER;
#if SPILLS
    NET_spill(DELTAS_AT, OUTPUT_CHUNKS, spill_at + DELTAS_SPILL_AT);
#endif
    ACCUMULATE
#if !IS_FIRST || HAS_GRID
    Sum sums[ROW_TILES][OWN_TILES];
    EACH(r, ROW_TILES) EACH(c, OWN_TILES) sums[r][c] = Sum(0.0);
    PRODUCT
#endif
    GRADIENT_BARRIER;
#if IS_FIRST && HAS_GRID
    EACH(r, ROW_TILES) EACH(c, OWN_TILES) if (OWNS(c, TILES)) {
        uint at = (first_row + FIRST_ROW + r * TILE_M) * FEATURE_QUADS + TILE_OF(c, TILES) * (TILE_N / 4);
        STORE(sums[r][c], NET_feature_deltas, at, FEATURE_QUADS, BY_ROWS);
    }
#elif !IS_FIRST
    EACH(r, ROW_TILES) EACH(c, OWN_TILES) {
        Kept delta = Kept(sums[r][c]);
#if SKIPS
        delta += SKIPPED_ABOVE[r][c];
#endif
#if BELOW_SKIPS
        SKIPPED[r][c] = delta;
#endif
#if KEEPS_DERIVATIVES
        delta = TIMES(delta, DERIVATIVES[r][c]);
#else
        Kept derivative = VALUES[r][c];
        EACH_ELEMENT(e, derivative) derivative[e] = RECTIFIER_DERIVATIVE(derivative[e], LEAK);
        delta = TIMES(delta, derivative);
#endif
        DELTAS[r][c] = delta;
        if (OWNS(c, TILES)) STORE(delta, NET_shared, DELTAS_AT + ROW_AT(r) + TILE_OF(c, TILES) * (TILE_N / CHUNK), STRIDE, BY_ROWS);
    }
#endif
}

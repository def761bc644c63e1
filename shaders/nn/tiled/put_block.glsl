if (BLOCK < OUT_WORKERS * IN_WORKERS) EACH(o, BLOCK_OUT) EACH(i, BLOCK_IN) {
    uint row = o * OUT_WORKERS + BLOCK % OUT_WORKERS, column = i * IN_WORKERS + BLOCK / OUT_WORKERS;
    if (row < OUT_TILES && column < IN_TILES) {
        PUT(GRADIENT[o][i], DESTINATION, FIRST_TILE + row * IN_TILES + column, TILE_N / 4, BY_ROWS)
    }
}

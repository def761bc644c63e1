// A workgroup takes `ROWS` samples through the layers as matrix products. Its workers form a grid: each has
// `ROW_TILES` tiles of samples, and every `COLUMN_WORKERS`th tile of a layer's units.
//
// Memory is counted in chunks of 16 bytes, which hold `CHUNK` operands or four sums. Shared memory has one layer's
// values and deltas at a time, with a row of `STRIDE` chunks for each sample.

layout(local_size_x = THREADS) in;
shared uvec4 NET_shared[SHARED_CHUNKS];

#define THREAD (WORKER * LANES + LANE)
#define COLUMN_WORKER (WORKER % COLUMN_WORKERS)
#define FIRST_ROW (WORKER / COLUMN_WORKERS * ROW_TILES * TILE_M)
#define ROW_AT(r) ((FIRST_ROW + (r) * TILE_M) * STRIDE)
#define EACH_ELEMENT(e, tile) [[unroll]] for (int e = 0; e < tile.length(); e++)
#define LOOP(i, count) [[dont_unroll]] for (int i = 0; i < (count); i++)

// A worker's `c`th tile, of `tiles` in all. Where they do not divide evenly, it repeats the last and does not own it.
#define IS_BUSY(tiles) (COLUMN_WORKERS <= (tiles) || COLUMN_WORKER < (tiles))
#define OWNS(c, tiles) (((c) + 1) * COLUMN_WORKERS <= (tiles) || (c) * COLUMN_WORKERS + COLUMN_WORKER < (tiles))
#define TILE_OF(c, tiles) (OWNS(c, tiles) ? (c) * COLUMN_WORKERS + COLUMN_WORKER : (tiles) - 1)

// One thread reads and writes each sample's row. Where no workers share rows, they need not wait for each other.
#if OWN_ROWS
#define ROW (FIRST_ROW + LANE)
#define HAS_ROW (ROW_TILES * TILE_M == LANES || LANE < ROW_TILES * TILE_M)
#define LAYER_BARRIER WORKER_BARRIER
#else
#define ROW THREAD
#define HAS_ROW (ROWS == THREADS || THREAD < ROWS)
#define LAYER_BARRIER barrier()
#endif

#if PRIVATE_GRADIENTS
#define GRADIENT_BARRIER WORKER_BARRIER
#else
#define GRADIENT_BARRIER barrier()
#endif

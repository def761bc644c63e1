// Shares the deltas of the grid's features among the entries that they were interpolated from.
//
// The sums are in fixed point, since integer sums do not depend on their order. A sum that wraps carries into a
// second word, so the precision is the same at any batch.
//
// On a GPU, `SPLIT` × `SPLIT` neighbouring threads share a sample: one for each side along x, and each of two features.
// Their entries mostly lie side by side, and the hardware then makes one transaction of the four atomics.

layout(local_size_x = THREADS) in;
layout(binding = 6) readonly buffer NET_FeatureDeltas { float NET_feature_deltas[]; };
layout(binding = 7) buffer NET_GridSums { int NET_grid_sums[]; };

#define SIDE int(gl_LocalInvocationIndex / SPLIT % SPLIT)
#define FEATURE (gl_LocalInvocationIndex % SPLIT)

// One feature of a level. `first` is its place in the level's first entry.
struct NET_Target { vec3 point; uvec4 level; uint first, stride; float delta; };

int NET_amount(NET_Target target, int n, out uint at) {
    uint entry;
    float share = NET_corner(target.point, target.level, n * SPLIT + SIDE, entry);
    at = target.first + entry * target.stride;
    return int(round(target.delta * share));
}

// Gives a bit for each sum that wrapped. Acting on that at once would make each atomic wait for the last.
uint NET_add(NET_Target target) {
    uint wrapped = 0u;
    for (int n = 0; n < NET_corners(target.level) / SPLIT; n++) {
        uint at;
        int amount = NET_amount(target, n, at);
        int before = amount == 0 ? 0 : atomicAdd(NET_grid_sums[at], amount);
        int after = before + amount;
        wrapped |= uint((before ^ after) & (amount ^ after)) >> 31u << n;
    }
    return wrapped;
}

void NET_carry(NET_Target target, uint wrapped) {
    for (; wrapped != 0u; wrapped &= wrapped - 1u) {
        uint at;
        int amount = NET_amount(target, findLSB(wrapped), at);
        atomicAdd(NET_grid_sums[4u * (QUADS - DENSE_QUADS) + at], sign(amount));
    }
}

uint NET_deltas_at;
float NET_unscale;

// This thread's part of `features` features, from `feature` on. `column` is that of the level's first among the deltas.
NET_Target NET_target(vec3 point, uvec4 level, uint first, uint features, uint column, uint feature) {
    uint own = feature + FEATURE;
    float delta = NET_feature_deltas[NET_deltas_at + column + min(own, features - 1u)] * NET_unscale;
    delta = own < features && NET_finite(delta) ? clamp(delta, -GRID_CLAMP, GRID_CLAMP) * GRID_SCALE : 0.0;
    return NET_Target(point, level, first + own, features, delta);
}

void main() {
    uint index = gl_GlobalInvocationID.x / (SPLIT * SPLIT);
    if (NET_run.first + index >= NET_run.end) return;
    uint step = NET_run.step + NET_run.index;
    float x[INPUTS] = NET_pick(NET_draw(NET_run.index), NET_run.first + index).inputs;
    NET_deltas_at = index * FEATURE_STRIDE;
    NET_unscale = 1.0 / NET_scale(NET_shift(step));
    uint any_wrapped = 0u;
    ADDITIONS
    if (any_wrapped == 0u) return;
    atomicExchange(NET_carried, step + 1u);
    CARRIES
}

// What each update does. The host describes a whole run of them: `Run` in `src/nn/schedule.rs`, which has the
// reference for these formulas.

layout(push_constant) uniform NET_Push {
    uint count, batch, key, step, slices, dwell, turn;
    float rate, warm_up, decay, age, history, left, span, memory;
    float betas[2], log2_betas[2], grid_rate;
    // The rest is for one dispatch: its update, its part of the batch, and the shape of the pool and of the partials.
    uint index, first, end, per_slice, slice_stride, partials;
} NET_run;

// Sample `i` of a batch comes from slice `(first_slice + i * slice_step) % slices`.
struct NET_Draw { uint key, first_slice, slice_step; };

NET_Draw NET_draw(uint index) {
    uint key = NET_hash(NET_run.key + NET_run.step + index);
    if (NET_run.dwell == 0u) return NET_Draw(key, NET_below(key, NET_run.slices), 1u);
    return NET_Draw(key, (NET_run.turn + index) / NET_run.dwell, 0u);
}

struct NET_Update {
    float rate, count, averaging;
    vec2 corrections;
    bool rounds;
};

NET_Update NET_update(uint index) {
    float age = NET_run.age + float(index);
    NET_Update update;
    update.count = NET_run.history + float(index) + 1.0;
    float warming = min(update.count / NET_run.warm_up, 1.0);
    float cooling = min((NET_run.left - float(index)) / NET_run.span, 1.0);
    update.rate = NET_run.rate * warming * cooling / (1.0 + (age + 1.0) * NET_run.decay);
    update.rounds = cooling < 0.08;
    update.averaging = 1.0 / (1.0 + NET_run.memory * age);
    update.corrections = 1.0 / (1.0 - exp2(update.count * vec2(NET_run.log2_betas[0], NET_run.log2_betas[1])));
    return update;
}

// State that one update passes to the next. Updates alternate between two slots, since many workgroups read while one
// writes. An overflow or a carry is recorded as the number of the next step, so nothing needs clearing.
layout(binding = 9) buffer NET_Control { uint NET_shifts[2], NET_overflowed[2], NET_carried; };

// Loss scaling: f16 deltas are scaled up to avoid underflow. An overflow lowers the scale, which slowly recovers.
uint NET_next_shift(uint shift, bool overflowed, uint step) {
    if (overflowed) return min(shift + 2u, 40u);
    return step % 256u == 0u ? max(shift, 1u) - 1u : shift;
}

uint NET_shift(uint step) {
    if (HAS_F16 == 0) return 0u;
    uint before = ~step & 1u;
    return NET_next_shift(NET_shifts[before], step > 0u && NET_overflowed[before] == step, step);
}

float NET_scale(uint shift) { return HAS_F16 == 1 ? ldexp(16.0, -int(shift)) : 1.0; }

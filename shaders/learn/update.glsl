// What the host says about one update: `Update` in `src/network/schedule.rs`, then two words for the kernel.
layout(push_constant) uniform Update {
    uint key, first_slice, slice_step, slices;
    float rate, count;
    vec2 betas, corrections;
    float averaging;
    uint first_entry;
    uint tiles;
} update;

// Adds up the tiles' gradients, moves four of the f32 weights for each thread, and refreshes their halves.

layout(local_size_x = 64) in;
layout(binding = 0) buffer Weights { vec4 weights[]; };
layout(binding = 1) buffer History { vec4 firsts[QUADS], seconds[QUADS], averages[QUADS]; };
layout(binding = 2) readonly buffer Places { ivec4 places[]; };
layout(binding = 3) writeonly buffer Halves { float16_t halves[]; };
layout(binding = 4) buffer Sums { SUM_TYPE sums[]; };
layout(binding = 5) buffer GridSums { ivec4 grid_sums[]; };

float NET_take_sum(int place) {
    float total = 0.0;
    for (uint at = place; at < update.tiles * HALVES; at += HALVES) {
#if SUMS_ACCUMULATE
        // An f16 sum that overflowed still has the right sign, and gradients are clamped anyway.
        float part = float(sums[at]);
        total += (floatBitsToUint(part) & 0x7fffffffu) == 0x7f800000u ? saturated(part) : part;
        sums[at] = SUM_TYPE(0.0);
#else
        total += sums[at];
#endif
    }
    return total / DELTA_SCALE;
}

void main() {
    uint quad = gl_GlobalInvocationID.x;
    if (quad >= QUADS) return;
    ivec4 place = quad < DENSE_QUADS ? places[quad] : ivec4(-1);
    // Padding never moves, and neither does a grid entry that no sample touched.
    bvec4 moves = greaterThanEqual(place, ivec4(0));
    vec4 sum = vec4(0.0), weight = weights[quad];
    [[unroll]] for (int n = 0; n < 4; n++) if (moves[n]) sum[n] = NET_take_sum(place[n]);
    if (quad >= DENSE_QUADS) {
        sum = vec4(grid_sums[quad - DENSE_QUADS]) / GRID_SCALE;
        moves = notEqual(sum, vec4(0.0));
        if (any(moves)) grid_sums[quad - DENSE_QUADS] = ivec4(0);
    }
    if (any(moves)) {
        vec4 gradient = mix(vec4(0.0), clamp(sum / (3.0 * float(BATCH)), -10.0, 10.0), finite(sum));
        vec4 first = firsts[quad], second = seconds[quad];
        weights[quad] = weight = mix(weight, NET_optimize(weight, gradient, first, second), moves);
        firsts[quad] = mix(firsts[quad], first, moves);
        seconds[quad] = mix(seconds[quad], second, moves);
    }
    averages[quad] += update.averaging * (weight - averages[quad]);
    [[unroll]] for (int n = 0; n < 4; n++) if (place[n] >= 0) halves[place[n]] = float16_t(saturated(weight[n]));
}

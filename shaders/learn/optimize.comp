// Adds up the tiles' gradients and moves the weights: four for each thread.

layout(local_size_x = 64) in;
layout(binding = 0) buffer Weights { vec4 weights[]; };
// Adam's first moments, its second moments, then the averaged weights.
layout(binding = 1) buffer History { vec4 history[]; };
layout(binding = 2) readonly buffer Sums { vec4 sums[]; };
layout(binding = 3) buffer GridSums { ivec4 grid_sums[]; };

void main() {
    uint at = gl_GlobalInvocationID.x;
    if (at >= QUADS) return;
    vec4 gradient = vec4(0.0);
    bvec4 moves = bvec4(true);
    if (at < DENSE_QUADS) {
        for (uint tile = 0u; tile < update.tiles; tile++) gradient += sums[tile * DENSE_QUADS + at];
    } else {
        // A grid entry that no sample touched keeps its weight and history.
        ivec4 fixed_point = grid_sums[at - DENSE_QUADS];
        moves = notEqual(fixed_point, ivec4(0));
        gradient = vec4(fixed_point) / GRID_SCALE;
        if (any(moves)) grid_sums[at - DENSE_QUADS] = ivec4(0);
    }
    vec4 weight = weights[at];
    if (any(moves)) {
        gradient = mix(vec4(0.0), clamp(gradient / (3.0 * float(BATCH)), -10.0, 10.0), finite(gradient));
        vec4 first = history[at], second = history[QUADS + at];
        vec4 new_first = first, new_second = second;
        weight = mix(weight, NET_optimize(weight, gradient, new_first, new_second), moves);
        weights[at] = weight;
        history[at] = mix(first, new_first, moves);
        history[QUADS + at] = mix(second, new_second, moves);
    }
    vec4 average = history[2u * QUADS + at];
    history[2u * QUADS + at] = average + update.averaging * (weight - average);
}

// The optimizer's step. The first workgroups add up the partial gradients of the layers, with `PARTS` threads for
// each weight. The others take four of the grid's weights for each thread.

layout(local_size_x = COLUMNS * PARTS) in;
layout(binding = 4) buffer NET_Partials { PARTIAL_TYPE NET_partials[]; };
// In fixed point: the low words, then what `scatter.comp` carried out of them.
layout(binding = 7) buffer NET_GridSums { ivec4 NET_grid_sums[]; };

#if PARTS > 1
shared float NET_parts[PARTS][COLUMNS];
#endif

float NET_take(uint partial, int place) {
    uint at = partial * PARTIAL_LEN + place;
    float value = float(NET_partials[at]);
#if CLEARS_PARTIALS
    NET_partials[at] = PARTIAL_TYPE(0.0);
#endif
    return value;
}

// Four loads at a time, so that their latencies overlap.
float NET_add_partials(uint part, int place) {
    vec4 sums = vec4(0.0);
    uint partial = part;
    for (; partial + 3u * PARTS < NET_run.partials; partial += 4u * PARTS) {
        EACH(n, 4) sums[n] += NET_take(partial + n * PARTS, place);
    }
    EACH(n, 3) if (partial + n * PARTS < NET_run.partials) sums[n] += NET_take(partial + n * PARTS, place);
    return sums.x + sums.y + sums.z + sums.w;
}

void NET_step_layers(uint step) {
    uint column = gl_LocalInvocationIndex % COLUMNS, part = gl_LocalInvocationIndex / COLUMNS;
    uint at = min(gl_WorkGroupID.x * COLUMNS + column, 4u * DENSE_QUADS - 1u);
    uint quad = at / 4u, lane = at % 4u;
    ivec4 places = NET_places[at];
    // Padding has no place, and is never updated.
    bool moves = places.z >= 0 && at == gl_WorkGroupID.x * COLUMNS + column;
    float weight, average;
    vec2 moments;
    uint shift;
    if (moves && part == 0u) {
        weight = NET_weights[quad][lane];
        moments = vec2(NET_history[quad][lane], NET_history[QUADS + quad][lane]);
        average = NET_history[2u * QUADS + quad][lane];
        shift = NET_shift(step);
    }
    float sum = moves ? NET_add_partials(part, places.z) : 0.0;
#if PARTS > 1
    NET_parts[part][column] = sum;
    barrier();
    if (part > 0u) return;
    EACH(n, PARTS) if (n > 0) sum += NET_parts[n][column];
#endif
    if (!moves) return;
#if HAS_F16
    if (!NET_finite(sum)) atomicExchange(NET_overflowed[step & 1u], step + 1u);
    if (at == 0u) NET_shifts[step & 1u] = shift;
#endif
#if USES_SOAP
    // `soap.comp` makes the step.
    float gradient = NET_mean_gradient(sum / NET_scale(shift));
    NET_history[quad][lane] = mix(gradient, moments.x, NET_run.betas[0]);
    NET_history[3u * QUADS + quad][lane] = gradient;
    return;
#endif
    NET_Update update = NET_update(NET_run.index);
    weight = NET_optimize(update, weight, sum / NET_scale(shift), LAYER_EPSILON, moments);
    NET_weights[quad][lane] = weight;
    NET_history[quad][lane] = moments.x;
    NET_history[QUADS + quad][lane] = moments.y;
    NET_history[2u * QUADS + quad][lane] = average + update.averaging * (weight - average);
    NET_put(places.xy, weight);
}

void NET_step_grid(uint step) {
    uint own = gl_GlobalInvocationID.x - DENSE_GROUPS * COLUMNS * PARTS;
    uint quad = DENSE_QUADS + own;
    if (quad >= QUADS) return;
    vec4 sums = vec4(NET_grid_sums[own]);
    vec4 weights = NET_weights[quad];
    vec4 averages = NET_history[2u * QUADS + quad];
    if (NET_carried == step + 1u) {
        ivec4 carries = NET_grid_sums[QUADS - DENSE_QUADS + own];
        sums += 4294967296.0 * vec4(carries);
        if (carries != ivec4(0)) NET_grid_sums[QUADS - DENSE_QUADS + own] = ivec4(0);
    }
    NET_Update update = NET_update(NET_run.index);
    update.rate *= NET_run.grid_rate;
#if IS_QUANTIZED
    // See `src/nn/quantization.rs`.
    weights = averages;
    if (update.rounds) update.rate = 0.0;
#endif
    // An entry that no sample touched keeps its weight and history.
    if (sums != vec4(0.0)) {
        vec4 firsts = NET_history[quad], seconds = NET_history[QUADS + quad];
        for (int n = 0; n < 4; n++) {
            if (sums[n] == 0.0) continue;
            vec2 moments = vec2(firsts[n], seconds[n]);
            weights[n] = NET_optimize(update, weights[n], sums[n] / GRID_SCALE, GRID_EPSILON, moments);
            firsts[n] = moments.x;
            seconds[n] = moments.y;
        }
        NET_grid_sums[own] = ivec4(0);
        if (IS_QUANTIZED == 0) NET_weights[quad] = weights;
        NET_history[quad] = firsts;
        NET_history[QUADS + quad] = seconds;
    }
#if IS_QUANTIZED
    weights = clamp(weights, 0.5 * LATTICE_STEP - 1.0, 1.0 - 0.5 * LATTICE_STEP);
    NET_history[2u * QUADS + quad] = weights;
    uint key = NET_draw(NET_run.index).key + 4u * quad;
    vec4 noise;
    for (uint n = 0u; n < 4u; n++) noise[n] = float(NET_hash(key + n) >> 8) / 16777216.0 - 0.5;
    NET_weights[quad] = update.rounds ? (floor(weights / LATTICE_STEP) + 0.5) * LATTICE_STEP : weights + noise * LATTICE_STEP;
#else
    NET_history[2u * QUADS + quad] = averages + update.averaging * (weights - averages);
#endif
}

void main() {
    uint step = NET_run.step + NET_run.index;
    if (QUADS == DENSE_QUADS || gl_WorkGroupID.x < DENSE_GROUPS) NET_step_layers(step);
    else NET_step_grid(step);
}

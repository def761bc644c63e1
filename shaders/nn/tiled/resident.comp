// One workgroup makes a whole run of updates. The packed weights stay in shared memory, and each thread has the
// optimizer's state for a few quads of weights in registers.

shared uint NET_overflow;

// Writes a quad of weights where the next update reads it: two words of f16 weights, or four biases.
void NET_restage(int place, vec4 quad) {
    uint at = WEIGHTS_AT + place / 16;
    if ((place & 1) == 0) {
        NET_shared[at] = floatBitsToUint(quad);
        return;
    }
    NET_shared[at][place / 4 % 4] = packFloat2x16(f16vec2(quad.xy));
    NET_shared[at][place / 4 % 4 + 1] = packFloat2x16(f16vec2(quad.zw));
}

void main() {
    NET_Row next;
    if (HAS_ROW) next = NET_fetch_row(NET_draw(NET_run.index), ROW);
    // `places` is for each quad's first weight, which the other three follow. Padding is never updated.
    ivec4 places[OWN_QUADS];
    bvec4 moves[OWN_QUADS];
    vec4 weights[OWN_QUADS], firsts[OWN_QUADS], seconds[OWN_QUADS], averages[OWN_QUADS];
    EACH(q, OWN_QUADS) {
        uint quad = min(q * THREADS + THREAD, QUADS - 1u);
        places[q] = q * THREADS + THREAD < QUADS ? NET_places[4u * quad] : ivec4(-1);
        EACH(n, 4) moves[q][n] = NET_places[4u * quad + n].z >= 0;
        weights[q] = NET_weights[quad];
        firsts[q] = NET_history[quad];
        seconds[q] = NET_history[QUADS + quad];
        averages[q] = NET_history[2u * QUADS + quad];
    }
    uint shift = NET_shift(NET_run.step + NET_run.index);
    if (THREAD == 0u) NET_overflow = 0u;
    NET_stage_weights();
    NET_stage_identity();
    barrier();
    for (uint index = NET_run.index; index < NET_run.count; index++) {
        uint step = NET_run.step + index;
        NET_clear_gradients();
        uint first_row = 0u;
        do {
            NET_Row row = NET_mask(next, first_row + ROW);
            first_row += ROWS;
            bool is_last = first_row >= NET_run.end;
            if (HAS_ROW) next = NET_fetch_row(NET_draw(is_last ? index + 1u : index), is_last ? ROW : first_row + ROW);
            NET_learn(row, 0u, NET_scale(shift));
        } while (first_row < NET_run.end);
        NET_gather();
        NET_Update update = NET_update(index);
        EACH(q, OWN_QUADS) if (places[q].z >= 0) {
            vec4 sums = NET_gathered(places[q].z / 4) / NET_scale(shift);
            EACH(n, 4) if (moves[q][n]) {
                vec2 moments = vec2(firsts[q][n], seconds[q][n]);
                weights[q][n] = NET_optimize(update, weights[q][n], sums[n], LAYER_EPSILON, moments);
                firsts[q][n] = moments.x;
                seconds[q][n] = moments.y;
            }
            averages[q] += update.averaging * (weights[q] - averages[q]);
            if (!NET_finite(dot(sums, vec4(1.0)))) atomicExchange(NET_overflow, step + 1u);
            NET_restage(places[q].x, weights[q]);
        }
        barrier();
        if (index + 1u < NET_run.count) shift = NET_next_shift(shift, NET_overflow == step + 1u, step + 1u);
    }
    EACH(q, OWN_QUADS) if (q * THREADS + THREAD < QUADS) {
        uint quad = q * THREADS + THREAD;
        NET_weights[quad] = weights[q];
        NET_history[quad] = firsts[q];
        NET_history[QUADS + quad] = seconds[q];
        NET_history[2u * QUADS + quad] = averages[q];
    }
    if (THREAD == 0u) {
        uint slot = (NET_run.step + NET_run.count - 1u) & 1u;
        NET_shifts[slot] = shift;
        NET_overflowed[slot] = NET_overflow;
    }
}

// Gradients on cooperative vectors, with a sample for each thread. Each workgroup adds to an f16 partial of its own,
// and the step adds those up in f32: in one f16 sum, a large batch's later samples would be rounded away.

layout(local_size_x = TILE) in;
layout(binding = 4) buffer NET_Partials { float16_t NET_partials[]; };
layout(binding = 6) writeonly buffer NET_FeatureDeltas { float NET_feature_deltas[]; };

void main() {
    uint own = PARTIAL_BYTES * gl_WorkGroupID.x;
    NET_Row row = NET_pick(NET_draw(NET_run.index), NET_run.first + gl_GlobalInvocationID.x);
    float x[INPUTS] = row.inputs;
    FORWARD
    vec4 sums[OUTPUT_QUADS];
    NET_VECTOR(LAST_ROWS) LAST_DELTAS;
    EACH(quad, OUTPUT_QUADS) EACH(n, 4) sums[quad][n] = float(LAST_SUMS[4 * quad + n]);
    NET_output_deltas(row, NET_scale(NET_shift(NET_run.step + NET_run.index)), sums);
    EACH(quad, OUTPUT_QUADS) EACH(n, 4) LAST_DELTAS[4 * quad + n] = float16_t(sums[quad][n]);
    BACKWARD
#if HAS_GRID
    NET_EACH_COMPONENT for (int i = 0; i < 4 * FEATURE_QUADS; i++) {
        NET_feature_deltas[gl_GlobalInvocationID.x * 4 * FEATURE_QUADS + i] = float(d0[i]);
    }
#endif
}

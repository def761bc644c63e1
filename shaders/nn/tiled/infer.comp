// A workgroup takes a run of `ROWS` points in each of `LINES` lines, which pays for staging the weights.

void main() {
    NET_stage_weights();
    barrier();
    int end = min(int(gl_WorkGroupID.y + 1u) * LINES, NET_job.extent.y);
    [[dont_unroll]] for (int line = int(gl_WorkGroupID.y) * LINES; line < end; line++) {
        ivec2 at = ivec2(gl_WorkGroupID.x * ROWS + ROW, line);
        if (HAS_ROW) {
            float x[INPUTS];
            NET_read(at, x);
            NET_find_features(x);
            NET_store_features();
        }
        LAYER_BARRIER;
        FORWARD
        if (HAS_ROW && at.x < NET_job.extent.x) {
            vec4 sums[OUTPUT_QUADS];
            NET_load_sums(sums);
            float y[OUTPUTS];
            EACH(n, OUTPUTS) y[n] = NET_output(sums[n / 4][n % 4]);
            NET_write(at, y);
        }
    }
}

// Inference with `POINTS` points for each thread, one above another.

layout(local_size_x = GROUP_WIDTH, local_size_y = GROUP_HEIGHT) in;

void main() {
    ivec2 top = ivec2(gl_GlobalInvocationID.xy) * ivec2(1, POINTS);
    // Threads outside the extent run the network too, since cooperative vectors are fastest in full subgroups.
#if POINTS == 1
    float x[INPUTS], y[OUTPUTS];
    NET_read(top, x);
    NET_infer(x, y);
    if (all(lessThan(top, NET_job.extent))) NET_write(top, y);
#else
    float x[POINTS][INPUTS], y[POINTS][OUTPUTS];
    for (int n = 0; n < POINTS; n++) NET_read(top + ivec2(0, n), x[n]);
    NET_infer(x[0], y[0], x[1], y[1], x[2], y[2], x[3], y[3]);
    for (int n = 0; n < POINTS; n++) {
        if (all(lessThan(top + ivec2(0, n), NET_job.extent))) NET_write(top + ivec2(0, n), y[n]);
    }
#endif
}

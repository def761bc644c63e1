// Adds up a value over a workgroup of 64 threads, in a fixed order.
shared vec4 partial_sums[64];

vec4 group_sum(vec4 value) {
    partial_sums[gl_LocalInvocationIndex] = value;
    barrier();
    vec4 sum = vec4(0.0);
    if (gl_LocalInvocationIndex == 0u) {
        for (int thread = 0; thread < 64; thread++) sum += partial_sums[thread];
    }
    return sum;
}

// The `coopvec` back end's gradients. Each workgroup adds to f16 sums of its own, and the step adds those up in f32:
// in one f16 sum, a large batch's later samples would be rounded away.

layout(local_size_x = TILE) in;
layout(binding = 5) buffer Sums { float16_t sums[]; };

#define GATHER(d, a, matrix, bias) \
    coopVecOuterProductAccumulateNV(d, a, sums, (own + matrix), 0u, OPTIMAL, F16); \
    coopVecReduceSumAccumulateNV(d, sums, (own + bias));

#define PASS_BACK(below, inputs, d, outputs, s, matrix) \
    VECTOR(inputs) below; \
    coopVecMatMulNV(below, d, F16, halves, matrix, F16, inputs, outputs, OPTIMAL, true, 0u); \
    below = TIMES(inputs, below, s);

void main() {
    uint own = 2u * HALVES * gl_WorkGroupID.x;
    NET_Entry entry = NET_pick(update.first_entry + gl_GlobalInvocationID.x);
    ENTER(a0, FEATURES, entry.point, entry.inputs)
    FORWARD
    f16vec4 first = NET_first_delta(entry, vec3(COLOUR[0], COLOUR[1], COLOUR[2]));
    VECTOR(4) COLOUR_DELTA = VECTOR(4)(first.r, first.g, first.b, first.a);
    BACKWARD
}

// The squared error on fixed samples from every slice. Odd groups take held-out samples; even ones, training samples.

layout(local_size_x = 64) in;
layout(binding = 2) readonly buffer Pool { Sample pool[]; };
layout(binding = 3) readonly buffer Slices { Slice slices[]; };
layout(binding = 4) writeonly buffer Results { vec4 results[]; };
layout(push_constant) uniform Losses { uint filled, per_slice, held_out, count; };

void main() {
    bool held = (gl_WorkGroupID.x & 1u) == 1u;
    uint index = gl_WorkGroupID.x / 2u * 64u + gl_LocalInvocationIndex;
    uint entry = held ? per_slice + index / filled % held_out : index / filled % per_slice;
    Sample picked = pool[index % filled * (per_slice + held_out) + entry];
    Slice slice = slices[index % filled];
    vec3 error = NET_infer(vec3(picked.x, picked.y, slice.parameter), vec4(slice.a, slice.b, slice.c, slice.d))
               - vec3(picked.r, picked.g, picked.b);
    // Squaring the weight undoes all of the bias in sampling, so that the two losses can be compared.
    float weight = index < count ? picked.weight * picked.weight : 0.0;
    vec4 sum = group_sum(weight > 0.0 ? weight * vec4(dot(error, error) / 3.0, 1.0, 0.0, 0.0) : vec4(0.0));
    if (gl_LocalInvocationIndex == 0u) results[gl_WorkGroupID.x] = sum;
}

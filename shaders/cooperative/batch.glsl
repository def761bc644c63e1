// The batch of an update, as the gradient kernels see it.

layout(binding = 3) readonly buffer Pool { Sample pool[]; };
layout(binding = 4) readonly buffer Slices { Slice slices[]; };

struct NET_Entry { vec3 point; vec4 inputs; vec3 wanted; float weight; };

// Past the end of the batch, the weight is zero.
NET_Entry NET_pick(uint index) {
    uint slice = (update.first_slice + index * update.slice_step) % update.slices;
    Sample s = pool[slice * SLICE_STRIDE + hash(update.key + index) % PER_SLICE];
    Slice at = slices[slice];
    return NET_Entry(vec3(s.x, s.y, at.parameter), vec4(at.a, at.b, at.c, at.d), vec3(s.r, s.g, s.b),
                     index < BATCH ? s.weight : 0.0);
}

// The slope of the entry's loss, scaled into the range of f16.
f16vec4 NET_first_delta(NET_Entry entry, vec3 predicted) {
    vec4 slope = vec4(entry.weight * NET_loss_slope(predicted, entry.wanted), 0.0);
    return f16vec4(entry.weight > 0.0 && all(finite(slope)) ? saturated(slope * DELTA_SCALE) : vec4(0.0));
}

// Copies the layers from the flat f32 weights to their places among the halves.

layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Weights { float weights[]; };
layout(binding = 1) readonly buffer Places { int places[]; };
layout(binding = 2) writeonly buffer Halves { float16_t halves[]; };

void main() {
    uint at = gl_GlobalInvocationID.x;
    if (at < places.length() && places[at] >= 0) halves[places[at]] = float16_t(saturated(weights[at]));
}

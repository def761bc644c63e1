// Copies the layers from the flat weights to the places where a kernel reads them.

layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Weights { float weights[]; };
layout(binding = 1) readonly buffer Places { ivec4 places[]; };

void main() {
    uint at = gl_GlobalInvocationID.x;
    if (at < places.length()) NET_put(places[at].xy, weights[at]);
}

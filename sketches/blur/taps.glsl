layout(binding = 0, rgba32f) uniform readonly image2D source;
layout(binding = 1, rgba32f) uniform writeonly image2D result;
layout(binding = 2) readonly buffer Weights { float weights[]; };

// The weighted sum of the pixels along `direction`, repeating those at the edge.
vec4 blur(ivec2 pixel, ivec2 direction) {
    vec4 sum = vec4(0.0);
    for (int tap = 0; tap < weights.length(); tap++) {
        ivec2 at = pixel + (tap - weights.length() / 2) * direction;
        sum += weights[tap] * imageLoad(source, clamp(at, ivec2(0), imageSize(source) - 1));
    }
    return sum;
}

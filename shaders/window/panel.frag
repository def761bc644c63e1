// One panel of the window: a picture, or the error between two. SAMPLER depends on the picture's format.
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 colour;

layout(binding = 0) uniform SAMPLER picture;
layout(binding = 1) uniform sampler2D teacher;
layout(push_constant) uniform Panel {
    // The part of `picture` that is filled, from its top left.
    ivec2 extent;
    int mode, channels, srgb;
};

const int PICTURE = 0, ERROR = 1, OVERLAY = 2;
const float ERROR_GAIN = 8.0;

vec3 encode_srgb(vec3 linear) {
    linear = clamp(linear, 0.0, 1.0);
    return mix(12.92 * linear, 1.055 * pow(linear, vec3(1.0 / 2.4)) - 0.055, greaterThan(linear, vec3(0.0031308)));
}

void main() {
    ivec2 size = textureSize(picture, 0);
    vec2 at = clamp(uv * vec2(extent), vec2(0.5), vec2(extent) - 0.5);
    colour = vec4(textureLod(picture, at / vec2(size), 0.0)) * SCALE;
    if (mode == OVERLAY) return;
    if (mode == ERROR) {
        // The same pixel of both, or edges would show an error that is only the resampling's.
        ivec2 texel = ivec2(at);
        vec3 wanted = texelFetch(teacher, (2 * texel + 1) * size / (2 * extent), 0).rgb;
        colour.rgb = ERROR_GAIN * abs(vec3(texelFetch(picture, texel, 0).rgb) - wanted);
    }
    if (channels == 1) colour.rgb = colour.rrr;
    colour = vec4(srgb == 1 ? encode_srgb(colour.rgb) : colour.rgb, 1.0);
}

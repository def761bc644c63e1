// One panel of the window: a picture, the error between two, or a watched value. SAMPLER depends on the picture's format.
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 colour;
layout(binding = 0) uniform SAMPLER picture;
layout(binding = 1) uniform sampler2D teacher;
// `PanelPush` in `src/window/painter.rs`.
layout(push_constant) uniform Panel {
    // The part of `picture` that is filled, from its top left.
    ivec2 extent;
    // The part of that which is shown, in fractions.
    vec2 corner;
    float span, gain;
    // The one channel that is shown, or -1.
    int mode, channels, channel;
    bool srgb, is_signed, marks;
    uint unreached;
};

const int PICTURE = 0, ERROR = 1, OVERLAY = 2, WATCHED_FLOAT = 3, WATCHED_INT = 4, WATCHED_UINT = 5;
const float ERROR_GAIN = 8.0;
const uint INFINITY = 0x7f800000u;

vec3 encode_srgb(vec3 linear) {
    linear = clamp(linear, 0.0, 1.0);
    return mix(12.92 * linear, 1.055 * pow(linear, vec3(1.0 / 2.4)) - 0.055, greaterThan(linear, vec3(0.0031308)));
}

// Marks are striped, since any plain colour could be the picture's own.
vec4 stripes(vec3 one, vec3 other) {
    return vec4((int(gl_FragCoord.x + gl_FragCoord.y) & 8) == 0 ? one : other, 1.0);
}

vec3 shown_channels(vec4 value) {
    if (channel >= 0) return vec3(value[channel]);
    return channels == 1 ? value.rrr : value.rgb;
}

// Above INFINITY for a NaN. A driver may assume that there are none, so the bits are tested.
uint largest_bits(vec3 value) {
    uvec3 sizes = floatBitsToUint(value) & 0x7fffffffu;
    return max(max(sizes.r, sizes.g), sizes.b);
}

void main() {
    ivec2 size = textureSize(picture, 0);
    vec2 at = clamp((corner + uv * span) * vec2(extent), vec2(0.5), vec2(extent) - 0.5);
    ivec2 texel = ivec2(at);
    colour = vec4(textureLod(picture, at / vec2(size), 0.0)) * SCALE;
    if (mode == OVERLAY) return;
#ifdef UNSIGNED
    if (mode >= WATCHED_FLOAT) {
        uvec4 bits = texelFetch(picture, texel, 0);
        if (bits == uvec4(unreached)) {
            colour = stripes(vec3(0.13, 0.17, 0.26), vec3(0.2, 0.26, 0.38));
            return;
        }
        colour = mode == WATCHED_FLOAT ? uintBitsToFloat(bits) : mode == WATCHED_INT ? vec4(ivec4(bits)) : vec4(bits);
    }
#endif
    if (mode == ERROR) {
        // The same pixel of both, or edges would show an error that is only the resampling's.
        vec3 wanted = texelFetch(teacher, (2 * texel + 1) * size / (2 * extent), 0).rgb;
        colour.rgb = ERROR_GAIN * abs(vec3(texelFetch(picture, texel, 0).rgb) - wanted);
    }
    vec3 value = shown_channels(colour);
    uint largest = largest_bits(value);
    if (marks && largest >= INFINITY) {
        // Filtering can turn an infinity into a NaN.
        bool is_infinite = largest == INFINITY || mode == PICTURE && largest_bits(shown_channels(vec4(texelFetch(picture, texel, 0)))) == INFINITY;
        colour = is_infinite ? stripes(vec3(1.0, 1.0, 0.0), vec3(1.0, 0.6, 0.0)) : stripes(vec3(1.0, 0.0, 1.0), vec3(0.5, 0.0, 0.5));
        return;
    }
    value *= gain;
    if (is_signed) value = 0.5 + 0.5 * value;
    colour = vec4(srgb && !is_signed && channel != 3 ? encode_srgb(value) : value, 1.0);
}

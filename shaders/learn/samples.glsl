// The pool of teacher samples. `src/network/samples.rs` describes its layout.

struct Sample { float x, y, r, g, b, weight; };
struct Slice { float parameter, a, b, c, d; };

uint hash(uint value) {
    uint state = value * 747796405u + 2891336453u;
    uint word = ((state >> ((state >> 28u) + 4u)) ^ state) * 277803737u;
    return (word >> 22u) ^ word;
}

bool is_held_out(ivec2 pixel, ivec2 size) { return (hash(uint(pixel.y * size.x + pixel.x)) & 7u) == 0u; }

// By the bits, because a compiler may assume that floats are finite.
bvec4 finite(vec4 value) { return lessThan(floatBitsToUint(value) & 0x7fffffffu, uvec4(0x7f800000u)); }

bool is_opaque(vec4 texel) { return abs(texel.a - 1.0) < 0.001; }

bool is_usable(vec4 texel) { return all(finite(texel)) && is_opaque(texel); }

vec2 pixel_centre(ivec2 pixel, ivec2 size) { return vec2(2 * pixel + 1) / vec2(size) - 1.0; }

// Rounds the averaged weights to f16, or to a grid's lattice, so that what is shown is what would be saved.

layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Source { uvec4 source[]; };
layout(binding = 1) writeonly buffer Published { vec4 published[]; };
layout(push_constant) uniform Publish { uint first, quads, first_quantized; float lattice_step; };

void main() {
    uint at = gl_GlobalInvocationID.x;
    if (at >= quads) return;
    // This rounds to nearest even on the bits, because drivers may drop a pack and unpack, or round it either way.
    uvec4 bits = source[first + at];
    vec4 value = uintBitsToFloat(bits);
    vec4 normal = uintBitsToFloat((bits + 0xfffu + ((bits >> 13) & 1u)) & 0xffffe000u);
    vec4 tiny = roundEven(value * 16777216.0) / 16777216.0;
    published[at] = mix(normal, tiny, lessThan(abs(value), vec4(1.0 / 16384.0)));
    if (at < first_quantized) return;
    value = clamp(value, 0.5 * lattice_step - 1.0, 1.0 - 0.5 * lattice_step);
    published[at] = (floor(value / lattice_step) + 0.5) * lattice_step;
}

// Counts the NaNs and infinities in an image, or in a buffer that is taken as rows. A group takes a row.
layout(local_size_x = 64) in;
struct Counts { uint nans, infinities, first_inverted; };
layout(binding = 0) buffer Results { Counts results[]; };
layout(push_constant) uniform Scan { uint entry, width, len; };

#ifdef OF_BUFFER
layout(binding = 1) readonly buffer Values { uint values[]; };
uvec4 bits_at(uint x, uint index) { return uvec4(values[index]); }
#else
layout(binding = 1) uniform sampler2D image;
uvec4 bits_at(uint x, uint index) { return floatBitsToUint(texelFetch(image, ivec2(x, gl_WorkGroupID.x), 0)); }
#endif

const uint INFINITY = 0x7f800000u;

void main() {
    uint start = gl_WorkGroupID.x * width;
    uint end = min(width, len - start);
    Counts own = Counts(0u, 0u, 0u);
    for (uint x = gl_LocalInvocationID.x; x < end; x += 64u) {
        // A driver may assume that there are no NaNs, so the bits are tested.
        uvec4 sizes = bits_at(x, start + x) & 0x7fffffffu;
        uint largest = max(max(sizes.x, sizes.y), max(sizes.z, sizes.w));
        own.nans += uint(largest > INFINITY);
        own.infinities += uint(largest == INFINITY);
        own.first_inverted = max(own.first_inverted, largest >= INFINITY ? ~(start + x) : 0u);
    }
    if (own.first_inverted == 0u) return;
    atomicAdd(results[entry].nans, own.nans);
    atomicAdd(results[entry].infinities, own.infinities);
    atomicMax(results[entry].first_inverted, own.first_inverted);
}

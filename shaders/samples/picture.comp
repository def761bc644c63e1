// Fills one slice of the pool from the teacher's image: a row for each thread.

layout(local_size_x = 64) in;
layout(binding = 0) uniform sampler2D teacher;
layout(binding = 1) writeonly buffer Pool { NET_Row pool[]; };
// `SliceCounts` in `src/samples/statistics.rs`. The peak is the bits of a float, which sort as it does.
struct Counts { uint not_finite, not_opaque, above[3], peak; };
layout(binding = 2) buffer Statistics { Counts counts[]; };
layout(push_constant) uniform Fill {
    uint key, slice, per_slice, held_out, candidates, threshold;
    // The first rows take the pixels in order, so that none is missed.
    uint in_order;
    // The inputs after x and y.
    float coordinates[5];
};

const float LEVELS[3] = float[](4.0, 64.0, 1024.0);
const int ATTEMPTS = 12;
// The share of samples that is spread evenly, whatever the contrast.
const float EVEN_SHARE = 0.3;

uint state;
ivec2 size;

uint next_random() { return state = NET_hash(state); }

float next_fraction() { return float(next_random() >> 8) / 16777216.0; }

// A random pixel on the wanted side of the split, or (-1, -1) where a tiny image has none.
ivec2 next_pixel(bool held) {
    for (int attempt = 0; attempt < 64; attempt++) {
        ivec2 pixel = ivec2(next_random() % uint(size.x), 0);
        pixel.y = int(next_random() % uint(size.y));
        if (threshold == 0u || is_held_out(pixel, size, threshold) == held) return pixel;
    }
    return ivec2(-1);
}

// Held-out neighbours are skipped, so that they cannot even steer the choice of samples.
float contrast(ivec2 pixel, vec3 colour) {
    int reach = max(1, max(size.x, size.y) / 120);
    float sum = 0.0;
    for (int side = 0; side < 4; side++) {
        ivec2 offset = (side < 2 ? ivec2(reach, 0) : ivec2(0, reach)) * ((side & 1) * 2 - 1);
        ivec2 other = clamp(pixel + offset, ivec2(0), size - 1);
        if (is_held_out(other, size, threshold)) continue;
        vec4 texel = texelFetch(teacher, other, 0);
        vec3 difference = clamp(texel.rgb - colour, -1e9, 1e9);
        if (is_usable(texel)) sum += dot(difference, difference);
    }
    return sqrt(sum) + 1e-6;
}

float magnitude(vec3 colour) { return max(max(abs(colour.r), abs(colour.g)), abs(colour.b)); }

// An ordinary pixel needs no atomic.
void count(vec4 texel) {
    if (!is_finite(texel)) {
        atomicAdd(counts[slice].not_finite, 1u);
    } else if (!is_usable(texel)) {
        atomicAdd(counts[slice].not_opaque, 1u);
    } else if (magnitude(texel.rgb) > LEVELS[0]) {
        for (int level = 0; level < 3; level++) {
            if (magnitude(texel.rgb) > LEVELS[level]) atomicAdd(counts[slice].above[level], 1u);
        }
    }
}

void main() {
    uint index = gl_GlobalInvocationID.x;
    if (index >= per_slice + held_out) return;
    size = textureSize(teacher, 0);
    state = NET_hash(key) + index;
    bool held = index >= per_slice;
    bool ordered = index < in_order;
    int wanted = held || ordered ? 1 : int(candidates);
    // Picks one of several usable pixels: either evenly, or in proportion to its contrast.
    bool evenly = next_fraction() < EVEN_SHARE;
    vec2 xy = vec2(0.0);
    vec3 colour = vec3(0.0);
    float chosen_contrast = 0.0, total = 0.0;
    int found = 0;
    for (int attempt = 0; attempt < wanted + ATTEMPTS && found < wanted; attempt++) {
        ivec2 pixel = ordered && attempt == 0 ? ivec2(index % size.x, index / size.x % size.y) : next_pixel(held);
        if (pixel.x < 0) break;
        vec4 texel = texelFetch(teacher, pixel, 0);
        if (attempt == 0 && !held) count(texel);
        if (!is_usable(texel)) continue;
        float own = wanted > 1 ? contrast(pixel, texel.rgb) : 1.0;
        total += own;
        found++;
        if (next_fraction() * total <= own && !evenly || found == 1) {
            xy = vec2(2 * pixel + 1) / vec2(size) - 1.0;
            colour = texel.rgb;
            chosen_contrast = own;
        }
    }
    if (!held && magnitude(colour) > LEVELS[0]) atomicMax(counts[slice].peak, floatBitsToUint(magnitude(colour)));
    NET_Row row;
    row.inputs[0] = xy.x;
    row.inputs[1] = xy.y;
    for (int axis = 2; axis < INPUTS; axis++) row.inputs[axis] = coordinates[axis - 2];
    row.outputs = float[](colour.r, colour.g, colour.b);
    row.weight = float(found > 0);
    // The square root undoes half of the bias: edges keep some extra weight, which lowers the whole image's error.
    if (found > 1) row.weight = inversesqrt(EVEN_SHARE + (1.0 - EVEN_SHARE) * found * chosen_contrast / total);
    pool[slice * (per_slice + held_out) + index] = row;
}

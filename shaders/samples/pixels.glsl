// Which pixels of a picture can be samples, and which of those are held out.

// `threshold` is the held-out share of 2³². The hash is rotated so that a share of 1/8 picks the multiples of 8.
bool is_held_out(ivec2 pixel, ivec2 size, uint threshold) {
    uint hash = NET_hash(uint(pixel.y * size.x + pixel.x));
    return (hash >> 3u | hash << 29u) < threshold;
}

bool is_finite(vec4 texel) {
    return NET_finite(texel.r) && NET_finite(texel.g) && NET_finite(texel.b) && NET_finite(texel.a);
}

bool is_usable(vec4 texel) { return is_finite(texel) && abs(texel.a - 1.0) < 0.001; }

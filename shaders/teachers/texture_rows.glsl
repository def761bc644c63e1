// Rows of images. Most are texels of the finest level, of which `ROUNDS` keys in a row give every one. The others lie
// between the texels and on coarser levels, so that the fit can be read anywhere.

float pupil_row(uint index, out float x[INPUTS], out float y[OUTPUTS]) {
    const uint TEXELS = SIZE.x * SIZE.y;
    uint texel = index * ROUNDS + (pupil_request.x + pupil_hash(index)) % ROUNDS;
    bool is_held = index >= PER_SLICE, is_in_order = index < IN_ORDER;
    float weight = float(pupil_request.y != PUPIL_EVEN || is_in_order && texel < TEXELS);
    texel = is_in_order ? texel % TEXELS : pupil_below(TEXELS);
    if (THRESHOLD > 0u && pupil_request.y != PUPIL_EVEN) {
        for (int attempt = 0; attempt < 64 && pupil_is_held_out(texel) != is_held; attempt++) texel = pupil_below(TEXELS);
        weight = float(pupil_is_held_out(texel) == is_held);
    }
    vec2 place = vec2(texel % SIZE.x, texel / SIZE.x) + 0.5;
    // Filtering would let the held-out texels into training.
    bool is_between = !is_in_order && !is_held && THRESHOLD == 0u;
    if (is_between) place += vec2(pupil_random(), pupil_random()) - 0.5;
    x[0] = place.x / float(SIZE.x);
    x[1] = place.y / float(SIZE.y);
#if INPUTS == 3
    // Coarse levels have few texels, and need few rows.
    float fraction = pupil_random();
    float lod = TOP_LEVEL * fraction * fraction;
    if (index % 2u == 1u) lod = round(lod);
    x[2] = is_in_order || is_held ? 0.0 : lod;
#endif
    pupil_call(x, y);
    return weight;
}

// The images side by side, in rows.

vec4 pupil_view(vec2 pixel) {
    vec2 place = pixel / pupil_resolution * vec2(TILES);
    int tile = int(place.y) * TILES.x + int(place.x);
    float x[INPUTS], y[OUTPUTS];
    for (int n = 0; n < INPUTS; n++) x[n] = n < 2 ? fract(place[n & 1]) : 0.0;
    pupil_call(x, y);
    PICK
    return vec4(0.0, 0.0, 0.0, 1.0);
}

// A function as a graph of its one input, or as a picture of its first direction or its first two inputs.
// The parameter moves the other inputs.

vec4 pupil_view(vec2 pixel) {
    vec2 place = vec2(2.0, -2.0) * (pixel / pupil_resolution - 0.5);
    float x[INPUTS], y[OUTPUTS];
    for (int n = 0; n < INPUTS; n++) {
        x[n] = pupil_input_axes[n].x + pupil_input_axes[n].y * (n < 2 ? place[n & 1] : pupil_parameter);
    }
    DIRECTIONS
    pupil_call(x, y);
    if (INPUTS > 1) return vec4(pupil_colour_of(y), 1.0);
    vec3 colour = vec3(0.08);
    for (int n = 0; n < OUTPUTS; n++) {
        float height = 0.5 * pupil_resolution.y * (0.9 * (2.0 * pupil_shown(n, y[n]) - 1.0) - place.y);
        float ink = clamp(1.5 - abs(height) / length(vec2(1.0, dFdx(height))), 0.0, 1.0);
        colour = mix(colour, OUTPUTS == 1 ? vec3(1.0) : 0.6 + 0.4 * cos(2.1 * (float(n) - vec3(0.0, 1.0, 2.0))), ink);
    }
    return vec4(colour, 1.0);
}

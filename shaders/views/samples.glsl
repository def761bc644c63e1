// The first output of each element, row by row. Those that the mask leaves out are black.

vec4 pupil_view(vec2 pixel) {
    uvec2 size = uvec2(pupil_resolution);
    uint element = uint(pixel.y) * size.x + uint(pixel.x);
    if (IS_TARGET == 0) {
        // A buffer is folded into a square.
        float side = ceil(sqrt(float(pupil_count())));
        uvec2 cell = uvec2(pixel / pupil_resolution * side);
        element = cell.y * uint(side) + cell.x;
    }
    if (element >= pupil_count() || !pupil_is_used(element)) return vec4(0.0, 0.0, 0.0, 1.0);
    float x[INPUTS], y[OUTPUTS];
    pupil_element(element, x, y);
#if IS_FIT
    pupil_call(x, y);
#endif
    return vec4(pupil_colour_of(y), 1.0);
}

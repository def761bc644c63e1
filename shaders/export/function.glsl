// A function as a graph of its one input, or as a picture over a direction or two inputs.

#if HAS_DIRECTION
vec3 pupil_direction(float across, float up) {
    return vec3(cos(1.5708 * up) * vec2(sin(3.1416 * across), cos(3.1416 * across)), sin(1.5708 * up)).xzy;
}
#endif

void mainImage(out vec4 colour, vec2 pixel) {
    vec2 place = 2.0 * pixel / iResolution.xy - 1.0;
    CALL
    vec3 shown = COLOUR;
#if IS_GRAPH
    vec3 height = 0.5 * iResolution.y * (0.9 * (2.0 * shown - 1.0) - place.y);
    shown = 0.08 + clamp(1.5 - abs(height) / sqrt(1.0 + dFdx(height) * dFdx(height)), 0.0, 1.0);
#endif
    colour = vec4(shown, 1);
}

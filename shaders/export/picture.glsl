// The fit of a target, over the whole canvas.

void mainImage(out vec4 colour, vec2 pixel) {
    colour = vec4(FIT((2.0 * pixel / iResolution.xy - 1.0) * vec2(1, -1), ARGUMENTS), 1);
}

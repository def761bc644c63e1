// What the views of a teacher and of its fit share. Each defines `vec4 pupil_view(vec2 pixel)` on `pupil_call`.

uniform pupil_Scaling { vec4 pupil_input_axes[16], pupil_output_axes[16]; };

// A value as it is where the teacher keeps to about 0…1, and otherwise spread over that range.
float pupil_shown(int n, float value) {
    vec4 axis = pupil_output_axes[n];
    if (axis.z == 0.0 && axis.x > 0.15 && axis.x + axis.y < 1.5) return value;
    float scaled = ((axis.z > 0.0 ? asinh(value / axis.z) : value) - axis.x) / axis.y;
    float squeezed = scaled / sqrt(1.0 + scaled * scaled);
    return axis.x == 0.0 ? squeezed : 0.5 + 0.5 * squeezed;
}

// The first result. One number is grey.
vec3 pupil_colour_of(float y[OUTPUTS]) {
    vec3 colour = vec3(0.0);
    for (int n = 0; n < min(FIRST_RESULT, 3); n++) colour[n] = pupil_shown(n, y[n]);
    return FIRST_RESULT == 1 ? colour.rrr : colour;
}

vec4 pupil_view(vec2 pixel);

#if IS_FIT
// A fit's view may fill only a corner of its target. It then takes the nearest pixels, to compare with the teacher's.
in vec2 uv;
void main() { pupil_result = pupil_view(floor(uv * pupil_resolution) + 0.5); }
#else
void main() { pupil_result = pupil_view(gl_FragCoord.xy); }
#endif

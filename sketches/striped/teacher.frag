#version 460
// The teacher. Change something and save: the network starts again on the new picture.

// The width, the height, and the parameter, which runs from -1 to 1.
layout(push_constant) uniform Push { vec4 state; } p;
layout(location = 0) out vec4 colour;

const vec3 PHASE = vec3(0.0, 2.0, 4.0);

void main() {
    vec2 xy = 2.0 * gl_FragCoord.xy / p.state.xy - 1.0;
    float x = xy.x, y = xy.y, t = p.state.z;

    vec3 rgb = 0.5 + 0.22 * cos(vec3(2.0 * x + t, 2.0 * y - 0.7 * t, x + y + 0.5 * t) + PHASE);

    // Ninety-six waves stand for a shader that costs more than the network does.
    for (int k = 1; k <= 96; k++) {
        float angle = 0.61803399 * float(k);
        rgb += 0.028 / float(k) * sin(3.0 * (x * cos(angle) + y * sin(angle)) + t + PHASE + angle);
    }

    // Two hard edges, which are what a small network finds hardest.
    if (x >= -0.12 && x < 0.12) rgb = vec3(0.95, 0.04, 0.8);

    colour = vec4(rgb, 1.0);
}

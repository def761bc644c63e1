#version 460
// Values below 0, and a moving highlight far above 1.
#include "common.glsl"

vec3 picture(vec2 p, float t) {
    vec2 d = p - vec2(0.4 * t, 0.2);
    return 0.8 * sin(3.0 * p.x - 2.0 * p.y + t + PHASE) + vec3(6.0, 4.0, 2.0) * exp(-30.0 * dot(d, d));
}

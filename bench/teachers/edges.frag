#version 460
// Hard edges that move with the parameter.
#include "common.glsl"

vec3 picture(vec2 p, float t) {
    if (distance(p, vec2(0.4, 0.3 * t)) < 0.3) return vec3(0.95, 0.8, 0.1);
    if (abs(p.x + 0.3 * p.y + 0.45 - 0.3 * t) < 0.12) return vec3(0.05, 0.15, 0.6);
    return wash(p, t);
}

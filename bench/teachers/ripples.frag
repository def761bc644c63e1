#version 460
// Fine rings that travel outwards.
#include "common.glsl"

vec3 picture(vec2 p, float t) { return wash(p, t) + 0.15 * sin(20.0 * distance(p, vec2(0.2, -0.1)) - 2.0 * t); }

#version 460
#include "hit.glsl"

layout(location = 0) rayPayloadInEXT Hit hit;

void main() {
    hit = Hit(mix(vec3(1.0, 0.85, 0.75), vec3(0.3, 0.5, 0.9), sqrt(abs(gl_WorldRayDirectionEXT.y))), vec3(0.0), -1.0);
}

#version 460
#include "room.glsl"
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 colour;
uniform sampler2D noisy;

void main() {
    if (uv.x < 0.5) {
        colour = texelFetch(noisy, ivec2(uv * vec2(textureSize(noisy, 0))), 0);
        return;
    }
    // The fit answers at any point, so this half needs one ray and no bounces, at any size.
    vec3 origin, ray, light = vec3(0.0);
    camera_ray(uv, origin, ray);
    Hit hit = intersect(origin, ray);
    if (hit.found) cache(hit.position, hit.normal, light);
    colour = vec4(shade(hit, light), 1.0);
}

#version 460
#include "brdf.glsl"
layout(location = 0) in vec3 world_position;
layout(location = 1) in vec3 normal;
layout(location = 0) out vec4 colour;
layout(push_constant) uniform Push { mat4 model; vec3 eye; float film; };

// The fit knows only the upper hemisphere, so no direction may dip below it.
vec3 above(vec3 direction) {
    return normalize(vec3(direction.x, max(direction.y, 1e-3), direction.z));
}

void main() {
    // Any tangent will do, since the material has no grain. A vector times this frame has the normal as its y.
    vec3 n = normalize(normal);
    vec3 tangent = normalize(cross(n, vec3(0.01, 1.0, 0.01)));
    mat3 frame = mat3(tangent, n, cross(tangent, n));
    vec3 view = above(normalize(eye - world_position) * frame);
    vec3 key = normalize(vec3(-0.5, 0.7, 0.7)) * frame;
    vec3 fill = normalize(vec3(0.9, -0.35, 0.25)) * frame;

    // The pattern is in the mesh's own space, so that it turns with it.
    vec3 point = (inverse(model) * vec4(world_position, 1.0)).xyz;
    float thickness = film + 80.0 * sin(0.7 * point.y + 0.4 * point.x + sin(0.8 * point.x + point.z));

    vec3 light = vec3(0.004, 0.005, 0.01);
    light += vec3(13.0, 12.0, 11.0) * max(key.y, 0.0) * brdf(above(key), view, thickness);
    light += vec3(4.0, 5.0, 7.0) * max(fill.y, 0.0) * brdf(above(fill), view, thickness);
    colour = vec4(pow(1.0 - exp(-max(light, 0.0)), vec3(1.0 / 2.2)), 1.0);
}

#version 460
// One path for each pixel. It stores where the path first lands, and the light that it finds arriving there.
#include "room.glsl"
layout(rgba16f) writeonly uniform image2D noisy, normal, light;
layout(rgba32f) writeonly uniform image2D position;
layout(r32f) writeonly uniform image2D hit;

vec2 random(inout uint seed) {
    seed += 0x9e3779b9u;
    uint bits = (seed ^ (seed >> 16)) * 0x7feb352du;
    bits = (bits ^ (bits >> 15)) * 0x846ca68bu;
    return unpackUnorm2x16(bits ^ (bits >> 16));
}

// Aims at a point of the lamp, since few paths would find it by chance.
vec3 direct(Hit from, vec2 chance) {
    vec2 spot = vec2(lamp, 0.0) + LAMP * (2.0 * chance - 1.0);
    vec3 offset = vec3(spot.x, ROOM.y, spot.y) - from.position;
    vec3 ray = normalize(offset);
    float facing = dot(from.normal, ray);
    if (facing <= 0.0 || !intersect(from.position, ray).glows) return vec3(0.0);
    return GLOW * 4.0 * LAMP.x * LAMP.y * facing * ray.y / (3.1416 * dot(offset, offset));
}

// A point on a ball that rests on the surface gives the directions of a matt bounce.
vec3 scatter(vec3 up, vec2 chance) {
    float height = 2.0 * chance.x - 1.0, angle = 6.2832 * chance.y;
    return normalize(1.001 * up + vec3(sqrt(1.0 - height * height) * vec2(cos(angle), sin(angle)), height));
}

void main() {
    ivec2 pixel = ivec2(gl_GlobalInvocationID.xy), size = imageSize(noisy);
    if (any(greaterThanEqual(pixel, size))) return;
    uint seed = uint(pixel.x + size.x * (pixel.y + size.y * frame));

    vec3 origin, ray;
    camera_ray((vec2(pixel) + random(seed)) / vec2(size), origin, ray);
    Hit first = intersect(origin, ray), last = first;

    // The first surface's own colour is left out, so the network has only the light to learn.
    vec3 arriving = vec3(0.0), share = vec3(1.0);
    for (int bounce = 0; bounce < 4 && last.found && !last.glows; bounce++) {
        arriving += share * direct(last, random(seed));
        last = intersect(last.position, scatter(last.normal, random(seed)));
        share *= last.albedo;
    }

    imageStore(position, pixel, vec4(first.position, 1.0));
    imageStore(normal, pixel, vec4(first.normal, 1.0));
    imageStore(light, pixel, vec4(arriving, 1.0));
    imageStore(hit, pixel, vec4(first.found && !first.glows));
    imageStore(noisy, pixel, vec4(shade(first, arriving), 1.0));
}

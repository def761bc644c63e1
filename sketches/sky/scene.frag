#version 460
// Mirror balls on calm water. Every ray ends in the sky, and the rest costs little.
#include "sky.glsl"
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 colour;
layout(push_constant) uniform Push { mat4 view_projection; vec3 eye; float time; float sun_height; float haze; };

const vec4 BALLS[3] = { vec4(-1.9, 1.4, 0.0, 1.25), vec4(2.9, 0.72, -0.6, 0.62), vec4(-0.05, 0.36, 2.6, 0.28) };

vec3 water_normal(vec2 point, float range) {
    vec2 slope = vec2(0.0);
    for (float n = 0.0; n < 8.0; n++) {
        vec2 heading = vec2(sin(2.4 * n), cos(2.4 * n));
        float waves = 1.6 * pow(1.4, n);
        // Ripples fade before they get smaller than a pixel.
        float height = 0.012 / (1.0 + 0.0004 * waves * range * range);
        slope += height * heading * cos(waves * dot(heading, point) + 0.6 * sqrt(waves) * time + 30.0 * slope.y);
    }
    return normalize(vec3(slope.x, 1.0, slope.y));
}

// Turns the ray at each mirror, and gives the share of the sky's light that is left.
vec3 bounce(vec3 origin, inout vec3 ray) {
    vec3 left = vec3(1.0);
    for (int n = 0; n < 4; n++) {
        float nearest = ray.y < 0.0 ? -origin.y / ray.y : 1e9;
        int ball = -1;
        for (int b = 0; b < 3; b++) {
            vec3 offset = BALLS[b].xyz - origin;
            float along = dot(offset, ray);
            float inside = along * along - dot(offset, offset) + BALLS[b].w * BALLS[b].w;
            if (along < 0.0 || inside < 0.0 || along - sqrt(inside) > nearest) continue;
            nearest = along - sqrt(inside);
            ball = b;
        }
        if (nearest >= 1e9) break;
        origin += nearest * ray;
        vec3 normal = ball < 0 ? water_normal(origin.xz, nearest) : normalize(origin - BALLS[ball].xyz);
        float grazing = pow(max(1.0 - abs(dot(normal, ray)), 0.0), 5.0);
        left *= mix(ball < 0 ? vec3(0.2, 0.3, 0.36) : vec3(0.9), vec3(0.95), grazing);
        ray = reflect(ray, normal);
        if (ball < 0) ray.y = abs(ray.y);
    }
    return left;
}

void main() {
    // The view swings around the balls, and not so far that it loses the sun.
    float angle = 0.4 * sin(0.15 * time);
    mat3 turn = mat3(cos(angle), 0, -sin(angle), 0, 1, 0, sin(angle), 0, cos(angle));
    vec4 ahead = inverse(view_projection) * vec4(2.0 * uv - 1.0, 0.5, 1.0);
    vec3 ray = turn * normalize(ahead.xyz / ahead.w - eye);
    vec3 left = bounce(turn * vec3(eye.x, abs(eye.y), eye.z), ray);

    float height = radians(sun_height);
    vec3 sun = vec3(sin(0.14) * cos(height), sin(height), -cos(0.14) * cos(height));
    // A disc is too sharp for a small network, so the scene adds it, in the colour of the sky behind.
    float away = distance(ray, sun);
    float disc = 25.0 * (1.0 - smoothstep(0.012, 0.017, away)) + 2.0 * exp(-30.0 * away);
    vec3 light = left * max(sky(ray, sun, haze), 0.0) * (1.0 + disc);
    float exposure = 1.1 + 5.5 * exp(-14.0 * sun.y);
    colour = vec4(pow(1.0 - exp(-exposure * light), vec3(1.0 / 1.6)), 1.0);
}

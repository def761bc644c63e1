#version 460
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 colour;
layout(push_constant) uniform Push { float time; };

const float SHORE = 0.62;

void main() {
    // Below the shore, look up the same sky again, mirrored and rippled.
    float depth = max(uv.y - SHORE, 0.0);
    float ripple = depth * 0.03 * sin(9.0 / (depth + 0.04) + 3.0 * sin(7.0 * uv.x) + 2.0 * time);
    vec2 at = vec2(uv.x + ripple, (SHORE - abs(uv.y - SHORE)) / SHORE);
    vec3 rgb = sky(vec2(2.0 * at.x - 1.0, 1.0 - 1.6 * at.y), sin(0.4 * time));

    float hills = 0.9 + 0.05 * sin(6.0 * at.x + 1.0) + 0.02 * sin(17.0 * at.x) + 0.006 * sin(53.0 * at.x);
    rgb = mix(rgb, vec3(0.1, 0.09, 0.17), smoothstep(0.0, 0.004, at.y - hills));
    colour = vec4(rgb * (depth > 0.0 ? vec3(0.6, 0.68, 0.8) : vec3(1.0)), 1.0);
}

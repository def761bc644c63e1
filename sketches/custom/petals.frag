#version 460
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 colour;
layout(push_constant) uniform Push { float parameter; };

void main() {
    vec2 p = (2.0 * uv - 1.0) * vec2(1.78, 1.0);
    float reach = 0.62 + 0.22 * cos(5.0 * atan(p.y, p.x) + parameter);
    vec3 petal = mix(vec3(1.0, 0.85, 0.3), vec3(0.9, 0.2, 0.45), smoothstep(0.05, 0.6, length(p)));
    vec3 leaves = vec3(0.05, 0.22, 0.2) + 0.06 * sin(3.0 * p.x + 2.0 * p.y);
    colour = vec4(mix(petal, leaves, smoothstep(-0.02, 0.02, length(p) - reach)), 1.0);
}

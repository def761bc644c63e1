#version 460
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 colour;

void main() {
    vec2 offset = uv - vec2(0.5, 0.45);
    colour = vec4(mix(vec3(0.03, 0.03, 0.05), vec3(0.17, 0.18, 0.24), exp(-6.0 * dot(offset, offset))), 1.0);
}

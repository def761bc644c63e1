#version 460
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 colour;

void main() {
    colour = vec4(mix(vec3(0.2, 0.23, 0.33), vec3(0.04, 0.04, 0.08), 1.4 * distance(uv, vec2(0.5, 0.4))), 1.0);
}

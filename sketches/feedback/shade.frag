#version 460
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 colour;
layout(binding = 0) uniform sampler2D state;

void main() {
    float height = texture(state, uv).y;
    float slope = height - texture(state, uv - 1.0 / vec2(textureSize(state, 0))).y;
    vec3 coral = mix(vec3(0.95, 0.35, 0.3), vec3(1.0, 0.8, 0.45), uv.x);
    colour = vec4(mix(vec3(0.02, 0.12, 0.2), coral, smoothstep(0.1, 0.3, height)) + 1.5 * slope, 1.0);
}

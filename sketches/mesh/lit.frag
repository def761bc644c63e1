#version 460
// The standard vertex shader gives these, matched by name.
layout(location = 0) in vec3 world_position;
layout(location = 1) in vec3 normal;
layout(location = 2) in vec2 uv;
layout(location = 0) out vec4 colour;

layout(binding = 0) uniform sampler2D tiles;
// Filled by name: from the camera, a built-in and a param.
layout(push_constant) uniform Push { vec3 eye; float parameter; float shine; };

void main() {
    // The parameter moves the light, so the network learns every position of it.
    vec3 light = normalize(vec3(1.5 * parameter, 0.9, 0.8));
    vec3 n = normalize(normal), to_eye = normalize(eye - world_position);
    float diffuse = max(dot(n, light), 0.0);
    float highlight = pow(max(dot(n, normalize(light + to_eye)), 0.0), 48.0);
    float rim = pow(1.0 - max(dot(n, to_eye), 0.0), 3.0);
    vec3 lit = texture(tiles, uv).rgb * (0.25 + 0.85 * diffuse) + shine * highlight + rim * vec3(0.1, 0.2, 0.35);
    colour = vec4(lit, 1.0);
}

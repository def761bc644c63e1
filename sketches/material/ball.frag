#version 460
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 colour;
// The two params by name, and the parameter, which tints the metal from copper to gold.
layout(push_constant) uniform Push { float roughness, light, parameter; };

void main() {
    vec2 p = (2.0 * uv - 1.0) * vec2(1.2, -1.2);
    vec3 n = normalize(vec3(p, sqrt(max(1.0 - dot(p, p), 0.0))));
    vec3 to_light = normalize(vec3(sin(radians(light)), 0.6, cos(radians(light))));
    vec3 metal = mix(vec3(0.95, 0.45, 0.3), vec3(1.0, 0.78, 0.3), 0.5 + 0.5 * parameter);

    // The GGX distribution of small facets gives the highlight.
    float facing = max(dot(n, normalize(to_light + vec3(0, 0, 1))), 0.0), spread = pow(roughness, 4.0);
    float facets = spread / (3.14159 * pow(facing * facing * (spread - 1.0) + 1.0, 2.0));
    vec3 lit = metal * (0.06 + 0.05 * n.y + max(dot(n, to_light), 0.0) * (0.45 + 0.8 * facets));

    vec3 backdrop = vec3(0.1, 0.12, 0.17) * (1.3 - 0.4 * length(p));
    colour = vec4(mix(sqrt(lit / (1.0 + lit)), backdrop, smoothstep(0.98, 1.01, length(p))), 1.0);
}

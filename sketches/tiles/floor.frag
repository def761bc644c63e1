#version 460
layout(location = 0) in vec3 world_position;
layout(location = 0) out vec4 colour;
uniform sampler2D albedo_map, normal_map, surface_map;
layout(push_constant) uniform Push { vec3 eye; float time; float lamp; };

// `replace` swaps this for the fit, whose outputs are in the alphabetical order of their names.
void material(vec2 uv, float lod, out vec3 albedo, out vec3 normal, out vec3 surface) {
    albedo = textureLod(albedo_map, uv, lod).rgb;
    normal = textureLod(normal_map, uv, lod).rgb;
    surface = textureLod(surface_map, uv, lod).rgb;    // occlusion, roughness and metal
}

// A matt body under a GGX glaze.
vec3 reflected(vec3 light, vec3 view, vec3 normal, vec3 albedo, float roughness, float metal) {
    vec3 halfway = normalize(light + view);
    float width = pow(max(roughness, 0.15), 4.0), tilt = dot(normal, halfway);
    float spread = 1.0 + tilt * tilt * (width - 1.0);
    float cosine = clamp(dot(halfway, view), 0.1, 1.0);
    vec3 fresnel = mix(mix(vec3(0.04), albedo, metal), vec3(1.0), pow(1.0 - cosine, 5.0));
    vec3 glaze = fresnel * width / (4.0 * spread * spread * cosine * cosine);
    return (albedo * (1.0 - 0.7 * metal) + glaze) * max(dot(normal, light), 0.0);
}

void main() {
    float angle = 0.35 + 0.04 * time;
    mat2 turn = mat2(cos(angle), sin(angle), -sin(angle), cos(angle));
    vec2 uv = 0.7 * turn * world_position.xz;
    // A network has no sampler to pick the level, so the shader does. Its 256 texels have levels 0 to 8.
    float lod = clamp(log2(256.0 * sqrt(length(dFdx(uv)) * length(dFdy(uv)))), 0.0, 8.0);

    vec3 albedo, bump, surface;
    material(uv, lod, albedo, bump, surface);
    // The fit gives what the files hold, so decoding comes after it.
    albedo = pow(clamp(albedo, 0.0, 1.0), vec3(2.2));
    bump = 2.0 * bump - 1.0;
    surface = clamp(surface, 0.0, 1.0);
    vec3 normal = normalize(vec3(bump.xy * turn, bump.z).xzy);

    vec3 view = normalize(eye - world_position);
    vec3 to_lamp = vec3(1.2 * cos(0.4 * time), lamp, -1.6 + 0.6 * sin(0.4 * time)) - world_position;
    vec3 warm = vec3(5.0, 3.8, 2.5) / dot(to_lamp, to_lamp);
    vec3 light = vec3(0.1, 0.12, 0.16) * albedo;
    light += warm * reflected(normalize(to_lamp), view, normal, albedo, surface.g, surface.b);
    light += vec3(0.6, 0.7, 0.85) * reflected(vec3(-0.7, 0.7, 0.14), view, normal, albedo, surface.g, surface.b);
    // The floor fades to black before it ends.
    light *= surface.r * exp(-0.04 * dot(world_position, world_position));
    colour = vec4(pow(1.0 - exp(-light), vec3(1.0 / 2.2)), 1.0);
}

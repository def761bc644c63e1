layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 colour;
uniform sampler2D albedo, normals, depth;
uniform sampler2DShadow shadow_map;
// The pass's own camera fills plain members, and one in `bind` fills the block of its name.
uniform Frame { mat4 view_projection; vec3 eye; float time; int lamps; };
uniform Sun { mat4 view_projection; vec3 eye; } sun;

const vec3 SKY = vec3(0.02, 0.03, 0.06);
const vec3 SUNLIGHT = vec3(0.55, 0.48, 0.38);

vec3 reflected(vec4 paint, vec3 normal, vec3 to_eye, vec3 to_light) {
    float sharpness = 2.0 / pow(paint.a, 4.0);
    float highlight = pow(max(dot(normal, normalize(to_eye + to_light)), 0.0), sharpness);
    return (paint.rgb + highlight * (1.0 - paint.a)) * max(dot(normal, to_light), 0.0);
}

// From 0 in shadow to 1 in the sun.
float visibility(vec3 place) {
    vec3 seen = (sun.view_projection * vec4(place, 1.0)).xyz;
    vec2 texel = 1.0 / vec2(textureSize(shadow_map, 0));
    float sum = 0.0;
    for (int tap = 0; tap < 9; tap++) {
        vec2 offset = vec2(tap % 3 - 1, tap / 3 - 1) * texel;
        sum += texture(shadow_map, vec3(0.5 + 0.5 * seen.xy + offset, seen.z));
    }
    return sum / 9.0;
}

vec3 lamp_place(int lamp) {
    float angle = 2.4 * float(lamp) + 0.3 * time;
    float radius = 1.4 + 3.2 * fract(0.618 * float(lamp));
    return vec3(radius * cos(angle), 0.3, radius * sin(angle));
}

void main() {
    ivec2 pixel = ivec2(gl_FragCoord.xy);
    float z = texelFetch(depth, pixel, 0).r;
    colour = vec4(SKY, 1.0);
    if (z == 1.0) return;

    vec4 unprojected = inverse(view_projection) * vec4(2.0 * uv - 1.0, z, 1.0);
    vec3 place = unprojected.xyz / unprojected.w;
    vec4 paint = texelFetch(albedo, pixel, 0);
    vec3 normal = texelFetch(normals, pixel, 0).xyz;
    vec3 to_eye = normalize(eye - place);
    float sunlit = visibility(place + 0.02 * normal);
    colour.rgb = paint.rgb * SKY + sunlit * SUNLIGHT * reflected(paint, normal, to_eye, normalize(sun.eye));
    for (int lamp = 0; lamp < lamps; lamp++) {
        vec3 to_lamp = lamp_place(lamp) - place;
        vec3 tint = 0.5 + 0.5 * cos(float(lamp) + vec3(0.0, 2.1, 4.2));
        colour.rgb += 0.07 * tint * reflected(paint, normal, to_eye, normalize(to_lamp)) / dot(to_lamp, to_lamp);
    }
}

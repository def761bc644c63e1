// A texture set on a ball that turns under a lamp, or one of its maps laid flat.

void mainImage(out vec4 colour, vec2 pixel) {
    vec2 place = 2.0 * pixel - iResolution.xy;
    vec2 fitted = SIZE * min(iResolution.x / SIZE.x, iResolution.y / SIZE.y);
    vec2 uv = 0.5 + vec2(0.5, -0.5) * place / fitted;
    float lod = log2(SIZE.x / fitted.x);
    float cover = float(all(lessThan(abs(place), fitted)));
#if IS_LIT
    float radius = 0.9 * min(iResolution.x, iResolution.y);
    float yaw = 0.2 * iTime + 0.01 * iMouse.x;
    float pitch = 0.3 + 0.01 * iMouse.y;
    mat3 turned = mat3(cos(yaw), 0, sin(yaw), 0, 1, 0, -sin(yaw), 0, cos(yaw));
    turned *= mat3(1, 0, 0, 0, cos(pitch), -sin(pitch), 0, sin(pitch), cos(pitch));
    vec3 outward = vec3(place / radius, sqrt(max(1.0 - dot(place, place) / (radius * radius), 1e-4)));
    vec3 onBall = normalize(turned * outward);
    if (SHOWN == 0.0) {
        uv = fract(vec2(atan(onBall.x, onBall.z), acos(clamp(onBall.y, -1.0, 1.0))) / 3.1415927);
        lod = log2(0.64 * SIZE.x / (radius * outward.z));
        cover = clamp(0.5 * (radius - length(place)), 0.0, 1.0);
    }
#endif
    CALL
    vec3 shown = MAP;
#if IS_LIT
    vec3 tangent = normalize(vec3(onBall.z, 0, 1e-6 - onBall.x)) * turned;
    vec3 normal = vec3(2.0 * NORMAL.xy - 1.0, 0);
    normal.z = sqrt(max(1.0 - dot(normal, normal), 0.01));
    normal = normalize(mat3(tangent, cross(outward, tangent), outward) * normal);
    vec3 albedo = pow(max(ALBEDO, 0.0), vec3(2.2));
    float metallic = clamp(METALLIC, 0.0, 1.0);
    float spread = pow(clamp(ROUGHNESS, 0.08, 1.0), 4.0);
    vec3 lamp = normalize(vec3(-0.6 * cos(0.5 * iTime), 0.6, 0.6));
    vec3 halfway = normalize(lamp + vec3(0, 0, 1));
    // GGX, with Kelemen's visibility.
    float facing = max(dot(normal, halfway), 0.0);
    float gloss = spread / (4.0 * pow((facing * facing * (spread - 1.0) + 1.0) * halfway.z, 2.0));
    vec3 mirrored = mix(vec3(0.04), albedo, metallic);
    vec3 light = 1.6 * max(dot(normal, lamp), 0.0) * (albedo * (1.0 - metallic) + mirrored * gloss);
    light += vec3(0.16, 0.19, 0.25) * (1.2 + 0.6 * normal.y) * albedo * OCCLUSION + pow(max(EMISSION, 0.0), vec3(2.2));
    if (SHOWN == 0.0) shown = pow(max(light, 0.0), vec3(1.0 / 2.2));
#endif
    colour = vec4(mix(vec3(0.13, 0.15, 0.19), shown, cover), 1);
}

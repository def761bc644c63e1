// Sunlight that air and haze scatter once on its way to the eye. Lengths are in kilometres.
const float GROUND = 6360.0, TOP = 6420.0;
const vec3 AIR = vec3(0.0058, 0.0135, 0.0331);      // Rayleigh scattering, at sea level
const float HAZE = 0.005;                           // Mie scattering
const vec3 OZONE = vec3(0.0056, 0.0086, 0.0003);    // only absorbs, and keeps the evening blue

// Of air and of haze, as a share of that at sea level.
vec2 density(vec3 point) {
    return exp(-max(length(point) - GROUND, 0.0) / vec2(8.0, 1.2));
}

float distance_to_space(vec3 point, vec3 direction) {
    float along = dot(point, direction);
    return sqrt(max(along * along + TOP * TOP - dot(point, point), 0.0)) - along;
}

// The steps grow with the square, since most of the air is near the start.
vec2 depth_to_space(vec3 point, vec3 direction) {
    float span = distance_to_space(point, direction);
    vec2 depth = vec2(0.0);
    for (int n = 0; n < 8; n++) {
        float share = (float(n) + 0.5) / 8.0;
        depth += density(point + direction * span * share * share) * span * 2.0 * share / 8.0;
    }
    return depth;
}

vec3 sky(vec3 view, vec3 sun, float haze) {
    // Rays that point down bend up to the horizon, so the network has no edge to learn there.
    float rise = 0.5 * (view.y + sqrt(view.y * view.y + 0.002));
    vec3 ray = normalize(vec3(view.x, rise, view.z));
    vec3 start = vec3(0.0, GROUND + 0.2, 0.0);
    float span = distance_to_space(start, ray);

    float cosine = dot(view, sun), forward = 0.72;
    float air_phase = 0.0597 * (1.0 + cosine * cosine);
    float haze_phase = 0.0796 * (1.0 - forward * forward) / pow(1.0 + forward * (forward - 2.0 * cosine), 1.5);

    vec2 behind = vec2(0.0);
    vec3 light = vec3(0.0);
    for (int n = 0; n < 32; n++) {
        float share = (float(n) + 0.5) / 32.0;
        vec3 point = start + ray * span * share * share;
        vec2 here = density(point) * span * 2.0 * share / 32.0;
        vec2 depth = behind + 0.5 * here + depth_to_space(point, sun);
        vec3 survives = exp(-(AIR + OZONE) * depth.x - 1.1 * HAZE * haze * depth.y);
        light += survives * (AIR * air_phase * here.x + HAZE * haze * haze_phase * here.y);
        behind += here;
    }
    return 20.0 * light;
}

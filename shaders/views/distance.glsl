// A lit shape, from a camera that circles it and follows the mouse.

#if !IS_MESH
// The normal where a ray meets the surface, or zero.
vec3 pupil_trace(vec3 eye, vec3 ray) {
    vec3 enters = min((LOW - eye) / ray, (HIGH - eye) / ray), leaves = max((LOW - eye) / ray, (HIGH - eye) / ray);
    float along = max(max(enters.x, enters.y), max(enters.z, 0.0)) + 1e-4 * HALF_SIDE;
    float end = min(min(leaves.x, leaves.y), leaves.z);
    // The four calls for the normal are further turns of the same loop, so the function is compiled once.
    int corners = -1;
    vec3 normal = vec3(0.0);
    for (int turn = 0; along < end && corners < 4; turn++) {
        vec3 corner = corners < 0 ? vec3(0.0) : vec3(ivec3((corners + 3) >> 1, corners >> 1, corners) & 1) * 2.0 - 1.0;
        vec3 point = eye + along * ray + 0.001 * HALF_SIDE * corner;
        float y[1];
        pupil_call(float[3](point.x, point.y, point.z), y);
        normal += corner * y[0];
        if (corners < 0) along += y[0];
        if (corners >= 0 || y[0] < 0.001 * HALF_SIDE || turn == 96) corners++;
    }
    return normal == vec3(0.0) ? normal : normalize(normal);
}
#endif

vec4 pupil_view(vec2 pixel) {
    float yaw = 0.6 + 0.3 * pupil_time + pupil_orbit.x, pitch = clamp(0.3 + pupil_orbit.y, -1.5, 1.5);
    vec3 back = vec3(sin(yaw) * cos(pitch), sin(pitch), cos(yaw) * cos(pitch)), right = vec3(cos(yaw), 0.0, -sin(yaw));
    mat3 camera = mat3(right, cross(back, right), back);
    vec2 place = vec2(1.0, -1.0) * (2.0 * pixel - pupil_resolution) / min(pupil_resolution.x, pupil_resolution.y);
    vec3 eye = 0.5 * (LOW + HIGH) + 1.15 * distance(LOW, HIGH) * exp(pupil_orbit.z) * back;
    vec3 normal = pupil_trace(eye, camera * normalize(vec3(place, -2.6))) * camera;
    if (normal == vec3(0.0)) return vec4(vec3(0.13, 0.15, 0.19) * (1.0 + 0.3 * place.y), 1.0);
    vec3 key = normalize(vec3(-0.5, 0.7, 0.6));
    vec3 light = vec3(1.0, 0.9, 0.75) * max(dot(normal, key), 0.0) + vec3(0.1, 0.14, 0.22) * (1.0 + 0.6 * normal.y);
    float gloss = 0.25 * pow(max(dot(normal, normalize(key + vec3(0.0, 0.0, 1.0))), 0.0), 40.0);
    vec3 rim = vec3(0.15, 0.25, 0.4) * pow(1.0 - abs(normal.z), 3.0);
    return vec4(sqrt(vec3(0.8, 0.5, 0.35) * light + gloss + rim), 1.0);
}

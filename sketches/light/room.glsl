// The room and the camera, for both passes. All of the room is inside the fit's domain, from -1 to 1.
layout(push_constant) uniform Push { mat4 view_projection; vec3 eye; float time; float lamp; int frame; };

const vec3 ROOM = vec3(0.98, 0.55, 0.7);    // half its size, as is the lamp's
const vec2 LAMP = vec2(0.25, 0.18);
const vec3 GLOW = vec3(13.0, 11.2, 8.8);
const vec4 BALLS[3] = { vec4(-0.5, -0.27, -0.15, 0.28), vec4(0.47, -0.22, -0.2, 0.33), vec4(0.0, -0.39, 0.25, 0.16) };

struct Hit { vec3 position, normal, albedo; bool found, glows; };

void camera_ray(vec2 uv, out vec3 origin, out vec3 ray) {
    float angle = 0.2 * sin(0.4 * time);
    mat3 sway = mat3(cos(angle), 0, -sin(angle), 0, 1, 0, sin(angle), 0, cos(angle));
    vec4 ahead = inverse(view_projection) * vec4(2.0 * uv - 1.0, 0.5, 1.0);
    origin = sway * eye;
    ray = sway * normalize(ahead.xyz / ahead.w - eye);
}

// A ray meets a wall only on its way out, so the camera can look in from any side.
Hit intersect(vec3 origin, vec3 ray) {
    vec3 heading = 2.0 * step(0.0, ray) - 1.0;
    vec3 exits = (ROOM - heading * origin) / max(abs(ray), 1e-6);
    float nearest = min(exits.x, min(exits.y, exits.z));

    Hit hit;
    hit.position = origin + nearest * ray;
    hit.normal = normalize(-heading * step(exits, vec3(nearest)));
    hit.found = nearest > 0.0 && all(lessThan(abs(hit.position), ROOM + 1e-3));
    hit.glows = hit.found && hit.normal.y < -0.9 && all(lessThan(abs(hit.position.xz - vec2(lamp, 0.0)), LAMP));
    hit.albedo = vec3(0.75);
    if (hit.normal.x > 0.9) hit.albedo = vec3(0.8, 0.13, 0.07);
    if (hit.normal.x < -0.9) hit.albedo = vec3(0.05, 0.42, 0.6);

    for (int n = 0; n < 3; n++) {
        vec3 offset = BALLS[n].xyz - origin;
        float along = dot(offset, ray);
        float inside = along * along - dot(offset, offset) + BALLS[n].w * BALLS[n].w;
        if (along < 0.0 || inside < 0.0 || along - sqrt(inside) > nearest) continue;
        nearest = along - sqrt(inside);
        vec3 position = origin + nearest * ray;
        vec3 albedo = n == 2 ? vec3(0.9, 0.55, 0.1) : vec3(0.85);
        hit = Hit(position, normalize(position - BALLS[n].xyz), albedo, true, false);
    }
    return hit;
}

// What the eye sees of a surface, given the light that arrives there.
vec3 shade(Hit hit, vec3 light) {
    if (!hit.found) return vec3(0.03);
    return pow(1.0 - exp(-1.3 * (hit.glows ? GLOW : hit.albedo * max(light, 0.0))), vec3(1.0 / 2.2));
}

#version 460
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 colour;
layout(push_constant) uniform Push { float time; };

const vec3 SUN = normalize(vec3(0.5, 0.22, -1.0));
const mat3 TWIST = mat3(0.0, 0.8, 0.6, -0.8, 0.36, -0.48, -0.6, -0.48, 0.64);

// Octaves of crossed waves, thinning out above and below the layer.
float density(vec3 p) {
    float sum = -0.15 - 1.1 * abs(p.y + 1.3), strength = 0.5;
    p.x += 0.06 * time;
    for (int octave = 0; octave < 4; octave++) {
        sum += strength * (0.35 + dot(sin(1.3 * p), cos(1.1 * p.yzx)));
        p = 2.05 * TWIST * p + 1.7;
        strength *= 0.47;
    }
    return clamp(2.0 * sum, 0.0, 1.0);
}

void main() {
    vec3 ray = normalize(vec3((uv - vec2(0.5, 0.33)) * vec2(1.6, -0.9), -1.0));
    vec3 sky = mix(vec3(1.0, 0.72, 0.52), vec3(0.22, 0.36, 0.66), smoothstep(0.0, 0.35, abs(ray.y)));
    sky += vec3(1.0, 0.6, 0.3) * 0.5 * pow(max(dot(ray, SUN), 0.0), 60.0);

    vec3 light = vec3(0.0);
    float clear = 1.0;
    for (int n = 0; n < 56; n++) {
        float depth = 0.8 * pow(1.06, float(n));
        vec3 p = vec3(2.0, 0.3, 0.0) + depth * ray;
        float here = density(p), blocked = clear * (1.0 - exp(-0.25 * depth * here));
        // A second look, towards the sun, gives the shadow.
        vec3 cloud = mix(vec3(1.0, 0.85, 0.72), vec3(0.3, 0.29, 0.45), density(p + 0.35 * SUN));
        light += blocked * mix(cloud, sky, 1.0 - exp(-0.006 * depth * depth));
        clear -= blocked;
    }
    colour = vec4(light + clear * sky, 1.0);
}

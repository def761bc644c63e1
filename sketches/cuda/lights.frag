#version 460
// Something sharp to blur: rings of coloured lamps.
layout(location = 0) out vec4 colour;
layout(push_constant) uniform Push { vec2 resolution; float time; };

void main() {
    vec2 p = (2.0 * gl_FragCoord.xy - resolution) / resolution.y;
    float ring = round(length(p) * 4.0), lamps = max(6.0 * ring, 1.0), turn = 0.3 * time / (ring + 1.0);
    float angle = round((atan(p.y, p.x) - turn) * lamps / 6.2831853) * 6.2831853 / lamps + turn;
    float lamp = step(distance(p, 0.25 * ring * vec2(cos(angle), sin(angle))), 0.07);
    vec3 tint = 0.75 + 0.6 * cos(angle + 0.7 * ring + vec3(0, 2, 4));
    colour = vec4(mix(vec3(0.03, 0.03, 0.07), tint, lamp), 1.0);
}

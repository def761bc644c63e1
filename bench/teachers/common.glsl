// What the teachers share. Each defines `picture`.
layout(push_constant) uniform Push { vec4 state; } push;
layout(location = 0) out vec4 colour;

const vec3 PHASE = vec3(0.0, 2.0, 4.0);

vec3 wash(vec2 p, float t) { return 0.5 + 0.2 * cos(1.5 * p.x + p.y + t + PHASE); }

vec3 picture(vec2 p, float t);

void main() { colour = vec4(picture(2.0 * gl_FragCoord.xy / push.state.xy - 1.0, push.state.z), 1.0); }

#version 460
// One step of the Gray-Scott model. The first chemical is food for the second.
layout(location = 0) out vec2 after;
layout(binding = 0) uniform sampler2D before;
layout(push_constant) uniform Push { vec4 mouse; int frame; float feed, kill; };

vec2 at(int x, int y) {
    ivec2 size = textureSize(before, 0);
    return texelFetch(before, (ivec2(gl_FragCoord.xy) + ivec2(x, y) + size) % size, 0).xy;
}

void main() {
    vec2 here = at(0, 0);
    vec2 spread = 0.2 * (at(-1, 0) + at(1, 0) + at(0, -1) + at(0, 1))
                + 0.05 * (at(-1, -1) + at(1, -1) + at(-1, 1) + at(1, 1)) - here;
    float eaten = here.x * here.y * here.y;
    after = here + vec2(1.0, 0.5) * spread + vec2(feed * (1.0 - here.x) - eaten, eaten - (feed + kill) * here.y);

    vec2 cell = floor(gl_FragCoord.xy / 5.0);
    if (frame == 0) after = vec2(1.0, step(0.96, fract(sin(dot(cell, vec2(12.7, 78.3))) * 437.5)));
    if (mouse.z > 0.0 && distance(gl_FragCoord.xy, mouse.xy) < 4.0) after.y = 0.5;
    after = clamp(after, 0.0, 1.0);
}

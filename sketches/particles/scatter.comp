#version 460
// Lays the particles out in three spiral arms. xyz is the position, and w picks the colour.
layout(binding = 0) buffer Particles { vec4 particles[]; };

float random(uint seed) {
    seed = (seed ^ (seed >> 16)) * 0x7feb352du;
    seed = (seed ^ (seed >> 15)) * 0x846ca68bu;
    return float((seed ^ (seed >> 16)) >> 8) / 16777216.0;
}

void main() {
    uint n = gl_GlobalInvocationID.x;
    if (n >= particles.length()) return;
    float radius = 0.03 + 1.7 * pow(random(4u * n), 1.5);
    float angle = 2.0944 * float(n % 3u) + 2.8 * radius + 2.5 * pow(2.0 * random(4u * n + 1u) - 1.0, 2.0);
    float height = (random(4u * n + 2u) - random(4u * n + 3u)) * 0.16 * exp(-radius);
    particles[n] = vec4(radius * cos(angle), height, radius * sin(angle), radius);
}

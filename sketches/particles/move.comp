#version 460
layout(binding = 0) buffer Particles { vec4 particles[]; };
layout(push_constant) uniform Push { float dt, swirl; };

void main() {
    uint n = gl_GlobalInvocationID.x;
    if (n >= particles.length()) return;
    // The inner ones turn a little faster.
    float turn = swirl * dt * (0.25 + 0.03 / (particles[n].w + 0.2));
    particles[n].xz *= mat2(cos(turn), sin(turn), -sin(turn), cos(turn));
}

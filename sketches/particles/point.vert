#version 460
layout(binding = 0) readonly buffer Particles { vec4 particles[]; };
layout(push_constant) uniform Push { mat4 view_projection; };
layout(location = 0) out vec3 glow;

void main() {
    vec4 particle = particles[gl_VertexIndex];
    glow = mix(vec3(0.1, 0.05, 0.02), vec3(0.05, 0.11, 0.28), smoothstep(0.1, 1.1, particle.w));
    gl_Position = view_projection * vec4(particle.xyz, 1.0);
    gl_PointSize = 2.0;
}

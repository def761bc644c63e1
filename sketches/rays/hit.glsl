#extension GL_EXT_ray_tracing : require

// What a ray brings back. `distance` is negative where it hit nothing.
struct Hit { vec3 colour, normal; float distance; };

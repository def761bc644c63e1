#version 460
#include "hit.glsl"

// Three for each triangle of the scene, in world space.
struct Vertex { vec3 position, normal; vec4 color; vec2 uv; };
layout(binding = 2) readonly buffer Vertices { Vertex vertices[]; };
layout(location = 0) rayPayloadInEXT Hit hit;
hitAttributeEXT vec2 along;

const vec3 PAINTS[4] = { vec3(0.75, 0.75, 0.8), vec3(0.95, 0.25, 0.25), vec3(1.0, 0.8, 0.2), vec3(0.1, 0.6, 0.7) };

void main() {
    // The custom index is the mesh's first triangle, and the instance is its place in the scene's list.
    int first = 3 * (gl_InstanceCustomIndexEXT + gl_PrimitiveID);
    mat3 normals = mat3(vertices[first].normal, vertices[first + 1].normal, vertices[first + 2].normal);
    hit = Hit(PAINTS[gl_InstanceID % 4], normalize(normals * vec3(1.0 - along.x - along.y, along)), gl_HitTEXT);
}

// For a mesh with no vertex shader of its own. Inputs lose their `mesh_` when they are matched to the mesh.
layout(location = 0) in vec3 mesh_position;
layout(location = 1) in vec3 mesh_normal;
layout(location = 2) in vec2 mesh_uv;
layout(location = 3) in vec4 mesh_color;

layout(location = 0) out vec3 world_position;
layout(location = 1) out vec3 normal;
layout(location = 2) out vec2 uv;
layout(location = 3) out vec4 color;

layout(binding = 0) uniform pupil_Standard {
    mat4 pupil_model;
    mat4 pupil_view_projection;
    mat3 pupil_normal_matrix;
};

// A mirror turns the bitangent over.
vec4 pupil_world_tangent(vec4 tangent) {
    mat3 model = mat3(pupil_model);
    return vec4(normalize(model * tangent.xyz), determinant(model) < 0.0 ? -tangent.w : tangent.w);
}

void main() {
    vec4 world = pupil_model * vec4(mesh_position, 1.0);
    world_position = world.xyz;
    normal = normalize(pupil_normal_matrix * mesh_normal);
    uv = mesh_uv;
    color = mesh_color;
    gl_Position = pupil_view_projection * world;
    gl_PointSize = 1.0;
}

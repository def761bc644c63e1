layout(location = 0) in vec3 normal;
// The outputs go to the draw's targets in this order.
layout(location = 0) out vec4 albedo;
layout(location = 1) out vec4 normals;
layout(push_constant) uniform Push { vec4 paint; };

void main() {
    albedo = paint;
    normals = vec4(normalize(normal), 1.0);
}

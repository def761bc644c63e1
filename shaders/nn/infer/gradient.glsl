// The gradient of a distance field, by differences over a small tetrahedron.

vec3 GRADIENT(vec3 NET_point) {
    float NET_reach = 0.001 * NET_output_axes[0].y;
    vec3 NET_sum = vec3(0.0);
    for (int NET_n = 0; NET_n < 4; NET_n++) {
        vec3 NET_corner = vec3(ivec3((NET_n + 3) >> 1, NET_n >> 1, NET_n) & 1) * 2.0 - 1.0;
        NET_sum += NET_corner * NAME(NET_point + NET_reach * NET_corner);
    }
    return NET_sum / (4.0 * NET_reach);
}

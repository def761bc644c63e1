// Between a teacher's numbers and the network's. An axis is (offset, scale, knee, unused): `src/samples/scaling.rs`.

float NET_to_network(vec4 axis, float value) {
    float ratio = abs(value) / max(axis.z, 1e-37);
    // Not `asinh`, which some drivers compute with a square that overflows.
    float bent = sign(value) * (ratio > 1e4 ? log(ratio) + 0.6931472 : log(ratio + sqrt(ratio * ratio + 1.0)));
    return ((axis.z > 0.0 ? bent : value) - axis.x) / axis.y;
}

float NET_to_teacher(vec4 axis, float scaled) {
    float bent = axis.x + axis.y * scaled;
    return axis.z > 0.0 ? axis.z * sinh(clamp(bent, -60.0, 60.0)) : bent;
}

// A level is its cells along each axis, with 0 for no third, and then its entries if it is hashed, or else 0.
int NET_corners(uvec4 level) { return level.z == 0u ? 4 : 8; }

// Gives one corner of the cell around `point`: its entry, and its interpolation weight.
float NET_corner(vec3 point, uvec4 level, int corner, out uint entry) {
    vec3 scaled = clamp(point * 0.5 + 0.5, 0.0, 1.0) * vec3(level.xyz);
    uvec3 cell = min(uvec3(scaled), max(level.xyz, 1u) - 1u);
    uvec3 side = uvec3(corner, corner >> 1, corner >> 2) & 1u;
    uvec3 at = cell + side;
    entry = level.w > 0u ? (at.x ^ at.y * 2654435761u ^ at.z * 805459861u) % max(level.w, 1u)
                          : at.x + (level.x + 1u) * (at.y + (level.y + 1u) * at.z);
    vec3 along = scaled - vec3(cell);
    vec3 shares = mix(1.0 - along, along, equal(side, uvec3(1u)));
    return shares.x * shares.y * shares.z;
}

// Interpolates some features of a level. Those of its first entry are at `first`, and entries are `stride` apart.
GRID_TYPE NET_level(vec3 point, uvec4 level, uint first, uint stride) {
    GRID_TYPE sum = GRID_TYPE(0.0);
    for (int corner = 0; corner < NET_corners(level); corner++) {
        uint entry;
        float share = NET_corner(point, level, corner, entry);
        sum += share * NET_entry(first + entry * stride);
    }
    return sum;
}

// A level is (cells across, cells along the parameter, entries, first entry).
int NET_corners(uvec4 level) { return level.y == 0u ? 4 : 8; }

// Gives one corner of the cell around `point`: its entry, and its share in the interpolation.
float NET_corner(vec3 point, uvec4 level, bool hashed, int corner, out uint entry) {
    vec3 scaled = clamp(point * 0.5 + 0.5, 0.0, 1.0) * vec3(level.xxy);
    uvec3 cell = min(uvec3(scaled), max(level.xxy, 1u) - 1u);
    uvec3 side = uvec3(corner, corner >> 1, corner >> 2) & 1u;
    uvec3 at = cell + side;
    entry = level.w + (hashed ? (at.x ^ at.y * 2654435761u ^ at.z * 805459861u) % level.z
                              : at.x + (level.x + 1u) * (at.y + (level.x + 1u) * at.z));
    vec3 along = scaled - vec3(cell);
    vec3 shares = mix(1.0 - along, along, equal(side, uvec3(1u)));
    return shares.x * shares.y * shares.z;
}

vec2 NET_level(vec3 point, uvec4 level, bool hashed) {
    vec2 sum = vec2(0.0);
    for (int corner = 0; corner < NET_corners(level); corner++) {
        uint entry;
        float share = NET_corner(point, level, hashed, corner, entry);
        sum += share * NET_entry(entry);
    }
    return sum;
}


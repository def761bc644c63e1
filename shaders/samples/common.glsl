// The PCG hash, as in `src/samples/mod.rs`.
uint NET_hash(uint value) {
    uint state = value * 747796405u + 2891336453u;
    uint word = ((state >> ((state >> 28u) + 4u)) ^ state) * 277803737u;
    return (word >> 22u) ^ word;
}

// Tests the bits, because a compiler may assume that floats are finite.
bool NET_finite(float value) { return (floatBitsToUint(value) & 0x7fffffffu) < 0x7f800000u; }

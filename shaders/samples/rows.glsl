// The pool of samples. `src/samples/mod.rs` describes its layout.

struct NET_Row {
    float inputs[INPUTS];
    float outputs[OUTPUTS];
    float weight;
};

// Maps a hash onto 0…count - 1 with no division.
uint NET_below(uint hash, uint count) {
    uint high, low;
    umulExtended(hash, count, high, low);
    return high;
}

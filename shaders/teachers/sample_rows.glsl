// Rows from the elements of targets and buffers, picked at random.

float pupil_row(uint index, out float x[INPUTS], out float y[OUTPUTS]) {
    bool is_held = index >= PER_SLICE;
    uint element;
    bool counts = false;
    for (int attempt = 0; attempt < 64 && !counts; attempt++) {
        element = pupil_below(pupil_count());
        counts = (THRESHOLD == 0u || pupil_is_held_out(element) == is_held) && pupil_is_used(element);
    }
    pupil_element(element, x, y);
    return float(counts);
}

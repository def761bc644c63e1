// Rows of a function. `pupil_draw` gives its arguments, and `pupil_call` its values.

float pupil_row(uint index, out float x[INPUTS], out float y[OUTPUTS]) {
    pupil_draw(x);
    pupil_call(x, y);
    return 1.0;
}

// A network in its teacher's units, and with its teacher's signature.

void NET_evaluate(float x[INPUTS], out float y[OUTPUTS]) {
    for (int n = 0; n < INPUTS; n++) x[n] = (x[n] - NET_input_axes[n].x) / NET_input_axes[n].y;
    NET_infer(x, y);
    for (int n = 0; n < OUTPUTS; n++) y[n] = NET_to_teacher(NET_output_axes[n], y[n]);
}

DECLARATION {
    BODY
}
